//! The command line.

mod approve;
mod batch;
mod check;
mod cohort;
mod diff;
mod doctor;
mod folders;
pub(crate) mod hook;
mod import;
mod install;
mod job;
mod log;
mod policy;
mod probe;
mod replay;
mod selection;
mod serve;
mod shadow;
mod suggest;
mod tenant;
mod terminal;
mod trust;
mod view;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};

/// The permission gate for coding agents: allow, ask or deny, and why.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(flatten)]
    folders: folders::Folders,

    #[command(subcommand)]
    command: Command,
}

// Each subcommand's flags are built only if it is the one that runs.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Gate an agent's tool calls, by registering toolgate in its settings
    Install(install::Args),
    /// Take toolgate out of an agent's settings
    Uninstall(install::Choice),
    /// Check each agent's hook, the config, trust and the judge
    #[command(after_help = "Exit status: 0 no failure, 1 a failure.")]
    Doctor(doctor::Args),
    /// Let a call that an agent was refused through once, or answer asks as they come
    Approve(approve::Args),
    /// Answer an agent's hook. `install` registers this
    Hook(hook::Args),
    /// Decide a shell command, or a batch of calls, without running anything
    #[command(after_help = "Exit status: 0 allow, 1 deny, 2 usage, 3 ask.")]
    Check(check::Args),
    /// Qualify the judge on a corpus, or on its hearings in shadow
    Cohort(cohort::Args),
    /// List, follow, explain or sum up past decisions
    Log(log::Args),
    /// Propose the few rules that would have saved the most prompts
    Suggest(suggest::Args),
    /// Convert the rules of Claude Code, Codex and Gemini CLI to toolgate's config
    Import(import::Args),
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
    /// Hand a task to the Grok CLI as a supervised job, and follow it
    #[command(after_help = "Exit status: 0 done, 1 refused or failed, 2 usage, 3 needs consent.")]
    Job(job::Args),
    /// Offer the analyzer and jobs to an agent, as an MCP server on standard input and output
    Mcp(probe::Flags),
    /// Let this repository's config loosen rules, load components and set the judge
    Trust(trust::Args),
    /// Decide for many tenants, over HTTP
    Serve(serve::Args),
    /// Make and manage the tenants of `serve`
    Tenant(tenant::Args),
    /// Print the completions for a shell
    Completions {
        /// Load them with, for instance: source <(toolgate completions bash)
        shell: clap_complete::Shell,
    },
    /// Print the JSON Schema of the config
    Schema,
    #[command(hide = true)]
    Shadow,
    #[command(hide = true)]
    Precompile,
    #[command(hide = true)]
    Supervise { job: String },
}

/// Runs the command that the arguments of this process name.
pub fn run() -> ExitCode {
    crate::base::signals::outlive_file_size_limit();
    let Cli { folders, command } = Cli::parse();
    let places = folders.places();
    let result = match command {
        Command::Hook(args) => return hook::run(&args, places),
        Command::Approve(args) => places.and_then(|places| approve::run(&args, &places)),
        Command::Install(args) => places.and_then(|places| install::install(&args, &places)),
        Command::Uninstall(args) => places.and_then(|places| install::uninstall(&args, &places)),
        Command::Doctor(args) => places.and_then(|places| doctor::run(&args, &places)),
        Command::Check(args) => check::run(args, places),
        Command::Cohort(args) => cohort::run(args, places),
        Command::Log(args) => places.and_then(|places| log::run(&args, &places)),
        Command::Import(args) => places.and_then(|places| import::run(&args, &places)),
        Command::Suggest(args) => places.and_then(|places| suggest::run(&args, &places)),
        Command::Policy(args) => policy::run(args, places),
        Command::Replay(args) => replay::run(&args, places),
        Command::Diff(args) => diff::run(args, places),
        Command::Probe(args) => places.and_then(|places| probe::run(args, places)),
        Command::Job(args) => places.and_then(|places| job::run(args, places)),
        Command::Mcp(flags) => places
            .and_then(|places| crate::doors::mcp::serve(flags.setting()?, places))
            .map(|()| ExitCode::SUCCESS),
        Command::Trust(args) => places.and_then(|places| trust::run(args, &places)),
        Command::Supervise { job } => places
            .and_then(|places| crate::tools::jobs::supervisor::run(&places, &job))
            .map(|()| ExitCode::SUCCESS),
        Command::Serve(args) => places.and_then(|places| serve::run(&args, &places)),
        Command::Tenant(args) => places.and_then(|places| tenant::run(&args, &places)),
        Command::Precompile => crate::sandbox::precompile(),
        Command::Shadow => shadow::run(),
        Command::Completions { shell } => completions(shell),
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

fn completions(shell: clap_complete::Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "toolgate", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

fn schema() -> Result<ExitCode> {
    writeln!(io::stdout(), "{:#}", crate::stores::config::schema())?;
    Ok(ExitCode::SUCCESS)
}

/// The folder that `--cwd` names, or else the current one.
fn working_folder(flag: Option<&PathBuf>) -> Result<PathBuf> {
    flag.map_or_else(std::env::current_dir, std::path::absolute)
        .context("cannot tell the working folder; pass an absolute --cwd")
}
