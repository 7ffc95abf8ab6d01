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
use crate::decision::Operation;
use crate::places::Places;
use crate::request::{Request, Site};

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
    /// Those that were asked about.
    pub(crate) operations: Vec<Operation>,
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
            "{id:?} is not an id, which has {ID_LENGTH} hex digits; `toolgate approve` lists them"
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

    /// Lets the call through once, if it comes within `time`.
    pub(crate) fn approve(&self, call: &Exact, time: Duration) -> Result<()> {
        let file = Stored::named(&self.given, &call.key());
        file.sweep_beside(ASK_LIFE);
        file.write(Timestamp::now() + time)?;
        self.dismiss(call)
    }

    /// Forgets an ask that has had its answer.
    pub(crate) fn dismiss(&self, call: &Exact) -> Result<()> {
        Stored(self.asks.join(call.id())).take::<Ask>().map(drop)
    }

    /// Uses up the call's approval, if it has one.
    pub(crate) fn spend(&self, call: &Exact) -> Result<Option<Cover>> {
        let until: Option<Timestamp> = Stored::named(&self.given, &call.key()).take()?;
        let cover = || Cover(format!("the user approved this call once, as {}", call.id()));
        Ok(until.filter(|until| *until > Timestamp::now()).map(|_| cover()))
    }
}
