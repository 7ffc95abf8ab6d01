//! Asks that wait for `toolgate approve`, and the approvals that it gives.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Cover;
use super::stored::{Stored, digest};
use crate::base::decision::Operation;
use crate::base::places::Places;
use crate::base::request::{Request, Site};
use crate::base::verdict::Verdict;

const ID_LENGTH: usize = 12;
/// An ask holds the call unmasked, so it is not kept for long.
const ASK_LIFE: Duration = Duration::from_secs(24 * 3600);

/// All that an approval is bound to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Exact {
    pub(crate) tool: String,
    pub(crate) input: Value,
    /// With links resolved.
    pub(crate) cwd: String,
}

impl Exact {
    pub(crate) fn of(request: &Request, site: &Site) -> Self {
        Self { tool: request.tool.clone(), input: request.input.clone(), cwd: site.cwd.clone() }
    }

    /// What the person types. It only finds the ask: the approval is bound to the whole digest of
    /// the call that they were shown.
    pub(crate) fn id(&self) -> String {
        let mut id = digest(&self.key());
        id.truncate(ID_LENGTH);
        id
    }

    /// Tells the agent how the person can let the call through.
    pub(crate) fn hint(&self, places: &Places) -> String {
        let is_usual =
            places.user_home.as_ref().is_some_and(|home| Places::usual_state(home) == places.state);
        let state = places.state.to_string_lossy();
        let elsewhere = shlex::try_quote(&state).ok().filter(|_| !is_usual);
        format!(
            "Do not work around this. If it is needed, ask the user to run `toolgate approve {}` in \
         their own terminal{}, then repeat exactly this call",
            self.id(),
            elsewhere.map(|state| format!(" (with `--state {state}`)")).unwrap_or_default(),
        )
    }

    fn key(&self) -> Value {
        let mut key = json!([self.tool, self.input, self.cwd]);
        key.sort_all_objects();
        key
    }
}

/// A call that needs a person, with what they need in order to judge it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Ask {
    pub(crate) call: Exact,
    pub(crate) time: Timestamp,
    pub(crate) client: Option<String>,
    pub(crate) agent: Option<String>,
    pub(crate) session: Option<String>,
    pub(crate) site: Site,
    pub(crate) reason: String,
    pub(crate) operations: Vec<Operation>,
}

impl Ask {
    pub(crate) fn asked(&self) -> impl Iterator<Item = &Operation> {
        self.operations.iter().filter(|op| op.ruling.verdict == Verdict::Ask)
    }
}

#[derive(Serialize, Deserialize)]
struct Approval {
    until: Timestamp,
    /// What the call was found to do, if the person was shown that.
    stakes: Option<String>,
}

/// The same words can come to do more, as when a wildcard matches a new file.
fn stakes(operations: &[Operation]) -> String {
    let asked = operations.iter().filter(|op| op.ruling.verdict == Verdict::Ask);
    digest(&asked.map(|op| json!([op.intent.effects, op.intent.paths])).collect())
}

/// One user's waiting asks and unspent approvals.
#[derive(Clone)]
pub(crate) struct Approvals {
    asks: PathBuf,
    given: PathBuf,
}

impl Approvals {
    pub(crate) fn new(places: &Places) -> Self {
        Self { asks: places.state.join("asks"), given: places.state.join("approvals") }
    }

    /// Keeps an ask under its call's id.
    pub(crate) fn keep(&self, ask: &Ask) -> Result<()> {
        let file = Stored(self.asks.join(ask.call.id()));
        file.sweep_beside(ASK_LIFE);
        file.write(ask.clone())
    }

    pub(crate) fn find(&self, id: &str) -> Result<Ask> {
        let is_id = id.len() == ID_LENGTH && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        anyhow::ensure!(
            is_id,
            "{id:?} is not an id, which has {ID_LENGTH} hex digits; `toolgate approve` lists them, and they differ from the log's"
        );
        let ask: Option<Ask> = Stored(self.asks.join(id.to_lowercase())).read()?;
        ask.filter(|ask| ask.time + ASK_LIFE > Timestamp::now()).with_context(|| {
            format!(
                "no ask {id} is waiting in {}: it was approved already, is over a day old, or \
                 belongs to another --home. Have the agent try the call again",
                self.asks.display()
            )
        })
    }

    /// The waiting asks, oldest first.
    pub(crate) fn waiting(&self) -> Vec<Ask> {
        let files = fs::read_dir(&self.asks).into_iter().flatten().flatten();
        let mut asks: Vec<_> =
            files.filter_map(|file| self.find(file.file_name().to_str()?).ok()).collect();
        asks.sort_by_key(|ask| ask.time);
        asks
    }

    /// Lets the call through once, if it comes within `time` and would still do the same.
    pub(crate) fn approve(&self, ask: &Ask, time: Duration) -> Result<()> {
        self.give(&ask.call, Some(stakes(&ask.operations)), time)
    }

    /// The same, for a call that is only another form of one that was approved.
    pub(crate) fn approve_sequel(&self, call: &Exact, time: Duration) -> Result<()> {
        self.give(call, None, time)
    }

    fn give(&self, call: &Exact, stakes: Option<String>, time: Duration) -> Result<()> {
        let file = Stored::named(&self.given, &call.key());
        file.sweep_beside(ASK_LIFE);
        file.write(Approval { until: Timestamp::now() + time, stakes })?;
        self.dismiss(call)
    }

    /// Forgets an ask that has had its answer.
    pub(crate) fn dismiss(&self, call: &Exact) -> Result<()> {
        Stored(self.asks.join(call.id())).take::<Ask>().map(drop)
    }

    /// Whether the call has an approval. It is not spent.
    pub(crate) fn is_given(&self, call: &Exact) -> bool {
        let approval = Stored::named(&self.given, &call.key()).read::<Approval>();
        approval.is_ok_and(|it| it.is_some_and(|it| it.until > Timestamp::now()))
    }

    /// Uses up the call's approval, if it has one.
    pub(crate) fn spend(&self, call: &Exact, operations: &[Operation]) -> Result<Option<Cover>> {
        let approval: Option<Approval> = Stored::named(&self.given, &call.key()).take()?;
        let cover = || Cover(format!("the user approved this call once, as {}", call.id()));
        let holds = |it: &Approval| {
            it.until > Timestamp::now()
                && it.stakes.as_ref().is_none_or(|it| *it == stakes(operations))
        };
        Ok(approval.filter(holds).map(|_| cover()))
    }
}
