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

mod base;
mod capabilities;
mod doors;
mod gate;
mod sandbox;
mod stores;
mod tools;

/// The attribute with which to implement this crate's async traits.
pub use async_trait::async_trait;

pub use crate::base::decision::{Decision, Handling, Hold, Intent, Operation, Ruling, Source};
pub use crate::base::limits::Limits;
pub use crate::base::places::Places;
pub use crate::base::request::{Request, Site};
pub use crate::base::verdict::{Origin, Verdict};
pub use crate::capabilities::{facts, model, transcript};
#[doc(hidden)]
pub use crate::doors::cli;
pub use crate::gate::{
    Authorizer, Candidate, ConfigSource, Consent, Denying, Examination, Gate, GateBuilder, Inquiry,
    Ledger, LocalLedger, LocalMachine, Machine, Role, Shadow, Turn,
};
pub use crate::sandbox::Sandbox;
pub use crate::stores::{audit, config};
pub use crate::tools::{analyzer, authoring, cases, cohort, replay};
