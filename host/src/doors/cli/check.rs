//! `toolgate check`.

use std::cell::RefCell;
use std::io::{self, BufWriter, Write};
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc;

use crate::stores::config::Global;
use crate::{Decision, Denying, Gate, Places, Request, Verdict};
use anyhow::Result;
use clap::ValueEnum;
use serde_json::Value;
use tokio::runtime::{self, Runtime};

use super::shadow::Backlog;
use super::{batch, view};

#[derive(clap::Args)]
pub struct Args {
    /// The shell command, quoted as one argument
    #[arg(required_unless_present = "batch", conflicts_with = "batch")]
    command: Option<String>,

    #[arg(hide = true, value_parser = |_: &str| Err::<String, _>("quote the whole command, as in: check -- 'git status'"))]
    unquoted: Vec<String>,

    /// Read one JSON request a line from standard input, and answer each in order
    #[arg(long)]
    batch: bool,

    /// Use this file in place of the global config, and trust it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// The folder that the command would run in [default: the current one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,

    /// Apply this agent's own config too
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,

    /// Deny what would be asked, as when nobody is there
    #[arg(long)]
    headless: bool,

    /// How to print decisions [default: text, or json with --batch]
    #[arg(long)]
    format: Option<Format>,

    /// Short for --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub fn run(args: Args, places: Result<Places>) -> Result<ExitCode> {
    let default = if args.json || args.batch { Format::Json } else { Format::Text };
    let format = args.format.unwrap_or(default);
    // A caller waits for a decision, so a failure to start is a deny like any other fault.
    let checker = Checker::start(&args, places);
    let mut out = BufWriter::new(io::stdout().lock());
    let Some(command) = &args.command else {
        batch::run(&checker, format, io::stdin().lock(), &mut out)?;
        return Ok(ExitCode::SUCCESS);
    };

    let decision = match &checker {
        Ok(checker) => checker.decide(Request::bash(command, &checker.cwd)),
        Err(error) => Decision::fault(&Value::Null, format_args!("{error:#}")),
    };
    decision.warnings.iter().for_each(|warning| view::tell("warning", warning));
    match format {
        Format::Text => view::explain(&mut out, &decision)?,
        Format::Json => view::json_line(&mut out, &decision)?,
    }
    Checker::flush(&checker, &mut out)?;
    Ok(ExitCode::from(match decision.verdict {
        Verdict::Allow => 0,
        Verdict::Deny => 1,
        Verdict::Ask => 3,
    }))
}

/// The gate, and the flags that apply to every request.
pub struct Checker {
    gate: Gate,
    /// Never dropped, since that would wait for a blocked call that the gate has abandoned.
    runtime: ManuallyDrop<Runtime>,
    pub cwd: PathBuf,
    config: Global,
    agent: Option<String>,
    backlog: RefCell<Backlog>,
}

impl Checker {
    fn start(args: &Args, places: Result<Places>) -> Result<Self> {
        let (places, (leave, waiting)) = (places?, mpsc::channel());
        let builder = Gate::builder(places.clone()).shadows(move |shadow| drop(leave.send(shadow)));
        let builder = if args.headless { builder.authorizer(Denying) } else { builder };
        let config = args.config.as_ref().map(std::path::absolute).transpose()?;
        Ok(Self {
            gate: builder.build()?,
            runtime: ManuallyDrop::new(
                runtime::Builder::new_current_thread().enable_all().build()?,
            ),
            cwd: super::working_folder(args.cwd.as_ref())?,
            config: config.map_or(Global::Default, Global::File),
            agent: args.agent.clone(),
            backlog: Backlog::new(places, waiting).into(),
        })
    }

    /// Sends the answers so far, and only then lets the judge hear them in shadow.
    pub fn flush(checker: &Result<Self>, out: &mut impl Write) -> io::Result<()> {
        out.flush()?;
        if let Ok(checker) = checker
            && let Err(error) = checker.backlog.borrow_mut().hand_over()
        {
            view::tell("warning", &format!("{error:#}"));
        }
        Ok(())
    }

    pub fn decide(&self, mut request: Request) -> Decision {
        request.read_pi_files = true;
        request.agent = request.agent.or_else(|| self.agent.clone());
        if request.config == Global::Default {
            request.config = self.config.clone();
        }
        self.runtime.block_on(self.gate.decide(request))
    }
}
