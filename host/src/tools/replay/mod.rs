//! Deciding audit records again, with neither the workspace nor the network. `docs/replay.md` is
//! the manual.

mod answer;
mod changes;
mod diff;
mod rerun;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};

pub(crate) use self::answer::{Answer, Standing};
pub(crate) use self::changes::{Changes, Retrial};
pub(crate) use self::diff::{Change, Diff, Direction, Proposal, Tally};
pub(crate) use self::rerun::{Replayed, Status};
use crate::base::deadline::Deadline;
use crate::base::decision::Decision;
use crate::base::limits::Limits;
use crate::base::request::{Request, Site};
use crate::parts::offline::{self, Recorded, fill_masks};
use crate::sandbox::{self, Sandbox};
use crate::stores::audit::{AuditLog, Record};
use crate::stores::config::{ComponentEntry, Config, Loaded};

/// Config snapshots kept in memory.
const SNAPSHOTS: usize = 16;

/// Decides the records of one log again. It reads config snapshots and components, and writes no
/// record.
pub(crate) struct Replayer {
    log: AuditLog,
    sandbox: Arc<Sandbox>,
    snapshots: HashMap<String, Arc<Config>>,
}

/// What came of deciding a record's call again.
struct Run {
    decision: Decision,
    record: Record,
    unrecorded: Vec<String>,
}

impl Run {
    fn answer(&self) -> Answer {
        // A record's own list of operations may have been cut.
        Answer::of(&self.record, &self.decision.operations)
    }
}

impl Replayer {
    /// A replayer that finds config snapshots in `log`.
    pub(crate) fn new(log: AuditLog, sandbox: Arc<Sandbox>) -> Self {
        Self { log, sandbox, snapshots: HashMap::new() }
    }

    /// The site and the configs that a record was decided with.
    fn setting<'a>(&mut self, record: &'a Record) -> Result<(&'a Site, Loaded)> {
        let (site, trusted) =
            (record.site.as_ref().zip(record.configs.first())).with_context(|| {
                format!("it was denied before the rulesets saw it: {}", record.reason)
            })?;
        let configs = Loaded {
            trusted: self.snapshot(trusted)?,
            with_untrusted: record.configs.get(1).map(|it| self.snapshot(it)).transpose()?,
            ceiling: record.ceiling.as_ref().map(|it| self.snapshot(it)).transpose()?,
            warnings: Vec::new(),
            files: site.config_files.iter().map(Into::into).collect(),
        };
        Ok((site, configs))
    }

    fn snapshot(&mut self, digest: &str) -> Result<Arc<Config>> {
        if let Some(config) = self.snapshots.get(digest) {
            return Ok(config.clone());
        }
        if self.snapshots.len() >= SNAPSHOTS {
            self.snapshots.clear();
        }
        let config = Arc::new(self.log.config(digest)?);
        self.snapshots.insert(digest.to_owned(), config.clone());
        Ok(config)
    }

    /// The digest of a ruleset as it is now, if it loads.
    fn ruleset(&self, entry: &ComponentEntry) -> Result<String> {
        let policy = self.sandbox.ruleset(entry, &Deadline::after(Limits::default().deadline));
        policy.map(|it| it.digest.clone()).map_err(|error| unloadable(entry, &error))
    }

    /// The same for a config's triage component.
    fn triage(&self, config: &Config) -> Result<String> {
        let entry = config.triage();
        let policy = self.sandbox.triage(entry, &Deadline::after(Limits::default().deadline));
        policy.map(|it| it.digest.clone()).map_err(|error| match entry {
            Some(entry) => unloadable(entry, &error),
            None => anyhow!("the built-in judge {error}"),
        })
    }

    /// Fails unless the file still holds a ruleset that ran for this record.
    fn check_ruleset(&self, entry: &ComponentEntry, record: &Record) -> Result<()> {
        let digest = self.ruleset(&unpinned(entry))?;
        if record.components.contains(&digest) { Ok(()) } else { Err(changed(entry)) }
    }

    /// Without `judged`, the run ends with the rules' answer.
    async fn run(
        &self,
        record: &Record,
        site: &Site,
        mut configs: Loaded,
        judged: bool,
    ) -> Result<Run> {
        let (mut request, machine) = recall(record, site);
        let mut replies = Vec::new();
        match record.judge.as_ref().filter(|_| judged) {
            Some(judge) => {
                request.user_messages.clone_from(&judge.user_messages);
                replies.clone_from(&judge.exchanges);
            }
            None => configs.trusted = Config::without_judge(configs.trusted),
        }
        let offline::Offline { decision, record, .. } = offline::decide(
            self.sandbox.clone(),
            configs,
            machine.clone(),
            replies,
            false,
            request,
        )
        .await;
        let record = record.with_context(|| format!("the gate failed: {}", decision.reason))?;
        Ok(Run { decision, record, unrecorded: machine.unrecorded() })
    }
}

/// A record's call, and the machine that it was to run on.
pub(crate) fn recall(record: &Record, site: &Site) -> (Request, Recorded) {
    let (mut input, mut facts) = (record.input.clone(), record.facts.clone());
    if record.masked {
        let told = facts.iter_mut().flat_map(|fact| [&mut fact.arguments, &mut fact.answer]);
        told.chain([&mut input]).for_each(fill_masks);
    }
    let mut request = Request::new(&record.tool, input, &site.cwd);
    request.client.clone_from(&record.client);
    request.agent.clone_from(&record.agent);
    (request, Recorded::new(site.clone(), facts))
}

fn unpinned(entry: &ComponentEntry) -> ComponentEntry {
    ComponentEntry { sha256: None, ..entry.clone() }
}

fn unloadable(entry: &ComponentEntry, error: &impl std::fmt::Display) -> anyhow::Error {
    let path = entry.path.display();
    match entry.path.try_exists() {
        Ok(false) => anyhow!("the component {path} is gone; restore the file, or correct its path"),
        _ => anyhow!("the component {path} {error}"),
    }
}

fn changed(entry: &ComponentEntry) -> anyhow::Error {
    anyhow!(
        "the component {} has changed since; restore it, or try the new one with `toolgate diff \
         --component`",
        entry.path.display()
    )
}

/// How the record falls short of what its rulesets saw.
fn alteration(record: &Record) -> Option<&'static str> {
    match (record.masked, record.truncated) {
        (_, true) => {
            Some("the record was truncated to fit the log, which may have changed the input")
        }
        (true, _) => Some("masking a credential changed the recorded input"),
        _ => None,
    }
}

/// Why a record's own config might not give its answer again.
pub(crate) fn doubt(record: &Record) -> Option<&'static str> {
    let is_fault = Answer::recorded(record).is_fault();
    alteration(record).or(is_fault.then_some("it was denied by a fault that does not recur"))
}

/// A note, if another release's built-in ruleset made the record.
fn other_builtin(record: &Record) -> Option<&'static str> {
    (record.components.first().is_some_and(|digest| digest != sandbox::builtin_digest()))
        .then_some("the built-in ruleset has changed since, and this release's was used")
}
