//! The layers of a scope, merged into what the gate and the guests use.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::json;

use super::document::{Action, ComponentEntry, Document, Map, Preset};
use super::error::{ConfigError, printable};
use super::jobs::Jobs;
use super::judge::{Judge, JudgeMode};
use super::layer::Layer;
use super::parent::Parent;
use super::sources::Format;
use super::trust::Pins;
use super::values::Either;
use super::{Scope, auto_review, sha256};
use crate::base::verdict::{Origin, Verdict};

const SNAPSHOT_VERSION: u32 = 1;

/// One entry of `permission` or `effects`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Rule {
    /// The handle that a guest names it by.
    pub id: u32,
    /// Its key in `permission`, or `effects`.
    pub surface: String,
    /// The pattern or effect name. A bare action has `*`.
    pub pattern: String,
    /// Its action.
    pub verdict: Verdict,
    /// The reason given with a deny.
    pub reason: Option<String>,
    /// Its layer.
    pub origin: Origin,
    /// The file that it is written in. `None` for inline config.
    pub file: Option<PathBuf>,
    /// Its line in that file, counted from 1.
    pub line: Option<u32>,
}

impl Rule {
    /// Where it is written, as `FILE:LINE` or `inline config`.
    pub(crate) fn location(&self) -> String {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => format!("{}:{line}", printable(file)),
            _ => "inline config".to_owned(),
        }
    }

    /// Text that all it matches starts with. A final ` *` is optional, and the home folder's
    /// spellings expand.
    fn literal_start(&self) -> &str {
        if self.pattern.starts_with(['~', '$']) {
            return "";
        }
        self.pattern.split(['*', '?']).next().unwrap_or_default().trim_end_matches(' ')
    }
}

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

    /// Merges `layers`, earliest first. A repository's layers have their components pinned to
    /// `pins`; with none they are untrusted, and lose their components, judge, jobs and parent.
    pub(super) fn merge(
        layers: &[&Layer],
        pins: Option<&Pins>,
        scope: &Scope,
        user_home: Option<&Path>,
    ) -> Result<Self, ConfigError> {
        let documents = || layers.iter().map(|layer| &layer.document);
        let with_rules = || layers.iter().filter(|layer| layer.review.is_none());
        let only_pi = with_rules().next().is_some()
            && with_rules().all(|layer| layer.source.format != Format::Toolgate);
        let default = if only_pi { Preset::None } else { Preset::Balanced };
        let preset = documents().rev().find_map(|document| document.preset).unwrap_or(default);

        let trusted: Vec<&Layer> = layers
            .iter()
            .copied()
            .filter(|l| pins.is_some() || !l.source.in_repository())
            .collect();
        let locate = |layer: &Layer, entry: &ComponentEntry| {
            let path = layer.component_path(entry, scope, user_home)?;
            let pin = pins.and_then(|pins| pins.get(&path));
            let sha256 = entry.sha256.as_ref().or(pin).cloned();
            Ok::<_, ConfigError>(ComponentEntry { path, sha256, config: entry.config.clone() })
        };
        let components = trusted
            .iter()
            .flat_map(|layer| layer.document.components.iter().map(|entry| locate(layer, entry)));
        let triage = trusted.iter().rev().find_map(|layer| Some(locate(layer, layer.triage()?)));
        let roots = layers.iter().flat_map(|layer| {
            layer.document.workspace_roots.iter().map(|root| {
                layer.absolute(&["workspaceRoots"], Path::new(&root.0), scope.root(), user_home)
            })
        });

        let mut jobs = Jobs::default();
        if let Some((layer, written)) =
            trusted.iter().rev().find_map(|it| Some((it, it.document.jobs.as_ref()?)))
        {
            jobs = written.clone();
            jobs.component = written.component.as_ref().map(|it| locate(layer, it)).transpose()?;
            if let Some(executable) = &mut jobs.executable {
                executable.path =
                    layer.file_path(&["jobs", "executable"], &executable.path, scope, user_home)?;
            }
        }

        let naming = trusted.iter().rfind(|layer| layer.document.parent.is_some());
        let parent = naming.map_or(Ok(None), |layer| Parent::of(layer, scope, user_home))?;
        let token_file = parent.as_ref().and_then(|it| it.token_file.as_ref());
        let token_rule = naming.zip(token_file).map(|(layer, file)| Rule {
            surface: "path_read".into(),
            reason: Some("it holds the token of toolgate's parent".into()),
            ..rule(layer, &["parent"], &file.to_string_lossy(), &Either::Short(Verdict::Deny))
        });

        let MergedJudge { judge, policy_source, policy_fault } = judge(&trusted)?;
        let mut config = Self {
            version: SNAPSHOT_VERSION,
            preset,
            yolo: documents().rev().find_map(|document| document.yolo_mode).unwrap_or(false),
            judge,
            policy_source,
            policy_fault,
            components: components.collect::<Result<_, _>>()?,
            triage: triage.transpose()?,
            jobs,
            parent: parent.map(Box::new),
            workspace_roots: roots.collect::<Result<_, _>>()?,
            forwarding_timeout_ms: documents().rev().find_map(|d| d.forwarding_timeout_ms),
            prompt_timeout_ms: documents().rev().find_map(|d| d.prompt_timeout_ms),
            session_grant_ms: documents().rev().find_map(|d| d.session_grant_ms),
            headless: documents().rev().find_map(|d| d.headless),
            settings: settings(&documents().collect::<Vec<_>>(), preset),
            surfaces: Vec::new(),
            surface_rules: Vec::new(),
            effect_rules: 0..0,
            rules: Vec::new(),
            digest: OnceLock::new(),
        };
        config.add_rules(layers, token_rule);
        Ok(config)
    }

    /// `last` ends its surface, so that no other rule overrides it.
    fn add_rules(&mut self, layers: &[&Layer], mut last: Option<Rule>) {
        let mut surfaces: IndexMap<&str, Either<Rule, IndexMap<&str, Rule>>> = IndexMap::new();
        let mut effects = IndexMap::new();
        for layer in layers {
            for (surface, written) in &layer.document.permission {
                let surface = surface.0.as_str();
                let key = ["permission", surface];
                let later = match written {
                    Either::Short(verdict) => {
                        Either::Short(rule(layer, &key, "*", &Either::Short(*verdict)))
                    }
                    Either::Long(map) => Either::Long(rules(layer, &key, map).collect()),
                };
                match (surfaces.get_mut(surface), later) {
                    (Some(Either::Long(earlier)), Either::Long(later)) => earlier.extend(later),
                    (_, later) => drop(surfaces.insert(surface, later)),
                }
            }
            effects.extend(rules(layer, &["effects"], &layer.document.effects));
        }
        let name = last.as_ref().map(|rule| rule.surface.clone());
        if let Some(name) = &name {
            surfaces.entry(name).or_insert(Either::Long(IndexMap::new()));
        }
        for (surface, rules) in surfaces {
            let last = last.take_if(|rule| rule.surface == surface);
            let range = match rules {
                Either::Short(rule) => self.number([rule].into_iter().chain(last)),
                Either::Long(rules) => self.number(rules.into_values().chain(last)),
            };
            self.surfaces.push(surface.to_owned());
            self.surface_rules.push(range);
        }
        self.effect_rules = self.number(effects.into_values());
    }

    /// Stores rules under the next ids.
    fn number(&mut self, rules: impl IntoIterator<Item = Rule>) -> Range<usize> {
        let start = self.rules.len();
        let rules = rules.into_iter().zip(start as u32..);
        self.rules.extend(rules.map(|(rule, id)| Rule { id, ..rule }));
        start..self.rules.len()
    }
}

