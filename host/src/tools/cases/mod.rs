//! Declarative tests of a policy: cases that the real gate and sandbox decide on a made-up machine.
//!
//! `docs/policy-tests.md` is the manual.

mod format;
pub(crate) mod junit;
mod run;
mod save;
mod suite;

pub(crate) use self::run::{Mismatch, Outcome};
pub(crate) use self::save::save;
pub(crate) use self::suite::{Case, Suite};
