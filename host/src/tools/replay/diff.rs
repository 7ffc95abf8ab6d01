//! What other rules would have answered to the calls in the log.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use serde::Serialize;
use serde_json::Value;

use super::answer::{Answer, Standing};
use super::changes::{Changes, Retrial};
use super::{Replayer, alteration, doubt, other_builtin};
use crate::base::request::Site;
use crate::base::verdict::{Origin, Verdict};
use crate::sandbox::World;
use crate::stores::audit::Record;
use crate::stores::components::{component_file, is_copy_of};
use crate::stores::config::{ComponentEntry, Config, Loaded, Replacement};

/// The config and the components to try.
#[derive(Debug, Clone, Default)]
pub(crate) struct Proposal {
    /// A file in place of the global config.
    pub config: Option<PathBuf>,
    /// More rulesets. One at the path of a configured ruleset replaces it, and keeps its settings.
    pub components: Vec<PathBuf>,
}

/// Which way an answer moved.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Direction {
    /// Towards allow, or to an ask that more may settle.
    Loosening,
    /// The other way.
    Tightening,
}

/// Identical calls whose answer moves in the same way.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Change {
    /// Which way.
    pub direction: Direction,
    /// How many records.
    pub count: u64,
    /// The id of the first.
    pub record: String,
    /// The tool's name.
    pub tool: String,
    /// The tool's input.
    pub input: Value,
    /// The rules' answer in the log.
    pub before: Standing,
    /// The proposal's.
    pub after: Standing,
    /// Where the proposal's answer comes from.
    pub origin: Origin,
    /// Its reason.
    pub reason: String,
    /// Questions that the records could not answer, so that the worse case was taken.
    pub unrecorded: Vec<String>,
}

/// The result of a diff. All counts are of records.
#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct Tally {
    /// How many keep their answer.
    pub same: u64,
    /// How many get a looser one.
    pub loosened: u64,
    /// How many get a stricter one.
    pub tightened: u64,
    /// Loosenings first, and of those the ones that end in allow; then the most frequent.
    pub changes: Vec<Change>,
    /// Those that could not be compared, by cause.
    pub skipped: BTreeMap<String, u64>,
    /// What limits the comparison of the others.
    pub notes: BTreeMap<&'static str, u64>,
}

/// A proposal that is being put to one record after another.
pub(crate) struct Diff {
    replayer: Replayer,
    config: Option<Replacement>,
    components: Vec<PathBuf>,
    /// The files that the proposal brings, and so need not be as they were.
    own_files: Vec<PathBuf>,
    changes: Changes,
}

impl Diff {
    /// Fails if any part of the proposal will not load, which would otherwise deny every call.
    pub(crate) fn new(
        replayer: Replayer,
        proposal: &Proposal,
        user_home: Option<&Path>,
    ) -> Result<Self> {
        let config = proposal.config.as_deref().map(|path| Replacement::read(path, user_home));
        let config = config.transpose()?;
        let locate = |path: &PathBuf| {
            let file = std::path::absolute(component_file(path)?)?;
            if replayer.sandbox.inspect(&file).is_ok_and(|it| it.world == Some(World::Triage)) {
                bail!(
                    "{} is a judge, and `diff` compares rules; try it with `toolgate probe`",
                    path.display()
                );
            }
            Ok(file)
        };
        let components = proposal.components.iter().map(locate).collect::<Result<Vec<_>>>()?;
        let alone = config.as_ref().map(Replacement::alone).transpose()?;
        if let Some(alone) = alone.as_ref().filter(|it| it.triage().is_some()) {
            replayer.triage(alone)?;
        }
        let rulesets = with_files(alone.as_ref().map_or(&[], Config::components), &components);
        rulesets.iter().try_for_each(|entry| replayer.ruleset(entry).map(drop))?;
        let own_files = rulesets.into_iter().map(|entry| entry.path).collect();
        Ok(Self { replayer, config, components, own_files, changes: Changes::default() })
    }

