//! The gate's answer, and its explanation.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::verdict::{Origin, Verdict};

/// The answer to a [`Request`](crate::Request).
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Decision {
    /// The request's `id`.
    pub id: Value,
    /// Allow, ask or deny.
    #[serde(rename = "decision")]
    pub verdict: Verdict,
    /// Who gave the answer.
    pub origin: Origin,
    /// Why. It may quote the agent or a model, so treat it as untrusted text.
    pub reason: String,
    /// Whether this is an ask that a judge may settle.
    pub delegable: bool,
    /// Whether a preset that decided is `strict` or `none`, whose asks are not to be waved through.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub strict: bool,
    /// What a hook tells its agent of an ask.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handling: Option<Handling>,
    /// The effect classes and specific names of all operations, in order of appearance.
    pub effects: Vec<String>,
    /// What the call does, and what the rulesets said to each part.
    pub operations: Vec<Operation>,
    /// The id of the audit record, if one was written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record: Option<String>,
    /// What the user should hear of, though it did not deny the call.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl Decision {
    /// The operations that the rulesets asked about.
    pub fn asked(&self) -> impl Iterator<Item = &Operation> {
        self.operations.iter().filter(|it| it.ruling.verdict == Verdict::Ask)
    }
}

/// How an ask is left to the agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Handling {
    /// It is told to prompt the person.
    Prompt,
    /// It is told nothing, so its own rules and prompt decide.
    Abstain,
}

/// One thing that a call does, with the rulesets' answer to it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Operation {
    /// What it does.
    pub intent: Intent,
    /// The answer that won.
    pub ruling: Ruling,
}

/// What the built-in ruleset found a simple command, or a whole call of another tool, to do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Intent {
    /// The source text.
    pub text: String,
    /// The program and its arguments, with `None` for a word that cannot be resolved.
    pub words: Vec<Option<String>>,
    /// The folder that it runs in, if known.
    pub cwd: Option<String>,
    /// Effect classes and specific names.
    pub effects: Vec<String>,
    /// Pairs of access (`read`, `write`, `delete`) and path.
    pub paths: Vec<(String, String)>,
}

impl Intent {
    /// The effect classes, without the specific names.
    pub fn classes(&self) -> impl Iterator<Item = &str> {
        let effects = self.effects.iter().map(String::as_str);
        effects.filter(|name| !name.contains('.') || name.starts_with("external."))
    }
}

/// A ruleset's answer to one operation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Ruling {
    /// Allow, ask or deny.
    pub verdict: Verdict,
    /// Who may settle it. Only an ask has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hold: Option<Hold>,
    /// The layer or component that it came from.
    pub origin: Origin,
    /// The rule behind it.
    pub source: Source,
    /// Why.
    pub reason: String,
}

/// Who may settle an ask. Ordered: each allows less than the one before.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Hold {
    /// The judge, a grant, yolo or a person.
    Judge,
    /// A grant, yolo or a person.
    Person,
    /// Yolo or a person, and no pattern covers it.
    Floor,
    /// A person alone.
    Exact,
}

/// Where a ruling is written.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Source {
    /// An entry of `permission` or `effects`.
    Rule {
        /// The key that holds it.
        surface: String,
        /// Its pattern or effect name.
        pattern: String,
        /// Its file and line.
        location: String,
    },
    /// The preset, or the default ask.
    Preset,
    /// The floor.
    Floor,
    /// MCP's discovery calls.
    Baseline,
    /// The policy of the service that the config's `parent` names.
    Parent,
    /// A custom ruleset.
    Component {
        /// Its file.
        path: String,
    },
}
