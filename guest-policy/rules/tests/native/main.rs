//! The ruleset's logic, tested natively over a made-up workspace.

#![allow(clippy::unwrap_used, reason = "a helper fails its test by panicking")]

mod examples;
mod patches;
mod properties;
mod rules;
mod shell;
mod tools;
mod world;
