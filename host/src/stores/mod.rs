//! What lasts from one decision to the next.

pub mod audit;
pub mod config;
pub(crate) mod grants;
