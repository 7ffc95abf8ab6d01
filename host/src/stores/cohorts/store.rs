//! The cohorts of one user.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use super::history::{Declaration, Event, History, Plan, Setting, Source, Thresholds};
use super::journal::{Journal, if_found, is_identity};
use super::report::{Report, Status};
use super::row::{Call, Hearing};
use crate::base::places::Places;
use crate::base::verdict::{Origin, Verdict};
use crate::stores::audit::Record;
use crate::stores::cohorts::Candidate;

/// The cohorts in the state folder. The methods block, and any number of processes may call them.
#[derive(Debug, Clone)]
pub(crate) struct Store {
    folder: PathBuf,
}

/// A live row as a person may see it before answering: without its verdict.
#[derive(Debug, Clone)]
pub(crate) struct Unlabelled {
    /// The id of its audit record.
    pub id: String,
    /// The call.
    pub call: Call,
    /// The folder that it was to run in.
    pub cwd: Option<String>,
    /// Whether its record was cut to fit the log.
    pub truncated: bool,
    identity: String,
    cohort: usize,
}

impl Store {
    /// The most rows that a cohort may have.
    pub(crate) const MAX_ROWS: usize = 10_000;

    /// The cohorts of this user. Nothing is opened yet.
    pub(crate) fn new(places: &Places) -> Self {
        Self { folder: places.state.join("cohorts") }
    }

    /// The served model versions with which this identity passed, or `None` if it has not passed
    /// or has ever failed. A damaged or edited journal is an error.
    pub(crate) fn passed(&self, identity: &str) -> Result<Option<Vec<String>>> {
        let passes = self.reports(identity)?.into_iter().filter(|it| it.status == Status::Passed);
        let versions: BTreeSet<_> = passes.flat_map(|it| it.served.into_keys()).collect();
        Ok((!versions.is_empty()).then(|| versions.into_iter().collect()))
    }

    /// Offers a shadow record to the open live cohort of its identity, if there is one.
    pub(crate) fn enrol(&self, record: &Record) -> Result<()> {
        let Some(judgement) = record.judge.as_ref().filter(|it| !it.enforced) else {
            return Ok(());
        };
        // The judge failed before it had an identity, so no cohort can be its own.
        if judgement.identity.is_empty() {
            return Ok(());
        }
        let taker = |history: &History| {
            let (index, cohort) = history.latest(Source::Live)?;
            let is_new =
                record.time >= cohort.declaration.time && !cohort.rows.contains_key(&record.id);
            (is_new && cohort.has_room()).then_some(index)
        };
        let mut journal = self.journal(&judgement.identity)?;
        // Looking first leaves nothing on disk for a judge that has no cohort.
        if taker(journal.history()).is_none() {
            return Ok(());
        }
        journal.append_with(|history| {
            Some(Event::Enrolled {
                cohort: taker(history)?,
                row: record.id.clone(),
                call: Call {
                    tool: record.tool.clone(),
                    input: record.input.clone(),
                    user_messages: judgement.user_messages.clone(),
                },
                setting: Setting {
                    cwd: record.site.as_ref().map(|site| site.cwd.clone()),
                    truncated: record.truncated,
                },
                hearing: Hearing::of(judgement),
                allow: (record.origin == Origin::AuthorizerUser)
                    .then_some(record.decision == Verdict::Allow),
            })
        })
    }

    /// Declares a cohort of this judge's next `rows` hearings in shadow.
    pub(crate) fn declare_live(&self, candidate: &Candidate, rows: usize) -> Result<Report> {
        let most = Self::MAX_ROWS;
        ensure!((1..=most).contains(&rows), "a cohort has from 1 to {most} rows, not {rows}");
        let mut journal = self.journal(&candidate.identity)?;
        journal.append(declaration(candidate, Plan::Live { rows }))?;
        journal.history().reports().pop().context("the declaration was lost")
    }

    /// The live rows of an identity that wait for a label, oldest first.
    pub(crate) fn unlabelled(&self, identity: &str) -> Result<Vec<Unlabelled>> {
        let journal = self.journal(identity)?;
        let Some((index, cohort)) = journal.history().latest(Source::Live) else {
            return Ok(Vec::new());
        };
        let rows = cohort.rows.values().filter(|row| row.allow.is_none()).map(|row| Unlabelled {
            id: row.id.clone(),
            call: row.call.clone(),
            cwd: row.setting.cwd.clone(),
            truncated: row.setting.truncated,
            identity: identity.to_owned(),
            cohort: index,
        });
        Ok(rows.collect())
    }

    /// Stores a person's answer for good, and only then gives up the verdict.
    pub(crate) fn label(&self, row: &Unlabelled, allow: bool) -> Result<Hearing> {
        let mut journal = self.journal(&row.identity)?;
        journal.append(Event::Labelled { cohort: row.cohort, row: row.id.clone(), allow })?;
        let cohort = journal.history().cohorts.get(row.cohort);
        cohort.and_then(|it| it.rows.get(&row.id)?.hearing.clone()).context("the row was lost")
    }

    /// The report of each cohort of an identity, oldest first.
    pub(crate) fn reports(&self, identity: &str) -> Result<Vec<Report>> {
        Ok(self.journal(identity)?.history().reports())
    }

    /// Each identity that has a journal, sorted.
    pub(crate) fn identities(&self) -> Result<Vec<String>> {
        let failure = || format!("cannot read the cohorts in {}", self.folder.display());
        let mut found = Vec::new();
        for entry in
            if_found(fs::read_dir(&self.folder)).with_context(failure)?.into_iter().flatten()
        {
            let name = entry.with_context(failure)?.file_name();
            found.extend(name.into_string().ok().filter(|name| is_identity(name)));
        }
        found.sort_unstable();
        Ok(found)
    }

    pub(crate) fn journal(&self, identity: &str) -> Result<Journal> {
        Journal::open(&self.folder, identity)
    }
}

pub(crate) fn declaration(candidate: &Candidate, plan: Plan) -> Event {
    let (time, parts) = (Timestamp::now(), candidate.parts.clone());
    Event::Declared(Declaration { time, parts, thresholds: Thresholds::CURRENT, plan })
}