    /// What the user should know of the proposed config.
    pub(crate) fn warnings(&self) -> &[String] {
        self.config.as_ref().map_or(&[], Replacement::warnings)
    }

    /// Puts a record's call to the proposal.
    pub(crate) async fn add(&mut self, record: &Record) {
        if let Err(error) = self.compare(record).await {
            self.skip(format!("{error:#}"));
        }
    }

    /// Counts a record that cannot be compared.
    pub(crate) fn skip(&mut self, cause: String) {
        self.changes.skip(cause);
    }

    /// The result.
    pub(crate) fn finish(self) -> Tally {
        self.changes.finish()
    }

    async fn compare(&mut self, record: &Record) -> Result<()> {
        let before = Answer::recorded(record);
        // A request that was refused before the gate knew its site is refused under any rules.
        if record.site.is_none() && before.rules.verdict == Verdict::Deny {
            self.changes.same();
            return Ok(());
        }
        let (site, recorded) = self.replayer.setting(record)?;
        let proposed = self.propose(&recorded, site)?;
        for entry in proposed.trusted.components() {
            if !before.is_fault() && !self.own_files.contains(&entry.path) {
                self.replayer.check_ruleset(entry, record)?;
            }
        }
        let roots = (proposed.trusted.workspace_roots() != recorded.trusted.workspace_roots())
            .then_some(
                "`workspaceRoots` differ, which has no effect here: the facts are as recorded",
            );
        let layers = (self.config.is_some() && Replacement::keeps_layers(&recorded)).then_some(
            "the project's and the agent's rules were kept; their other settings may not have been",
        );

        let run = self.replayer.run(record, site, proposed, false).await?;
        // A fault denies, but a proposal that fails is not thereby stricter.
        if run.answer().is_fault() && !before.is_fault() && alteration(record).is_none() {
            bail!("the proposal fails: {}", run.record.reason);
        }
        let after = run.answer().rules;
        if let Some(doubt) = doubt(record).filter(|_| after != before.rules) {
            // The proposal is to blame only if the recorded config still gives the recorded answer.
            let control = self.replayer.run(record, site, recorded, false).await?;
            if control.answer().rules != before.rules {
                bail!(doubt);
            }
        }

        let notes = [alteration(record), other_builtin(record), roots, layers];
        notes.into_iter().flatten().for_each(|note| self.changes.note(note));
        let (origin, reason, unrecorded) = (run.record.origin, run.record.reason, run.unrecorded);
        let retrial = Retrial { standing: after, origin, reason, unrecorded };
        self.changes.count(record, before.rules, retrial);
        Ok(())
    }

    fn propose(&self, recorded: &Loaded, site: &Site) -> Result<Loaded> {
        let mut loaded = match &self.config {
            Some(config) => config.under(recorded, site)?,
            None => recorded.clone(),
        };
        if !self.components.is_empty() {
            for config in [&mut loaded.trusted].into_iter().chain(&mut loaded.with_untrusted) {
                let components = with_files(config.components(), &self.components);
                *config = Arc::new(config.with_components(components));
            }
        }
        Ok(loaded)
    }
}

/// The configured rulesets, with each of `files` in place of its earlier build, or else added.
fn with_files(configured: &[ComponentEntry], files: &[PathBuf]) -> Vec<ComponentEntry> {
    let mut entries = configured.to_vec();
    for file in files {
        let real = file.canonicalize().ok();
        let mut found = false;
        for entry in &mut entries {
            let is_earlier = |real: &PathBuf| {
                entry.path.canonicalize().is_ok_and(|it| it == *real)
                    || is_copy_of(&entry.path, real)
            };
            if entry.path == *file || real.as_ref().is_some_and(is_earlier) {
                (entry.path, entry.sha256, found) = (file.clone(), None, true);
            }
        }
        if !found {
            entries.push(ComponentEntry { path: file.clone(), sha256: None, config: None });
        }
    }
    entries
}
