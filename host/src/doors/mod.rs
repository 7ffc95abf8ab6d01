//! The front doors. Each turns its own protocol into calls of the gate. The command line starts the
//! others, which know nothing of each other.

mod agents;
pub(crate) mod cli;
mod mcp;
mod service;
