//! `doctor`: what is installed and set up. It launches nothing.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::Jobs;
use super::executable::{self, Opened, Standing};
use super::store::Root;
use crate::stores::config::Config;
use crate::stores::config::jobs::{Dirty, Permit};

#[derive(Serialize)]
pub(crate) struct Checkup {
    /// Whether a job can start.
    pub(crate) ready: bool,
    pub(crate) executable: Standing,
    /// Found, which is not accepted.
    pub(crate) candidates: Vec<Candidate>,
    pub(crate) profiles: IndexMap<String, Offer>,
    /// Whether each variable to pass on is set. Values are never shown.
    pub(crate) env: IndexMap<String, bool>,
    pub(crate) max_concurrent: u32,
    pub(crate) artifact_root: PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) setup: Option<Setup>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) warnings: Vec<String>,
}

/// A profile, without its launch flags.
#[derive(Serialize)]
pub(crate) struct Offer {
    pub(crate) write: bool,
    pub(crate) dirty: Option<Dirty>,
    pub(crate) permit: Vec<Permit>,
    pub(crate) preauthorized: bool,
}

#[derive(Serialize)]
pub(crate) struct Candidate {
    pub(crate) path: PathBuf,
    pub(crate) sha256: String,
    /// A launcher, whose digest does not cover the program that it starts.
    pub(crate) script: bool,
}

/// What the user would add in order to accept a candidate.
#[derive(Serialize)]
pub(crate) struct Setup {
    pub(crate) advice: &'static str,
    pub(crate) file: PathBuf,
    pub(crate) config: Value,
}

impl Checkup {
    pub(super) fn of(jobs: &Jobs, root: &Root, config: &Config, mut warnings: Vec<String>) -> Self {
        let operator = config.jobs();
        let executable = executable::standing(operator.executable.as_ref());
        let accepted = operator.executable.as_ref().filter(|_| executable == Standing::Changed);
        let paths = accepted.map(|it| it.path.clone()).into_iter();
        let paths: indexmap::IndexSet<_> =
            paths.chain(executable::candidates(jobs.places.user_home.as_deref())).collect();
        let candidate = |path: PathBuf| {
            let Opened { sha256, is_script, .. } = Opened::at(&path).ok()?;
            Some(Candidate { path, sha256, script: is_script })
        };
        let candidates: Vec<_> = paths.into_iter().filter_map(candidate).collect();

        let setup = (executable != Standing::Accepted).then(|| {
            let (advice, executable) = match candidates.iter().min_by_key(|it| it.script) {
                Some(found) => (
                    "If you trust this program, add this to your config yourself",
                    json!({ "path": found.path, "sha256": found.sha256 }),
                ),
                None => (
                    "Install the Grok CLI (npm package @xai-official/grok), then add this to your config",
                    json!({ "path": "PATH OF grok", "sha256": "ITS DIGEST" }),
                ),
            };
            let file = jobs.config_file.clone().unwrap_or_else(|| jobs.places.config_file.clone());
            Setup { advice, file, config: json!({ "jobs": { "executable": executable, "env": ["XAI_API_KEY"] } }) }
        });
        let unknown =
            operator.preauthorize.iter().filter(|name| !operator.profiles.contains_key(*name));
        warnings.extend(
            unknown.map(|name| format!("`preauthorize` names `{name}`, which is no profile")),
        );
        let undecided = operator.profiles.iter().filter(|(_, it)| it.write && it.dirty.is_none());
        warnings.extend(
            undecided.map(|(name, _)| {
                format!("the profile `{name}` writes, so it needs a `dirty` policy")
            }),
        );

        let profiles = operator.profiles.iter().map(|(name, it)| {
            let preauthorized = operator.preauthorize.contains(name);
            (
                name.clone(),
                Offer {
                    write: it.write,
                    dirty: it.dirty,
                    permit: it.permit.clone(),
                    preauthorized,
                },
            )
        });
        Self {
            ready: setup.is_none(),
            executable,
            candidates,
            profiles: profiles.collect(),
            env: operator
                .env
                .iter()
                .map(|name| (name.clone(), std::env::var_os(name).is_some()))
                .collect(),
            max_concurrent: operator.max_concurrent,
            artifact_root: root.path().to_owned(),
            setup,
            warnings,
        }
    }
}
