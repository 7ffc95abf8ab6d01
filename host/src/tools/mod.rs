//! What people do with a gate besides deciding: testing, replaying and tuning its policies.

pub mod analyzer;
pub mod authoring;
pub mod cases;
pub mod cohort;
pub mod replay;
pub(crate) mod suggest;