fn rules<'a>(
    layer: &Layer,
    key: &[&str],
    map: &'a Map<Action>,
) -> impl Iterator<Item = (&'a str, Rule)> {
    map.iter().map(move |(pattern, action)| (&*pattern.0, rule(layer, key, &pattern.0, action)))
}

/// `key` leads to the surface.
fn rule(layer: &Layer, key: &[&str], pattern: &str, action: &Action) -> Rule {
    let (verdict, reason) = match action {
        Either::Short(verdict) => (*verdict, None),
        Either::Long(denial) => (Verdict::Deny, denial.reason.clone()),
    };
    Rule {
        id: 0,
        surface: key.last().copied().unwrap_or_default().to_owned(),
        pattern: pattern.to_owned(),
        verdict,
        reason,
        origin: layer.source.origin,
        file: layer.source.path.clone(),
        line: layer.line(&[key, &[pattern]].concat()),
    }
}

struct MergedJudge {
    judge: Judge,
    policy_source: Option<String>,
    policy_fault: Option<String>,
}

fn judge(layers: &[&Layer]) -> Result<MergedJudge, ConfigError> {
    let written =
        || layers.iter().filter_map(|layer| Some((*layer, layer.document.judge.as_ref()?)));
    // Auto-review's `includeBaselinePolicy` was chosen for its own text, so it goes with that text.
    let policy = match written().rfind(|(_, keys)| keys.additional_policy.is_some()) {
        Some((layer, _)) => Ok(auto_review::Policy { layers: vec![layer], ..Default::default() }),
        None => auto_review::policy(layers),
    };
    let policy_fault = (policy.as_ref().err())
        .map(|error| format!("{error} (without this file's policy, the judge does not enforce)"));
    let policy = policy.unwrap_or_default();
    let base = Judge {
        additional_policy: policy.text,
        include_baseline_policy: policy.include_baseline.unwrap_or(true),
        ..Judge::default()
    };
    let mut judge = written().fold(base, |judge, (_, keys)| judge.with(keys));
    if policy_fault.is_some() {
        judge.include_baseline_policy = true;
        if judge.mode == JudgeMode::Enforce {
            judge.mode = JudgeMode::Shadow;
        }
    }
    if let (Some((key, message)), Some((layer, _))) = (judge.contradiction(), written().next_back())
    {
        return Err(layer.error(&["judge", key], message));
    }
    let name =
        |layer: &&Layer| layer.source.path.as_deref().map_or("inline config".into(), printable);
    let names: Vec<_> = policy.layers.iter().map(name).collect();
    let policy_source = (!names.is_empty()).then(|| names.join(" and "));
    Ok(MergedJudge { judge, policy_source, policy_fault })
}

