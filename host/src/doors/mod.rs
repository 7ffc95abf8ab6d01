//! The front doors. Each turns its own protocol into calls of the gate.

pub(crate) mod agents;
pub mod cli;
pub(crate) mod jobs;
pub(crate) mod service;
