//! What a decision cost the person.

use super::Record;
use crate::base::decision::Handling;
use crate::base::verdict::{Origin, Verdict};

/// What became of a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    /// Allowed with no prompt: by a rule, a grant, yolo or the judge.
    Allowed,
    /// A person said yes.
    Approved,
    /// A person said no, or did not answer in time.
    Refused,
    /// Denied, since nobody was there to ask.
    Unattended,
    /// The ask went to the agent's prompt or to the caller, and its answer is not known.
    PassedOn,
    /// toolgate gave no opinion, so the agent's own rules decided.
    LeftToAgent,
    /// Denied with no prompt: by a rule, the judge or a fault.
    Denied,
}

impl Fate {
    pub(crate) fn of(record: &Record) -> Self {
        // A service's rules and its judge are nobody.
        let settled = record.referral.as_ref().filter(|it| it.decision == Some(record.decision));
        let by_person = match record.origin {
            Origin::AuthorizerParent => settled.is_none_or(|it| it.origin == Some(record.origin)),
            origin => origin == Origin::AuthorizerUser,
        };
        match record.decision {
            Verdict::Allow if by_person => Self::Approved,
            Verdict::Allow => Self::Allowed,
            Verdict::Ask if record.handling == Some(Handling::Abstain) => Self::LeftToAgent,
            Verdict::Ask => Self::PassedOn,
            Verdict::Deny if by_person => Self::Refused,
            Verdict::Deny if record.origin == Origin::AuthorizerDenying => Self::Unattended,
            Verdict::Deny => Self::Denied,
        }
    }

    /// Whether the rules asked, and neither a grant nor the judge answered.
    pub(crate) fn was_asked(self) -> bool {
        !matches!(self, Self::Allowed | Self::Denied)
    }
}
