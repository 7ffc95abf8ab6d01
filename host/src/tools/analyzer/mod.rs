//! Shows what the rules and the judge make of a [`Scenario`], without deciding it.
//! `docs/analyzer.md` is the manual.

mod equivalent;
mod presets;
pub(crate) mod report;
mod scenario;

use std::path::PathBuf;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use self::presets::Presets;
use self::report::Report;
pub(crate) use self::scenario::Scenario;
use crate::base::places::Places;
use crate::base::request::{Global, Request};
use crate::capabilities::transcript::Transcript;
use crate::gate::{Examination, Gate, Inquiry};

/// What whoever starts the analyzer chooses, and no scenario can. Paths are absolute.
pub(crate) struct Setting {
    pub cwd: PathBuf,
    /// Stands in for the user's global config.
    pub config: Option<PathBuf>,
    /// The flags that chose all this, for the command that repeats a probe.
    pub flags: Vec<(&'static str, PathBuf)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mode {
    Dry,
    Call,
}

/// One run of the analyzer.
pub(crate) struct Probe {
    pub mode: Mode,
    pub scenario: Scenario,
    pub transcript: Option<PathBuf>,
}

impl Probe {
    pub(crate) fn new(mode: Mode, scenario: Scenario) -> Self {
        Self { mode, scenario, transcript: None }
    }
}

/// The gate, and the flags that apply to every probe.
pub(crate) struct Analyzer {
    gate: Gate,
    setting: Setting,
}

impl Analyzer {
    pub(crate) fn new(setting: Setting, places: Places) -> Result<Self> {
        Ok(Self { gate: Gate::builder(places).build()?, setting })
    }

    pub(crate) async fn run(&self, probe: &Probe) -> Result<Report> {
        let (mut request, warnings) = probe.scenario.request(&self.setting.cwd)?;
        let transcript = probe.transcript.as_deref().map(Transcript::read).transpose()?;
        let earlier = transcript.iter().flat_map(|transcript| transcript.turns.iter().cloned());
        request.user_messages.splice(..0, earlier);
        let inquiry = match probe.mode {
            Mode::Dry => Inquiry::Dry,
            Mode::Call => Inquiry::Call,
        };
        let examination = self.examine(request.clone(), inquiry).await;
        let equivalent = equivalent::command(probe, &self.setting)?;
        Ok(Report::new(equivalent, probe.mode, request, transcript, examination, warnings))
    }

    pub(crate) async fn examine(&self, mut request: Request, inquiry: Inquiry) -> Examination {
        request.config = Global::of(self.setting.config.clone());
        request.read_pi_files = true;
        self.gate.examine(request, inquiry).await
    }
}
