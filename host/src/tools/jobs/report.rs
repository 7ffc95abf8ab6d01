//! What a request gets back. It is bounded and masked, since it goes into a model's context.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Action;
use super::doctor::Checkup;
use super::store::{Job, State, answer_file, read_json};
use crate::base::limits::clip;
use crate::base::mask::Masker;

const ANSWER_BYTES: usize = 4_000;
const DIFF_BYTES: usize = 12_000;
/// Read beyond a preview, so that a credential at its end is seen whole.
const OVERLAP: usize = 8 << 10;

#[derive(Debug, Serialize)]
pub(crate) struct Refusal {
    /// The matrix's row, or `fault`.
    pub(crate) disposition: String,
    pub(crate) reason: String,
    /// The id for `toolgate approve`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) approval: Option<String>,
}

impl Refusal {
    pub(crate) fn new(disposition: &str, mut reason: String) -> Self {
        Masker::default().text(&mut reason);
        Self { disposition: disposition.to_owned(), reason, approval: None }
    }
}

#[derive(Serialize)]
pub(crate) struct Report {
    pub(crate) action: Action,
    pub(crate) disposition: String,
    #[serde(flatten)]
    pub(crate) body: Body,
}

#[derive(Default, Serialize)]
pub(crate) struct Body {
    #[serde(flatten)]
    pub(crate) job: Option<Summary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) answer: Option<Answer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) changes: Option<Changes>,
    /// The id of the job that `cleanup` removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) removed: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) jobs: Option<Vec<Summary>>,
    #[serde(flatten)]
    pub(crate) checkup: Option<Checkup>,
}

#[derive(Serialize)]
pub(crate) struct Summary {
    pub(crate) job: String,
    pub(crate) state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
    pub(crate) profile: String,
    pub(crate) created: Timestamp,
    pub(crate) repository: PathBuf,
    /// How many have been asked for.
    pub(crate) turns: usize,
    /// Whether one of them is yet to end.
    pub(crate) busy: bool,
    pub(crate) artifacts: PathBuf,
}

impl Summary {
    pub(super) fn of(job: &Job) -> Self {
        let (turns, status) = (job.turns(), job.status());
        Self {
            job: job.id.clone(),
            busy: status.state.is_alive()
                && (status.state != State::Idle || status.turns.len() < turns),
            state: status.state,
            reason: status.reason,
            profile: job.spec.profile_name.clone(),
            created: job.spec.created,
            repository: job.spec.repository.root.clone(),
            turns,
            artifacts: job.path.clone(),
        }
    }
}

/// The start of an artifact. It is an agent's text, and no instruction.
#[derive(Serialize)]
pub(crate) struct Preview {
    pub(crate) preview: String,
    pub(crate) truncated: bool,
    pub(crate) bytes: u64,
    pub(crate) path: PathBuf,
}

impl Preview {
    fn of(job: &Job, name: &str, limit: usize) -> Result<Self> {
        let (mut text, bytes) = job.head(name, (limit + OVERLAP) as u64)?;
        Masker::default().text(&mut text);
        let truncated = text.len() > limit || bytes > (limit + OVERLAP) as u64;
        Ok(Self { preview: clip(text, limit), truncated, bytes, path: job.path.join(name) })
    }
}

#[derive(Serialize)]
pub(crate) struct Answer {
    pub(crate) turn: usize,
    /// `queued`, `working`, `interrupted`, or ACP's stop reason, such as `end_turn`.
    pub(crate) outcome: String,
    /// Why the gate refused calls in this turn.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) refused: Vec<String>,
    #[serde(flatten)]
    pub(crate) text: Option<Preview>,
}

impl Answer {
    /// Of the last turn by default.
    pub(super) fn of(job: &Job, turn: Option<usize>) -> Result<Self> {
        let (turns, status) = (job.turns(), job.status());
        let number = turn.unwrap_or(turns);
        ensure!((1..=turns).contains(&number), "the job has no turn {number}; its last is {turns}");
        let turn = status.turns.get(number - 1);
        let unfinished = match turn {
            _ if !status.state.is_alive() => "interrupted",
            Some(_) => "working",
            None => "queued",
        };
        Ok(Self {
            turn: number,
            outcome: turn.and_then(|it| it.stopped.clone()).unwrap_or_else(|| unfinished.into()),
            refused: turn.map(|it| it.refused.clone()).unwrap_or_default(),
            text: turn.map(|_| Preview::of(job, &answer_file(number), ANSWER_BYTES)).transpose()?,
        })
    }
}

/// `changes.json`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Changed {
    pub(crate) count: usize,
    /// The first few, each as git's status letter and its path.
    pub(crate) files: Vec<String>,
}

#[derive(Serialize)]
pub(crate) struct Changes {
    #[serde(flatten)]
    pub(crate) changed: Changed,
    /// For `git apply`.
    #[serde(flatten)]
    pub(crate) diff: Preview,
}

impl Changes {
    pub(super) fn of(job: &Job) -> Result<Self> {
        let diff = Preview::of(job, "changes.diff", DIFF_BYTES)?;
        Ok(Self { changed: read_json(&job.dir, "changes.json")?, diff })
    }
}
