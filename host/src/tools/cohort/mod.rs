//! Qualifying a judge on a corpus of labelled calls. `docs/cohorts.md` is the manual.

mod corpus;
mod replay;

pub(crate) use self::corpus::Corpus;
pub(crate) use self::replay::{Bench, Replay};
