//! The answer to a whole call. Its fields are private, so the constructors here are all the ways
//! to an allow: the rules, yolo, a grant, a model, a parent service and the inner authorizer.

use std::fmt::Display;

use indexmap::IndexSet;
use serde_json::Value;

use super::authorizer::{Consent, Role};
use crate::base::decision::{Decision, Hold, Operation, Ruling};
use crate::base::verdict::{Origin, Verdict};
use crate::sandbox::Opinion;
use crate::stores::grants::Cover;

pub(super) struct Outcome {
    verdict: Verdict,
    hold: Option<Hold>,
    origin: Origin,
    reason: String,
}

/// Proof that the rulesets left a call open. Live authority needs one, so it cannot touch a deny.
#[derive(Clone, Copy)]
pub(super) struct Open(Hold);

/// Proof that the rulesets left a call to the judge.
#[derive(Clone, Copy)]
pub(super) struct Delegable(());

impl Open {
    pub(super) fn delegable(self) -> Option<Delegable> {
        (self.0 == Hold::Judge).then_some(Delegable(()))
    }
}

impl Outcome {
    pub(super) fn fault(cause: impl Display) -> Self {
        Self::refusal(Origin::Fault, cause.to_string())
    }

    pub(super) fn refusal(origin: Origin, reason: String) -> Self {
        Self::settled(Verdict::Deny, origin, reason)
    }

    pub(super) fn by_rules(ruling: &Ruling, yolo: bool) -> Self {
        let Ruling { verdict, hold, origin, ref reason, .. } = *ruling;
        match hold {
            Some(Hold::Judge | Hold::Person | Hold::Floor) if yolo => {
                Self::settled(Verdict::Allow, Origin::Yolo, format!("yoloMode lifts: {reason}"))
            }
            _ => Self { verdict, hold, origin, reason: reason.clone() },
        }
    }

    pub(super) fn by_grant(_: Open, cover: &Cover) -> Self {
        Self::settled(Verdict::Allow, Origin::Session, cover.to_string())
    }

    /// `None` where the judge defers, or allows with no model behind it.
    pub(super) fn by_model(_: Delegable, opinion: &Opinion) -> Option<Self> {
        let reason = match opinion.verdict {
            Verdict::Allow if opinion.model.is_some() => opinion.reason.clone(),
            Verdict::Allow | Verdict::Ask => return None,
            Verdict::Deny => format!(
                "{}. Do not work around this; if it is needed, ask the user",
                opinion.reason.trim_end_matches('.')
            ),
        };
        Some(Self::settled(opinion.verdict, Origin::AuthorizerModel, reason))
    }

    pub(super) fn by_authorizer(_: Open, role: Role, consent: Consent) -> Self {
        let origin = match role {
            Role::User => Origin::AuthorizerUser,
            Role::Parent => Origin::AuthorizerParent,
            Role::Denying => Origin::AuthorizerDenying,
        };
        match consent {
            Consent::Given(reason) if role != Role::Denying => {
                Self::settled(Verdict::Allow, origin, reason)
            }
            Consent::Given(reason) | Consent::Refused(reason) => {
                Self::settled(Verdict::Deny, origin, reason)
            }
        }
    }

    /// Another gate's word, which lifts no deny.
    pub(super) fn by_referee(self, consent: Consent) -> Self {
        let (verdict, reason) = match consent {
            _ if self.verdict == Verdict::Deny => return self,
            Consent::Given(reason) => (Verdict::Allow, reason),
            Consent::Refused(reason) => (Verdict::Deny, reason),
        };
        Self::settled(verdict, Origin::AuthorizerParent, reason)
    }

    pub(super) fn at_least_ask(self, hold: Hold, origin: Origin, reason: String) -> Self {
        let ask = Self { verdict: Verdict::Ask, hold: Some(hold), origin, reason };
        if ask.is_stricter_than(&self) { ask } else { self }
    }

    fn settled(verdict: Verdict, origin: Origin, reason: String) -> Self {
        Self { verdict, hold: None, origin, reason }
    }

    pub(super) fn verdict(&self) -> Verdict {
        self.verdict
    }

    pub(super) fn open(&self) -> Option<Open> {
        self.hold.map(Open)
    }

    pub(super) fn is_stricter_than(&self, other: &Self) -> bool {
        (self.verdict, self.hold) > (other.verdict, other.hold)
    }

    pub(super) fn sum_up(
        &self,
        id: &Value,
        operations: &[Operation],
        warnings: &[String],
    ) -> Decision {
        let effects: IndexSet<_> = operations.iter().flat_map(|op| &op.intent.effects).collect();
        Decision {
            id: id.clone(),
            verdict: self.verdict,
            origin: self.origin,
            reason: self.reason.clone(),
            delegable: self.hold == Some(Hold::Judge),
            handling: None,
            strict: false,
            effects: effects.into_iter().cloned().collect(),
            operations: Vec::new(),
            record: None,
            warnings: warnings.to_vec(),
        }
    }
}

impl Decision {
    /// The deny for a failure outside the gate, such as a request that cannot be read.
    pub fn fault(id: &Value, cause: impl Display) -> Self {
        Outcome::fault(cause).sum_up(id, &[], &[])
    }
}
