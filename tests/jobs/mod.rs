//! Supervised jobs, against a fake agent.

mod cli;
mod client;
mod consent;
mod lifecycle;
mod matrix;
mod obligations;
mod operator;
mod permissions;
mod publishing;
pub mod support;
mod worktree;
