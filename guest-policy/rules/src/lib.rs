//! The built-in ruleset. It finds out what a call does, and answers for each operation.
//!
//! `syntax` parses shell text, and `shell` walks it without running it. `programs` reads each
//! command by the `tables`, `files` says what touching a path would cost, and `tools` does the
//! same for calls that are not shell. That gives the `intent`, which `policy` holds against the
//! user's rules, the floor and the preset.

mod config;
mod effect;
mod files;
mod glob;
mod intent;
mod path;
mod policy;
mod programs;
mod shell;
mod syntax;
mod tables;
mod tools;

pub use config::{Config, Rule};
pub use effect::Hold;
pub use policy::{Finding, Ruling, Source};
pub use tables::reference::{effect_names, reference};
use toolgate_policy::{Call, Facts};

/// The examples beside the tables: a command, and its heaviest class or a name of that class.
pub const EXAMPLES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/examples.rs"));

/// Splits a call into operations, and answers for each. An error means that a limit was passed or
/// a setting is unreadable, and denies the call.
pub fn evaluate(
    call: &Call,
    config: &dyn Config,
    facts: &dyn Facts,
) -> Result<Vec<Finding>, String> {
    let settings = config::Settings::read(config)?;
    let mut analysis = shell::Analysis::new(files::Disk::new(call, config, facts), &settings);
    tools::analyse(&mut analysis, call)?;
    let (operations, disk) = analysis.finish()?;
    Ok(policy::Policy::new(call, config, &settings, &disk).findings(&operations))
}
