//! End-to-end tests: the real binary, real components and a mock model. They are one binary,
//! because each would link wasmtime.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a helper fails its test by panicking")]

mod agents;
mod analyzer;
mod apis;
mod architecture;
mod audit;
mod authoring;
mod cases;
mod cli;
mod cohorts;
mod components;
mod config;
mod doctor;
mod facts;
mod formats;
mod grants;
mod hooks;
#[cfg(target_os = "linux")]
mod hostile;
mod import;
mod install;
mod jobs;
mod judge;
mod library;
mod lint;
mod log;
mod manual;
mod parity;
mod replay;
mod rulesets;
mod service;
mod suggest;
mod support;
mod trust;
mod truth;
