//! Deciding recorded calls under the user's files, as they are or with more rules.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::{self, Runtime};

use super::Rule;
use crate::base::agent::Agent;
use crate::base::decision::Decision;
use crate::base::places::Places;
use crate::base::request::Request;
use crate::base::verdict::Origin;
use crate::parts::offline::{self, Recorded, fill_masks};
use crate::sandbox::Sandbox;
use crate::stores::audit::Record;
use crate::stores::config::{Config, Global, Loaded, Loader, Scope, edit};

/// All of a record that selects its config.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Setting {
    cwd: String,
    workspace: Option<String>,
    client: Option<String>,
    agent: Option<String>,
}

impl Setting {
    pub(super) fn of(record: &Record) -> Option<Self> {
        let site = record.site.as_ref()?;
        let (cwd, workspace) = (site.cwd.clone(), site.workspace.clone());
        Some(Self { cwd, workspace, client: record.client.clone(), agent: record.agent.clone() })
    }

    fn scope(&self) -> Scope {
        Scope {
            cwd: self.cwd.clone().into(),
            workspace: self.workspace.clone().map(PathBuf::from),
            client: self.client.clone(),
            agent_name: self.agent.clone(),
            // A record with no client is from `check`.
            read_pi_files: self.client.as_deref().is_none_or(|it| it == Agent::Pi.name()),
            global: Global::Default,
        }
    }
}

/// The config of every setting.
pub(super) struct Configs {
    real: Arc<Loader>,
    /// Reads an edited copy of the user's file, in a folder of its own.
    draft: Option<(Loader, TempDir)>,
}

impl Configs {
    pub(super) fn current(places: &Places) -> Result<Self> {
        let configs = Self { real: Arc::new(Loader::new(places.clone())), draft: None };
        configs.load(&Setting { cwd: "/".into(), workspace: None, client: None, agent: None })?;
        Ok(configs)
    }

    /// The text of the user's file as `--apply` would leave it, or why it would refuse.
    pub(super) fn preview(&self, rules: &[Rule]) -> Result<String> {
        let rules: Vec<_> = rules.iter().map(Rule::to_new).collect();
        Ok(edit::preview(self.real.places(), &rules)?.0)
    }

    /// The same files, with this text in the user's own.
    pub(super) fn with_text(&self, text: &str) -> Result<Self> {
        let real = self.real.places();
        let make = || {
            let folder = tempfile::tempdir()?;
            let places = Places { config_file: folder.path().join("config.json"), ..real.clone() };
            std::fs::write(&places.config_file, text)?;
            let agents = |places: &Places| places.config_file.with_file_name("agents");
            std::os::unix::fs::symlink(agents(real), agents(&places))?;
            std::io::Result::Ok((Loader::new(places), folder))
        };
        let draft = make().context("cannot write a draft of the config to the temporary folder")?;
        Ok(Self { real: self.real.clone(), draft: Some(draft) })
    }

    pub(super) fn load(&self, setting: &Setting) -> Result<Loaded> {
        let scope = setting.scope();
        let real = self.real.load(&scope)?;
        let Some((loader, _)) = &self.draft else { return Ok(real) };
        let mut loaded = loader.load(&scope)?;
        // A relative path starts beside the real file.
        let components = real.trusted.components();
        for config in [&mut loaded.trusted].into_iter().chain(&mut loaded.with_untrusted) {
            if config.components() != components {
                *config = Arc::new(config.with_components(components.into()));
            }
        }
        Ok(loaded)
    }

    /// A config that has just these rules. Where the user has no file yet, it is what `--apply`
    /// would write, which may have to keep Pi's preset.
    pub(super) fn fragment(&self, rules: &[Rule]) -> Result<Value> {
        if !rules.is_empty() && !self.real.places().config_file.exists() {
            return Ok(serde_json::from_str(&self.preview(rules)?)?);
        }
        let mut config = json!({});
        for Rule { surface, pattern } in rules {
            config["permission"][surface][pattern] = "allow".into();
        }
        Ok(config)
    }
}

pub(super) struct Bench {
    runtime: Runtime,
    sandbox: Arc<Sandbox>,
}

impl Bench {
    pub(super) fn new(places: &Places) -> Result<Self> {
        Ok(Self {
            runtime: runtime::Builder::new_current_thread().enable_all().build()?,
            sandbox: Arc::new(Sandbox::cached_in(places.state.join("code"))?),
        })
    }

    /// The rules' answer to a record's call, on its recorded facts. A fault is an error.
    pub(super) fn decide(&self, configs: &Configs, record: &Record) -> Result<Decision> {
        let (site, setting) = (record.site.as_ref().zip(Setting::of(record)))
            .context("the record does not say where the call was to run")?;
        let mut loaded = configs.load(&setting)?;
        loaded.trusted = Config::without_judge(loaded.trusted);
        loaded.files = site.config_files.iter().map(Into::into).collect();

        let (mut input, mut facts) = (record.input.clone(), record.facts.clone());
        if record.masked {
            let told = facts.iter_mut().flat_map(|fact| [&mut fact.arguments, &mut fact.answer]);
            told.chain([&mut input]).for_each(fill_masks);
        }
        let mut request = Request::new(&record.tool, input, &site.cwd);
        (request.client, request.agent) = (setting.client, setting.agent);
        let (sandbox, machine) = (self.sandbox.clone(), Recorded::new(site.clone(), facts));
        let run = offline::decide(sandbox, loaded, machine, Vec::new(), false, request);
        let decision = self.runtime.block_on(run).decision;
        ensure!(decision.origin != Origin::Fault, decision.reason);
        Ok(decision)
    }
}
