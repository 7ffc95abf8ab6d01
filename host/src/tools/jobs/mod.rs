//! Supervised `grok_build` jobs.
//!
//! ```text
//! request → facts → authority ─admits→ action → the job's folder ← supervisor ─ACP→ agent
//!                                                                      └ each permission → gate
//! ```
//!
//! Each job has a process of its own, its supervisor. All others reach it through the job's folder,
//! so a job outlives the server or command that started it, and nobody else holds a process id.

mod actions;
mod admission;
mod doctor;
mod executable;
mod facts;
mod git;
mod processes;
mod redact;
pub(crate) mod report;
mod store;
pub(crate) mod supervisor;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::admission::Admission;
pub(crate) use self::doctor::Checkup;
pub(crate) use self::report::{Refusal, Report};
use self::store::{Job, Root};
use crate::base::places::Places;
use crate::capabilities::facts::workspace_of;
use crate::sandbox::Sandbox;
use crate::stores::config::{Global, Loader, Scope};
use crate::stores::grants::Ask;

pub(crate) const TOOL: &str = "grok_build";
const PATIENCE: Duration = Duration::from_secs(600);

/// A request of `grok_build`. Its doc comments are what a model reads.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Arguments {
    /// What to do. The default is `doctor`.
    pub(crate) action: Option<Action>,
    /// For `start` and `send`: what the job is to do.
    #[schemars(length(max = 50_000))]
    pub(crate) task: Option<String>,
    /// For `start`: one of the profiles that `doctor` lists. The default is the one that only reads.
    pub(crate) profile: Option<String>,
    /// For `start`: a folder of the workspace to work in.
    pub(crate) cwd: Option<String>,
    /// The id that `start` gave. Without it, `status` lists the jobs.
    pub(crate) job: Option<String>,
    /// For `result`: the turn's number. The default is the last.
    #[schemars(range(min = 1))]
    pub(crate) turn: Option<u32>,
    /// For `start`, `send`, `status` and `result`: how long to wait for the job to finish its work.
    #[schemars(range(max = 60))]
    pub(crate) wait_seconds: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Action {
    Doctor,
    Start,
    Send,
    Status,
    Result,
    Changes,
    Cancel,
    Cleanup,
}

pub(crate) enum Outcome {
    Done(Box<Report>),
    Refused(Refusal),
    /// Refused until the person approves the ask, which is kept for `toolgate approve`. The same
    /// request is then admitted once.
    NeedsConsent(Refusal, Box<Ask>),
}

/// The jobs of one user, as seen from one folder.
#[derive(Clone)]
pub(crate) struct Jobs {
    places: Places,
    /// With links resolved.
    cwd: PathBuf,
    /// Stands in for the user's global config.
    config_file: Option<PathBuf>,
    sandbox: Arc<Sandbox>,
    /// Whether lists have the jobs of other workspaces too.
    lists_all: bool,
}

impl Jobs {
    pub(crate) fn new(places: Places, cwd: PathBuf, config_file: Option<PathBuf>) -> Result<Self> {
        let sandbox = Arc::new(Sandbox::cached_in(places.state.join("code"))?);
        Ok(Self {
            places,
            cwd: cwd.canonicalize().unwrap_or(cwd),
            config_file,
            sandbox,
            lists_all: true,
        })
    }

    /// An id is authority over its job, so an agent is told none from another workspace.
    pub(crate) fn for_agent(self) -> Self {
        Self { lists_all: false, ..self }
    }

    /// How long a question about consent waits for the person.
    pub(crate) fn patience(&self) -> Result<Duration> {
        Ok(self.config()?.trusted.prompt_timeout_ms().map_or(PATIENCE, Duration::from_millis))
    }

    /// Carries out a request if the authority admits it. It blocks, for up to `wait_seconds`.
    ///
    /// `agreed` is an ask to which the person has just said yes. It is consent only if the request
    /// still comes to exactly that ask, and nothing of it is kept for another.
    pub(crate) fn request(&self, arguments: &Value, agreed: Option<&Ask>) -> Outcome {
        let root = Root::new(&self.places);
        let outcome = admission::seek(self, &root, arguments, agreed).and_then(|admission| {
            Ok(match admission {
                Admission::Admitted(order) => {
                    Outcome::Done(actions::carry_out(self, &root, *order)?.into())
                }
                Admission::Refused(refusal) => Outcome::Refused(refusal),
                Admission::NeedsConsent(refusal, ask) => Outcome::NeedsConsent(refusal, ask),
            })
        });
        outcome
            .unwrap_or_else(|error| Outcome::Refused(Refusal::new("fault", format!("{error:#}"))))
    }

    fn lists(&self, job: &Job) -> bool {
        let workspace = |folder: &PathBuf| {
            workspace_of(folder, self.places.user_home.as_deref()).unwrap_or_else(|| folder.clone())
        };
        self.lists_all || workspace(&job.spec.config_home) == workspace(&self.cwd)
    }

    fn config(&self) -> Result<crate::stores::config::Loaded> {
        let scope = scope(&self.places, self.cwd.clone(), self.config_file.clone());
        Ok(Loader::new(self.places.clone()).load(&scope)?)
    }
}

fn scope(places: &Places, cwd: PathBuf, config_file: Option<PathBuf>) -> Scope {
    let workspace = workspace_of(&cwd, places.user_home.as_deref());
    Scope { workspace, global: Global::of(config_file), ..Scope::at(cwd) }
}
