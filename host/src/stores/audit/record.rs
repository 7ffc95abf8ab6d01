//! The stored form of a decision.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::decision::{Handling, Hold, Operation};
use crate::base::limits::clip;
use crate::base::mask::Masker;
use crate::base::reply::Reply;
use crate::base::request::Site;
use crate::base::verdict::{Origin, Verdict};
use crate::stores::config::Config;

/// Bytes in one line of the log.
const CAP: usize = 256 << 10;
const USUAL_SIZE: usize = 4 << 10;
/// Ever tighter limits on the length of strings and of lists. The last always fits the cap, and
/// keeps digests and pairs whole.
const CUTS: [(usize, usize); 4] = [(32 << 10, 1024), (2 << 10, 128), (512, 16), (128, 3)];

/// One decision, with all that the host told its guests.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    /// The version of this format.
    pub version: u32,
    /// A UUID that sorts by time.
    pub id: String,
    /// When the answer was given.
    pub time: Timestamp,
    /// The answer.
    pub decision: Verdict,
    /// Who gave it.
    pub origin: Origin,
    /// Why.
    pub reason: String,
    /// Whether the answer was an ask that a judge may settle.
    pub delegable: bool,
    /// What the agent was told of an ask.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub handling: Option<Handling>,
    /// The effects of all operations.
    pub effects: Vec<String>,
    /// The request's `id`.
    pub request_id: Value,
    /// The request's `client`.
    pub client: Option<String>,
    /// The request's `agent`.
    pub agent: Option<String>,
    /// The request's `session`.
    pub session: Option<String>,
    /// The tool's name.
    pub tool: String,
    /// The tool's input.
    pub input: Value,
    /// Where the call was to run. There is none if the gate failed before it knew.
    pub site: Option<Site>,
    /// The intent, with the rulesets' answers.
    pub operations: Vec<Operation>,
    /// The digest of the trusted config, then that of the config with untrusted layers, if any.
    pub configs: Vec<String>,
    /// The digest of the config that the others could only tighten, if there was one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ceiling: Option<String>,
    /// The SHA-256 of each component that ran, in order.
    pub components: Vec<String>,
    /// What guests asked about the disk, and were told.
    pub facts: Vec<Fact>,
    /// The judge's part, if it was consulted.
    pub judge: Option<Judgement>,
    /// The other gate's part, if one had a say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub referral: Option<Referral>,
    /// Whether the fault that denied the call was an authorizer's or a parent's, after the rules.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub authorizer_failed: bool,
    /// What guests logged.
    pub logs: Vec<String>,
    /// What the user was warned of.
    pub warnings: Vec<String>,
    /// Whether a credential was masked, so that this is not quite what the rulesets saw.
    pub masked: bool,
    /// Whether strings or lists were cut to fit the cap.
    pub truncated: bool,
}

/// One question about the disk, and its answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub(crate) struct Fact {
    /// The function's name in the interface `facts`.
    pub question: String,
    /// Its arguments, as a list.
    pub arguments: Value,
    /// Its result.
    pub answer: Value,
}

/// What this gate's rules said, and then another gate: a hook's service, or a service's sender.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Referral {
    /// The answer of this gate's rules alone.
    pub rules_decision: Verdict,
    /// Who might settle their ask.
    pub rules_hold: Option<Hold>,
    /// Where their answer came from.
    pub rules_origin: Origin,
    /// The other gate's answer, if it gave one.
    pub decision: Option<Verdict>,
    /// Who gave it there.
    pub origin: Option<Origin>,
    /// The id of its record.
    pub record: Option<String>,
}

/// What triage was told, and what it said.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Judgement {
    /// False in shadow.
    pub enforced: bool,
    /// The judge's identity. Empty if its component did not load.
    pub identity: String,
    /// How long the hearing took.
    pub millis: u64,
    /// Its opinion, where `ask` defers. There is none after a fault.
    pub verdict: Option<Verdict>,
    /// Its reason, or the fault.
    pub reason: String,
    /// The model version that served the last reply.
    pub model: Option<String>,
    /// Details such as `confidence`.
    pub notes: Vec<(String, String)>,
    /// The user's turns.
    pub user_messages: Vec<String>,
    /// Each call of the model, in order.
    pub exchanges: Vec<Exchange>,
}

