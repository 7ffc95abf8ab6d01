//! What is remembered of one agent session.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use indexmap::IndexSet;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::stored::Stored;
use super::{Cover, Exact, Grant};
use crate::base::decision::Operation;
use crate::base::limits::clip;
use crate::base::mask::Masker;
use crate::base::places::Places;
use crate::base::request::Site;
use crate::base::verdict::Verdict;

/// What has not changed for this long is forgotten.
const LIFE: Duration = Duration::from_secs(7 * 24 * 3600);
const MOST_PROMPTS: usize = 200;
const PROMPT_BYTES: usize = 32 << 10;

#[derive(Clone)]
pub(crate) struct Session {
    folder: PathBuf,
    key: Value,
}

#[derive(Serialize, Deserialize)]
struct Timed {
    until: Timestamp,
    grant: Grant,
}

impl Session {
    pub(crate) fn new(places: &Places, client: &str, id: &str) -> Self {
        Self { folder: places.state.join("sessions"), key: json!([client, id]) }
    }

    pub(crate) fn grant(&self, grants: Vec<Grant>, time: Duration) -> Result<()> {
        let now = Timestamp::now();
        let until = now + time.min(LIFE);
        self.update("grants", |all: &mut Vec<Timed>| {
            all.retain(|it| it.until > now);
            all.extend(grants.into_iter().map(|grant| Timed { until, grant }));
        })
    }

    /// Some if live grants cover every operation that was asked about.
    pub(crate) fn cover(
        &self,
        call: &Exact,
        site: &Site,
        operations: &[Operation],
    ) -> Result<Option<Cover>> {
        let (mut live, now): (Vec<Timed>, _) = (self.read("grants")?, Timestamp::now());
        live.retain(|it| it.until > now);
        let asked = operations.iter().filter(|op| op.ruling.verdict != Verdict::Allow);
        let covering = asked.map(|op| {
            let mut grants = live.iter().map(|it| &it.grant);
            grants.find(|it| it.covers(&call.tool, &call.input, op, site)).map(Grant::to_string)
        });
        let used = covering.collect::<Option<IndexSet<_>>>().filter(|used| !used.is_empty());
        Ok(used.map(|used| {
            Cover(format!("the user allowed {} for this session", Vec::from_iter(used).join(", ")))
        }))
    }

    /// Keeps a turn of the user's, masked.
    pub(crate) fn add_prompt(&self, mut text: String) -> Result<()> {
        Masker::default().text(&mut text);
        self.update("prompts", |all: &mut Vec<String>| {
            all.push(clip(text, PROMPT_BYTES));
            // The first turn usually states the task.
            if all.len() > MOST_PROMPTS {
                all.remove(1);
            }
        })
    }

    pub(crate) fn prompts(&self) -> Result<Vec<String>> {
        self.read("prompts")
    }

    /// How far a transcript of this session has been searched. To lose it only costs time.
    pub(crate) fn bookmark<T: DeserializeOwned + Default>(&self, transcript: &Path) -> T {
        self.read(&format!("bookmark {}", transcript.display())).unwrap_or_default()
    }

    pub(crate) fn set_bookmark(
        &self,
        transcript: &Path,
        bookmark: impl Serialize + serde::de::DeserializeOwned,
    ) -> Result<()> {
        let file = self.file(&format!("bookmark {}", transcript.display()).into());
        file.sweep_beside(LIFE);
        file.write(bookmark)
    }

    pub(super) fn file(&self, part: &Value) -> Stored {
        Stored::named(&self.folder, &json!([self.key, part]))
    }

    pub(super) fn read<T: DeserializeOwned + Default>(&self, part: &str) -> Result<T> {
        Ok(self.file(&part.into()).read()?.unwrap_or_default())
    }

    pub(super) fn update<T: Serialize + DeserializeOwned + Default>(
        &self,
        part: &str,
        change: impl FnOnce(&mut T),
    ) -> Result<()> {
        let file = self.file(&part.into());
        file.sweep_beside(LIFE);
        file.update(|stored| {
            let mut value = stored.unwrap_or_default();
            change(&mut value);
            value
        })
    }
}
