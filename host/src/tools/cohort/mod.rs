//! Qualifying a judge: declared trials, whose results cannot be picked over afterwards.
//!
//! A [`Store`] keeps one journal for each judge's identity. A cohort in it takes its rows from a
//! corpus or from shadow, and is read as a [`Report`]. `docs/cohorts.md` is the manual.

mod bound;
mod corpus;
mod history;
mod journal;
mod keeper;
mod replay;
mod report;
mod row;
mod store;
#[cfg(test)]
mod tests;
mod workspace;

pub use self::corpus::Corpus;
pub use self::history::{Source, Thresholds};
pub(crate) use self::keeper::Archive;
pub use self::replay::{Bench, Replay};
pub use self::report::{Finding, Latency, Matrix, Report, Status, Tally, Tokens};
pub use self::row::{Answer, Call, Hearing};
pub use self::store::{Store, Unlabelled};

fn sha256(text: &str) -> String {
    use sha2::Digest;
    hex::encode(sha2::Sha256::digest(text))
}
