//! A judge's declared trials, whose results cannot be picked over afterwards.
//!
//! A [`Store`] keeps one journal for each judge's identity. A cohort in it takes its rows from a
//! corpus or from shadow, and is read as a [`Report`]. `docs/cohorts.md` is the manual.

mod bound;
mod history;
mod journal;
mod keeper;
mod report;
mod row;
mod store;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

pub(crate) use self::history::{Event, Plan, Planned, Source, Thresholds};
pub(crate) use self::keeper::{Archive, Keeper};
pub(crate) use self::report::{Finding, Latency, Report, Status, Tally};
pub(crate) use self::row::{Answer, Call, Hearing};
pub(crate) use self::store::{Store, Unlabelled, declaration};

/// A judge that a cohort can qualify.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Candidate {
    /// The SHA-256 of `parts`, in hex.
    pub identity: String,
    /// The settings, the components and the host's own share in a verdict.
    pub parts: Value,
}

pub(crate) fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}
