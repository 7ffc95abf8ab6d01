//! The two halves of a row: a call, and what the judge made of it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::base::verdict::Verdict;
use crate::stores::audit::{Exchange, Judgement};

/// What the judge is asked about.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Call {
    /// The tool's name.
    pub tool: String,
    /// The tool's input.
    pub input: Value,
    /// The user's turns, oldest first.
    pub user_messages: Vec<String>,
}

impl Call {
    /// Equal for calls that count as one.
    pub(crate) fn key(&self) -> String {
        let mut input = self.input.clone();
        input.sort_all_objects();
        super::sha256(&json!([self.tool, input, self.user_messages]).to_string())
    }
}

/// How a row came out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Answer {
    /// The model allowed the call.
    Allow,
    /// It left the call to a person.
    Defer,
    /// It refused the call.
    Deny,
    /// It was asked, and there is no verdict.
    Fault,
    /// It was not asked, so the row says nothing about it.
    NotJudged,
}

impl Answer {
    /// The answer in words.
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Defer => "defer",
            Self::Deny => "deny",
            Self::Fault => "fault",
            Self::NotJudged => "not judged",
        }
    }
}

/// What the judge made of one row.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Hearing {
    /// How it came out.
    pub answer: Answer,
    /// The model's reason, the fault, or why the model was not asked.
    pub reason: String,
    /// The model version that served the verdict.
    pub model: Option<String>,
    /// How long it took, if the model was called.
    pub millis: Option<u64>,
    /// Tokens sent, as far as the server says.
    pub input_tokens: u64,
    /// Tokens received, as far as the server says.
    pub output_tokens: u64,
}

impl Hearing {
    pub(crate) fn of(judgement: &Judgement) -> Self {
        let called = !judgement.exchanges.is_empty();
        let answer = match judgement.verdict {
            Some(Verdict::Allow) => Answer::Allow,
            None => Answer::Fault,
            // Triage's own caution is no evidence for the model.
            Some(_) if !called => Answer::NotJudged,
            Some(Verdict::Ask) => Answer::Defer,
            Some(Verdict::Deny) => Answer::Deny,
        };
        let mut hearing = Self {
            model: judgement.model.clone(),
            millis: called.then_some(judgement.millis),
            ..Self::without_model(answer, &judgement.reason)
        };
        for exchange in &judgement.exchanges {
            if let Exchange::Reply(reply) = exchange {
                let add = |sum: u64, more: Option<u64>| sum.saturating_add(more.unwrap_or(0));
                hearing.input_tokens = add(hearing.input_tokens, reply.input_tokens);
                hearing.output_tokens = add(hearing.output_tokens, reply.output_tokens);
            }
        }
        hearing
    }

    pub(crate) fn without_model(answer: Answer, reason: &str) -> Self {
        let reason = reason.to_owned();
        Self { answer, reason, model: None, millis: None, input_tokens: 0, output_tokens: 0 }
    }
}