impl Judgement {
    pub(crate) fn fault(reason: String) -> Self {
        Self {
            enforced: false,
            identity: String::new(),
            millis: 0,
            verdict: None,
            reason,
            model: None,
            notes: Vec::new(),
            user_messages: Vec::new(),
            exchanges: Vec::new(),
        }
    }
}

/// The result of one call of the model.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Exchange {
    /// It answered.
    Reply(Reply),
    /// It did not, for this reason.
    Error(String),
}

/// A record that is fit to store: masked, and within the cap.
pub struct Sealed {
    record: Record,
    json: String,
    configs: Vec<Arc<Config>>,
}

impl Sealed {
    /// The record.
    pub(crate) fn record(&self) -> &Record {
        &self.record
    }

    /// The record as one line of JSON.
    pub fn json(&self) -> &str {
        &self.json
    }

    pub(crate) fn into_parts(self) -> (Record, String) {
        (self.record, self.json)
    }

    /// The configs that the record names by digest.
    pub fn configs(&self) -> &[Arc<Config>] {
        &self.configs
    }
}

impl Record {
    /// The version of the format that this release writes.
    pub(crate) const VERSION: u32 = 1;

    pub(crate) fn seal(mut self, configs: Vec<Arc<Config>>) -> serde_json::Result<Sealed> {
        // Masking goes first, since a cut could leave a credential without its context.
        self.mask();
        let mut json = Vec::with_capacity(USUAL_SIZE);
        serde_json::to_writer(&mut json, &self)?;
        for (text, items) in CUTS {
            if json.len() <= CAP {
                break;
            }
            self = self.cut(text, items)?;
            json = serde_json::to_vec(&self)?;
        }
        let json = String::from_utf8(json).map_err(serde::ser::Error::custom)?;
        Ok(Sealed { record: self, json, configs })
    }

    /// Only free text is masked, so that no chosen "secret" can blank out a verdict or an origin.
    fn mask(&mut self) {
        let mut masker = Masker::default();
        masker.json(&mut self.input);
        for operation in &mut self.operations {
            masker.intent(&mut operation.intent);
            masker.text(&mut operation.ruling.reason);
        }
        for fact in &mut self.facts {
            masker.json(&mut fact.arguments);
            masker.json(&mut fact.answer);
        }
        if let Some(judge) = &mut self.judge {
            masker.texts(&mut judge.user_messages);
            masker.text(&mut judge.reason);
            masker.texts(judge.notes.iter_mut().map(|(_, value)| value));
            masker.texts(judge.exchanges.iter_mut().map(|exchange| match exchange {
                Exchange::Reply(Reply { text, .. }) | Exchange::Error(text) => text,
            }));
        }
        masker.text(&mut self.reason);
        masker.texts(self.logs.iter_mut().chain(&mut self.warnings));
        self.masked |= masker.changed();
    }

    fn cut(mut self, text: usize, items: usize) -> serde_json::Result<Self> {
        self.truncated = true;
        self.operations.truncate(items);
        self.facts.truncate(items);
        let mut value = serde_json::to_value(self)?;
        cut(&mut value, text, items);
        // These two can also be large by their keys or their depth.
        for name in ["input", "request_id"] {
            let json = value[name].to_string();
            if json.len() > 4 * text {
                value[name] = clip(json, text).into();
            }
        }
        serde_json::from_value(value)
    }
}

fn cut(value: &mut Value, text: usize, items: usize) {
    match value {
        Value::String(string) => *string = clip(std::mem::take(string), text),
        Value::Array(list) => {
            list.truncate(items);
            list.iter_mut().for_each(|item| cut(item, text, items));
        }
        Value::Object(fields) => fields.values_mut().for_each(|field| cut(field, text, items)),
        _ => {}
    }
}
