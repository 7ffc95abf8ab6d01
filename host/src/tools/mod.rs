//! What people do with a gate besides deciding: testing, replaying and tuning its policies, and
//! running jobs under it. No tool uses another.

pub(crate) mod analyzer;
pub(crate) mod authoring;
pub(crate) mod cases;
pub(crate) mod cohort;
pub(crate) mod jobs;
pub(crate) mod replay;
pub(crate) mod suggest;
