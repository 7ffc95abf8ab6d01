//! `toolgate probe`.

mod equivalent;
mod picker;
mod report;
mod settings;

use std::io::{self, BufWriter, Write};
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::process::ExitCode;

use crate::capabilities::transcript::Transcript;
use crate::stores::config::Global;
use crate::tools::analyzer::Scenario;
use crate::{Examination, Gate, Inquiry, Places, Request};
use anyhow::Result;
use clap::Subcommand;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::signal::unix::{SignalKind, signal};

pub use self::report::Report;
use super::view;

const USAGE: u8 = 2;
const INTERRUPTED: u8 = 130;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,

    #[command(flatten)]
    setting: Setting,

    /// Take the user's turns from this session file of Pi, Claude Code, Codex or Gemini CLI
    #[arg(long, global = true, value_name = "FILE")]
    transcript: Option<PathBuf>,

    /// Add a turn of the user's, after all others; may be repeated
    #[arg(long, global = true, value_name = "TEXT", allow_hyphen_values = true)]
    user: Vec<String>,

    /// Print one JSON object, with the exact bytes of prompts and replies
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Print the prompts that the judge would get, and call nothing
    Dry(Given),
    /// Ask the judge, and show its raw and its parsed verdict
    Call(Given),
    /// Pick a preset or a recent call, or build one [default]
    Scenario,
    /// Show the judge's settings and identity, and where its policy and the presets come from
    Config,
}

#[derive(clap::Args)]
struct Given {
    /// The call, such as '{"command":"git push"}' [default: the command `echo $HOME`]
    #[arg(value_name = "JSON")]
    scenario: Option<String>,
}

/// What whoever starts the analyzer chooses, and no scenario can.
#[derive(Clone, clap::Args)]
pub struct Setting {
    #[arg(from_global)]
    home: Option<PathBuf>,

    /// Use this file in place of the global config, and trust it
    #[arg(long, global = true, value_name = "FILE")]
    pub(super) config: Option<PathBuf>,

    /// The folder that the call would run in [default: the current one]
    #[arg(long, global = true, value_name = "DIR")]
    pub(super) cwd: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Dry,
    Call,
}

/// One run of the analyzer.
pub struct Probe {
    mode: Mode,
    scenario: Scenario,
    transcript: Option<PathBuf>,
}

impl Probe {
    pub fn new(mode: Mode, scenario: Scenario) -> Self {
        Self { mode, scenario, transcript: None }
    }
}

/// The gate, and the flags that apply to every probe.
pub struct Analyzer {
    gate: Gate,
    setting: Setting,
}

impl Analyzer {
    pub fn new(setting: Setting, places: Places) -> Result<Self> {
        Ok(Self { gate: Gate::builder(places).build()?, setting })
    }

    pub async fn run(&self, probe: &Probe) -> Result<Report> {
        let (mut request, warnings) = probe.scenario.request(&self.cwd()?)?;
        let transcript = probe.transcript.as_deref().map(Transcript::read).transpose()?;
        let earlier = transcript.iter().flat_map(|transcript| transcript.turns.iter().cloned());
        request.user_messages.splice(..0, earlier);
        let inquiry = match probe.mode {
            Mode::Dry => Inquiry::Dry,
            Mode::Call => Inquiry::Call,
        };
        let examination = self.examine(request.clone(), inquiry).await?;
        let equivalent = equivalent::command(probe, &self.setting)?;
        Ok(Report::new(equivalent, probe.mode, request, transcript, examination, warnings))
    }

    async fn examine(&self, mut request: Request, inquiry: Inquiry) -> Result<Examination> {
        let config = self.setting.config.as_ref().map(std::path::absolute).transpose()?;
        request.config = config.map_or(Global::Default, Global::File);
        request.read_pi_files = true;
        Ok(self.gate.examine(request, inquiry).await)
    }

    fn cwd(&self) -> Result<PathBuf> {
        super::working_folder(self.setting.cwd.as_ref())
    }
}

pub fn run(args: Args, places: Places) -> Result<ExitCode> {
    // Never dropped, since that would wait for a blocked call that the gate has abandoned.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    ManuallyDrop::new(runtime).block_on(act(args, places))
}

async fn act(args: Args, places: Places) -> Result<ExitCode> {
    let Args { action, mut setting, transcript, user, json } = args;
    // Caught, so that the picker can give the cursor back.
    let mut interrupt = signal(SignalKind::interrupt())?;
    let given = |mode, Given { scenario }| {
        Scenario::parse(scenario.as_deref().unwrap_or("{}")).map(|it| Some(Probe::new(mode, it)))
    };
    let chosen = match action.unwrap_or(Action::Scenario) {
        Action::Dry(scenario) => given(Mode::Dry, scenario),
        Action::Call(scenario) => given(Mode::Call, scenario),
        Action::Scenario => picker::pick(&places, &mut setting.cwd),
        Action::Config => return settings::show(setting, &places, json).await,
    };
    let mut probe = match chosen {
        Ok(Some(probe)) => Probe { transcript, ..probe },
        Ok(None) => return Ok(INTERRUPTED.into()),
        Err(error) => {
            view::tell("error", &format!("{error:#}"));
            return Ok(USAGE.into());
        }
    };
    probe.scenario.user_messages.extend(user);

    let analyzer = Analyzer::new(setting, places)?;
    let report = tokio::select! {
        report = analyzer.run(&probe) => report?,
        _ = interrupt.recv() => return Ok(INTERRUPTED.into()),
    };
    let mut out = BufWriter::new(io::stdout().lock());
    if json { view::json_line(&mut out, &report) } else { report.write(&mut out) }?;
    out.flush()?;
    Ok(if report.failed() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
