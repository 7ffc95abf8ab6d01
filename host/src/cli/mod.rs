//! The command line: a front door that uses only the library's public API.

mod batch;
mod check;
mod cohort;
mod diff;
mod log;
mod mcp;
mod policy;
mod probe;
mod replay;
mod selection;
mod shadow;
mod trust;
mod view;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};
use crate::Places;

/// The permission gate for coding agents: allow, ask or deny, and why.
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// Keep config and state in this folder [env: TOOLGATE_HOME]
    #[arg(long, global = true, value_name = "DIR")]
    home: Option<PathBuf>,

    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Decide a shell command, or a batch of calls, without running anything
    #[command(after_help = "Exit status: 0 allow, 1 deny, 2 usage, 3 ask.")]
    Check(check::Args),
    /// Qualify the judge on a corpus, or on its hearings in shadow
    Cohort(cohort::Args),
    /// Show past decisions, oldest first
    Log(log::Args),
    /// Decide past calls again, from their recorded facts and model replies
    #[command(after_help = "Exit status: 0 same, 1 different, 2 error, 3 some not replayed.")]
    Replay(replay::Args),
    /// Show what a new config or component would have decided differently over the log
    #[command(after_help = "Exit status: 0 pass, 1 fail, 2 error, 3 some not compared.")]
    Diff(diff::Args),
    /// Write, build, test and pin custom policies
    Policy(policy::Args),
    /// Show what the rules and the judge make of a call, without deciding it
    Probe(probe::Args),
    /// Offer the analyzer to an agent, as an MCP server on standard input and output
    Mcp(mcp::Args),
    /// Let this repository's config loosen rules, load components and set the judge
    Trust(trust::Args),
    /// Print the JSON Schema of the config
    Schema,
    #[command(hide = true)]
    Shadow,
}

pub fn run() -> ExitCode {
    let Cli { home, command } = Cli::parse();
    let places = Places::from_env(home);
    let result = match command {
        Command::Check(args) => check::run(args, places),
        Command::Cohort(args) => cohort::run(args, places),
        Command::Log(args) => places.and_then(|places| log::run(&args, &places)),
        Command::Policy(args) => policy::run(args, places),
        Command::Replay(args) => replay::run(&args, places),
        Command::Diff(args) => diff::run(args, places),
        Command::Probe(args) => places.and_then(|places| probe::run(args, places)),
        Command::Mcp(args) => places.and_then(|places| mcp::run(args, places)),
        Command::Trust(args) => places.and_then(|places| trust::run(args, &places)),
        Command::Shadow => shadow::run(),
        Command::Schema => schema(),
    };
    result.unwrap_or_else(|error| {
        let kind = error.downcast_ref::<io::Error>().map(io::Error::kind);
        // The reader has gone, as `head` does, and that is no news to the user.
        if kind != Some(io::ErrorKind::BrokenPipe) {
            view::tell("error", &format!("{error:#}"));
        }
        ExitCode::FAILURE
    })
}

fn schema() -> Result<ExitCode> {
    writeln!(io::stdout(), "{:#}", crate::config::schema())?;
    Ok(ExitCode::SUCCESS)
}

/// The folder that `--cwd` names, or else the current one.
fn working_folder(flag: Option<&PathBuf>) -> Result<PathBuf> {
    flag.map_or_else(std::env::current_dir, std::path::absolute)
        .context("cannot tell the working folder; pass an absolute --cwd")
}
