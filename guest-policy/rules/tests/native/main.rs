//! The ruleset's logic, tested natively over a made-up workspace.

mod examples;
mod world;
