//! The permission gate for coding agents.
//!
//! An agent proposes a tool call, and a [`Gate`] answers allow, ask or deny, and says why. The
//! policies that decide run as sandboxed WebAssembly components. Whatever fails, in them or around
//! them, never becomes an allow.
//!
//! ```no_run
//! use toolgate::{Denying, Gate, Places, Request, Verdict};
//!
//! # async fn example() -> anyhow::Result<()> {
//! let gate = Gate::builder(Places::from_env(None)?).authorizer(Denying).build()?;
//! let decision = gate.decide(Request::bash("git status", "/srv/app")).await;
//! assert_eq!(decision.verdict, Verdict::Allow);
//! # Ok(())
//! # }
//! ```
//!
//! [`GateBuilder`] takes your own [`Authorizer`] and [`model::Model`], and your own config, facts
//! and audit sink too.

mod agents;
pub mod analyzer;
pub mod audit;
pub mod authoring;
pub mod cases;
#[doc(hidden)]
pub mod cli;
pub mod cohort;
pub mod config;
mod deadline;
mod decision;
pub mod facts;
mod gate;
mod grants;
mod inert;
mod jobs;
mod limits;
mod mask;
pub mod model;
mod places;
pub mod replay;
mod request;
mod sandbox;
mod service;
mod suggest;
mod text_file;
pub mod transcript;
mod verdict;

/// The attribute with which to implement this crate's async traits.
pub use async_trait::async_trait;

pub use crate::decision::{Decision, Handling, Hold, Intent, Operation, Ruling, Source};
pub use crate::gate::{
    Authorizer, Candidate, ConfigSource, Consent, Denying, Examination, Gate, GateBuilder, Inquiry,
    Ledger, LocalLedger, LocalMachine, Machine, Role, Shadow, Turn,
};
pub use crate::limits::Limits;
pub use crate::places::Places;
pub use crate::request::{Request, Site};
pub use crate::sandbox::Sandbox;
pub use crate::verdict::{Origin, Verdict};
