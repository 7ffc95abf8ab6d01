//! The part of a decision that can be made again: all but what a person or a parent said.

use std::fmt;

use serde::Serialize;

use crate::base::decision::{Decision, Hold, Operation};
use crate::base::verdict::{Origin, Verdict};
use crate::stores::audit::Record;

/// The rules' answer to a call. Ordered from the loosest to the strictest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Standing {
    /// Allow, ask or deny.
    #[serde(rename = "decision")]
    pub verdict: Verdict,
    /// Who may settle it. Only an ask has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<Hold>,
}

impl Standing {
    /// Of a decision that nothing after the rules had a say in.
    pub(crate) fn of(decision: &Decision) -> Self {
        let hold = decision.asked().filter_map(|operation| operation.ruling.hold).max();
        Self { verdict: decision.verdict, hold: hold.filter(|_| decision.verdict == Verdict::Ask) }
    }
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self.hold {
            None => self.verdict.as_str(),
            Some(Hold::Judge) => "ask (judge)",
            Some(Hold::Person) => "ask (person)",
            Some(Hold::Floor) => "ask (floor)",
            Some(Hold::Exact) => "ask (person, even in yoloMode)",
        })
    }
}

/// What the rules and the judge said to a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub(crate) struct Answer {
    /// The rules' answer.
    #[serde(flatten)]
    pub rules: Standing,
    /// Where their allow or deny came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// The verdict of an enforcing judge, where `ask` defers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub judge: Option<Verdict>,
}

impl Answer {
    pub(crate) fn recorded(record: &Record) -> Self {
        Self::of(record, &record.operations)
    }

    pub(super) fn of(record: &Record, operations: &[Operation]) -> Self {
        let (verdict, hold, origin) = match &record.referral {
            Some(it) => (it.rules_decision, it.rules_hold, it.rules_origin),
            None => (
                if was_settled(record) { Verdict::Ask } else { record.decision },
                operations.iter().filter_map(|operation| operation.ruling.hold).max(),
                record.origin,
            ),
        };
        if verdict != Verdict::Ask {
            return Self {
                rules: Standing { verdict, hold: None },
                origin: Some(origin),
                judge: None,
            };
        }
        let judge = match record.origin {
            Origin::AuthorizerModel => Some(record.decision),
            _ => record.judge.as_ref().filter(|judge| judge.enforced).and_then(|it| it.verdict),
        };
        Self { rules: Standing { verdict: Verdict::Ask, hold }, origin: None, judge }
    }

    pub(crate) fn is_fault(self) -> bool {
        self.origin == Some(Origin::Fault)
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.rules)?;
        if let Some(origin) = self.origin {
            write!(f, " [{origin}]")?;
        }
        match self.judge {
            Some(Verdict::Ask) => f.write_str(", and the judge defers"),
            Some(verdict) => write!(f, ", and the judge says {verdict}"),
            None => Ok(()),
        }
    }
}

/// Whether the rules asked, and something after them gave the answer.
pub(super) fn was_settled(record: &Record) -> bool {
    match record.origin {
        Origin::Session
        | Origin::AuthorizerModel
        | Origin::AuthorizerUser
        | Origin::AuthorizerParent
        | Origin::AuthorizerDenying => true,
        Origin::Fault => record.authorizer_failed,
        Origin::Global
        | Origin::Project
        | Origin::Agent
        | Origin::ProjectAgent
        | Origin::Builtin
        | Origin::Baseline
        | Origin::Yolo
        | Origin::Component => false,
    }
}
