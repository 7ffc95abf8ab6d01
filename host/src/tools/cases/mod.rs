//! Declarative tests of a policy: cases that the real gate and sandbox decide on a made-up machine.
//!
//! `docs/policy-tests.md` is the manual.

mod format;
pub mod junit;
pub(crate) mod offline;
mod run;
mod save;
mod suite;
mod workspace;

pub use self::run::{Mismatch, Outcome};
pub use self::save::{Saved, save};
pub use self::suite::{Case, Suite};