/// The settings that `wit/builtin.wit` names, less those that no layer sets.
fn settings(documents: &[&Document], preset: Preset) -> BTreeMap<String, String> {
    fn by_key<T: Serialize>(
        documents: &[&Document],
        map: impl Fn(&Document) -> &Map<T>,
    ) -> Option<serde_json::Value> {
        let merged: IndexMap<_, _> = documents.iter().flat_map(|document| map(document)).collect();
        (!merged.is_empty()).then(|| json!(merged))
    }

    // One object for each layer: merged, a later `true` would undo an earlier `false`.
    let delegate: Vec<_> = documents.iter().filter_map(|d| d.delegate.as_ref()).collect();
    let read_paths = documents.iter().rev().find_map(|d| d.pi_infrastructure_read_paths.as_ref());
    [
        ("preset", Some(json!(preset))),
        ("delegate", (!delegate.is_empty()).then(|| json!(delegate))),
        ("shellTools", by_key(documents, |d| &d.shell_tools)),
        ("commandEffects", by_key(documents, |d| &d.command_effects)),
        ("commands", by_key(documents, |d| &d.commands)),
        ("piInfrastructureReadPaths", read_paths.map(|paths| json!(paths))),
    ]
    .into_iter()
    .filter_map(|(name, value)| Some((name.to_owned(), value?.to_string())))
    .collect()
}

fn known_version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        SNAPSHOT_VERSION => Ok(SNAPSHOT_VERSION),
        other => Err(serde::de::Error::custom(format_args!(
            "this config snapshot has version {other}; upgrade toolgate to read it"
        ))),
    }
}
