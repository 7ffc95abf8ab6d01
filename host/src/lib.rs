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

#![warn(unreachable_pub, unnameable_types)]

mod base;
mod capabilities;
mod doors;
mod gate;
mod parts;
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
/// The `toolgate` command, for the binary. It is no part of the library's interface.
#[doc(hidden)]
pub use crate::doors::cli::run as run_command;
pub use crate::gate::{
    Authorizer, ConfigSource, Consent, Denying, Gate, GateBuilder, Ledger, LocalMachine, Machine,
    Role, Turn,
};
pub use crate::sandbox::Sandbox;

/// For keeping the gate's records yourself.
pub mod audit {
    pub use crate::stores::audit::{AuditSink, Sealed};
}

/// For choosing a call's config, and for a [`ConfigSource`] of your own.
pub mod config {
    pub use crate::base::request::Global;
    pub use crate::stores::config::{Config, ConfigError, Loaded, Loader, Scope};
}

/// What a [`Machine`] tells the rulesets about the disk.
pub mod facts {
    pub use crate::capabilities::facts::{Entry, Facts, Kind, NoFacts, State};
}

/// For a judge's model of your own.
pub mod model {
    pub use crate::capabilities::model::{Model, Prompt, Reply};
}
