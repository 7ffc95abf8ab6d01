//! What lasts from one decision to the next.

pub(crate) mod audit;
pub(crate) mod cohorts;
pub(crate) mod components;
pub(crate) mod config;
pub(crate) mod grants;
