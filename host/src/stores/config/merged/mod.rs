//! The merged config of a scope, which the gate and the guests use.

mod layers;
mod rules;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Deserializer, Serialize};

pub(crate) use self::rules::Rule;
use super::document::{ComponentEntry, Preset};
use super::jobs::Jobs;
use super::judge::{Judge, JudgeMode};
use super::parent::Parent;
use super::sha256;

const SNAPSHOT_VERSION: u32 = 1;

/// Merged config. It serializes as a versioned snapshot, from which an equal one is rebuilt
/// without the files.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Config {
    #[serde(deserialize_with = "known_version")]
    version: u32,
    preset: Preset,
    yolo: bool,
    judge: Judge,
    policy_source: Option<String>,
    policy_fault: Option<String>,
    components: Vec<ComponentEntry>,
    triage: Option<ComponentEntry>,
    #[serde(default)]
    jobs: Jobs,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    parent: Option<Box<Parent>>,
    workspace_roots: Vec<PathBuf>,
    forwarding_timeout_ms: Option<u64>,
    prompt_timeout_ms: Option<u64>,
    session_grant_ms: Option<u64>,
    headless: Option<bool>,
    /// Kept as JSON text, whose key order no store can change.
    settings: BTreeMap<String, String>,
    surfaces: Vec<String>,
    /// The part of `rules` that each surface has.
    surface_rules: Vec<Range<usize>>,
    effect_rules: Range<usize>,
    /// Indexed by id.
    rules: Vec<Rule>,
    #[serde(skip)]
    digest: OnceLock<String>,
}

impl PartialEq for Config {
    fn eq(&self, other: &Self) -> bool {
        self.digest() == other.digest()
    }
}

impl Config {
    /// What decides where no rule matches.
    pub(crate) fn preset(&self) -> Preset {
        self.preset
    }

    /// Whether `yoloMode` is on.
    pub(crate) fn yolo(&self) -> bool {
        self.yolo
    }

    /// The judge's settings.
    pub(crate) fn judge(&self) -> &Judge {
        &self.judge
    }

    /// The file or files that the judge's `additionalPolicy` came from, or `inline config`.
    pub(crate) fn policy_source(&self) -> Option<&str> {
        self.policy_source.as_deref()
    }

    /// Why an auto-review file's policy could not be used. The judge's mode is then never `enforce`.
    pub(crate) fn policy_fault(&self) -> Option<&str> {
        self.policy_fault.as_deref()
    }

    /// The custom rulesets of all layers, with absolute paths.
    pub(crate) fn components(&self) -> &[ComponentEntry] {
        &self.components
    }

    /// The component that replaces the built-in triage.
    pub(crate) fn triage(&self) -> Option<&ComponentEntry> {
        self.triage.as_ref()
    }

    pub(crate) fn jobs(&self) -> &Jobs {
        &self.jobs
    }

    pub(crate) fn parent(&self) -> Option<&Parent> {
        self.parent.as_deref()
    }

    /// The `workspaceRoots` of all layers, as absolute paths.
    pub(crate) fn workspace_roots(&self) -> &[PathBuf] {
        &self.workspace_roots
    }

    /// How long a subagent waits for its parent, if set.
    pub(crate) fn forwarding_timeout_ms(&self) -> Option<u64> {
        self.forwarding_timeout_ms
    }

    /// How long a prompt waits for a person, if set.
    pub(crate) fn prompt_timeout_ms(&self) -> Option<u64> {
        self.prompt_timeout_ms
    }

    /// How long a session grant holds, if set.
    pub(crate) fn session_grant_ms(&self) -> Option<u64> {
        self.session_grant_ms
    }

    /// Whether nobody is at the agent, if the config says.
    pub(crate) fn headless(&self) -> Option<bool> {
        self.headless
    }

    /// A setting of the built-in ruleset's, as JSON. `preset` is always there.
    pub(crate) fn setting(&self, name: &str) -> Option<&str> {
        self.settings.get(name).map(String::as_str)
    }

    /// The keys of `permission`, in order.
    pub(crate) fn surfaces(&self) -> &[String] {
        &self.surfaces
    }

    /// The rules of `surfaces()[surface]`, in order, less those whose literal start rules out every
    /// one of `subjects`. With no subjects, all of them.
    pub(crate) fn rules(&self, surface: usize, subjects: &[String]) -> impl Iterator<Item = &Rule> {
        let mut subjects: Vec<&str> = subjects.iter().map(String::as_str).collect();
        subjects.sort_unstable();
        let range = self.surface_rules.get(surface).cloned().unwrap_or_default();
        self.rules.get(range).unwrap_or_default().iter().filter(move |rule| {
            // If any subject has this start, so has the first that does not sort before it.
            let start = rule.literal_start();
            let first = subjects.get(subjects.partition_point(|subject| *subject < start));
            subjects.is_empty() || first.is_some_and(|subject| subject.starts_with(start))
        })
    }

    /// The entries of `effects`, in order.
    pub(crate) fn effect_rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.get(self.effect_rules.clone()).unwrap_or_default().iter()
    }

    /// The rule with this id.
    pub(crate) fn rule(&self, id: u32) -> Option<&Rule> {
        self.rules.get(id as usize)
    }

    /// The SHA-256 of the snapshot, in hex.
    pub fn digest(&self) -> &str {
        self.digest.get_or_init(|| {
            // JSON cannot hold a path that is not UTF-8.
            let snapshot = serde_json::to_string(self).unwrap_or_else(|_| format!("{self:?}"));
            sha256(snapshot.as_bytes())
        })
    }

    /// This config with other custom rulesets.
    pub(crate) fn with_components(&self, components: Vec<ComponentEntry>) -> Self {
        Self { components, digest: OnceLock::new(), ..self.clone() }
    }

    /// This config with other settings for its judge.
    pub(crate) fn with_judge(self, judge: Judge) -> Self {
        Self { judge, digest: OnceLock::new(), ..self }
    }

    /// This config with the judge off.
    pub(crate) fn without_judge(self: Arc<Self>) -> Arc<Self> {
        if self.judge.mode == JudgeMode::Off {
            return self;
        }
        let mut config = Self { digest: OnceLock::new(), ..Arc::unwrap_or_clone(self) };
        config.judge.mode = JudgeMode::Off;
        Arc::new(config)
    }
}

fn known_version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        SNAPSHOT_VERSION => Ok(SNAPSHOT_VERSION),
        other => Err(serde::de::Error::custom(format_args!(
            "this config snapshot has version {other}; upgrade toolgate to read it"
        ))),
    }
}
