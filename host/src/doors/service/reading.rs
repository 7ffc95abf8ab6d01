//! Going through a tenant's log in small steps, between which other tenants have their turn.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::App;
use super::store::{Logged, Order, id_at, patiently};
use super::tenants::Tenant;
use crate::stores::audit::{Filter, Record};

/// Reads at once on this replica. The other connections are kept for deciding.
static READS: Semaphore = Semaphore::const_new(4);
/// A record's id is made just before its time is taken.
const SLACK: SignedDuration = SignedDuration::from_secs(1);
/// Records counted in one step.
const COUNTED: i64 = 10_000;

/// One tenant's share of the reading.
pub(super) struct Reading {
    turn: Semaphore,
    pub(super) exports: Arc<Semaphore>,
}

impl Default for Reading {
    fn default() -> Self {
        Self { turn: Semaphore::new(1), exports: Semaphore::new(2).into() }
    }
}

/// Waits for the tenant's turn to read.
pub(super) async fn in_turn(tenant: &Tenant) -> Result<[SemaphorePermit<'_>; 2]> {
    Ok([tenant.usage.reading.turn.acquire().await?, READS.acquire().await?])
}

/// Runs work on the threads that yield to all others.
pub(super) async fn slowly<T: Send + 'static>(
    app: &App,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    app.background.spawn_blocking(work).await?
}

/// An audit record, as `toolgate log --json` prints it.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Record")]
pub(super) struct Entry {
    #[serde(flatten)]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub(super) record: Record,
    /// The version of the tenant's policy that decided. `version` is that of the record's format.
    policy_version: i64,
}

impl Entry {
    pub(super) fn of((_, policy_version, json): &Logged) -> Result<Self> {
        Ok(Self { record: serde_json::from_str(json)?, policy_version: *policy_version })
    }
}

/// A walk through the records that match a filter.
pub(super) struct Scan {
    app: Arc<App>,
    tenant: Arc<Tenant>,
    filter: Arc<Filter>,
    order: Order,
    /// Both ends are left out.
    pub(super) rest: Range<String>,
    /// The rows, and their bytes, that it has gone through.
    pub(super) cost: (usize, usize),
}

impl Scan {
    pub(super) fn new(app: Arc<App>, tenant: Arc<Tenant>, filter: Filter, order: Order) -> Self {
        let start = filter.since.and_then(|it| it.checked_sub(SLACK).ok());
        // Never open-ended, or an export would chase a busy log for ever.
        let end = filter.until.unwrap_or(Timestamp::MAX).min(Timestamp::now() + SLACK) + SLACK;
        let rest = start.map(id_at).unwrap_or_default()..id_at(end);
        Self { app, tenant, filter: filter.into(), order, rest, cost: (0, 0) }
    }

    /// What `keep` makes of the matches among the next rows, or `None` at the end.
    pub(super) async fn step<T: Send + 'static>(
        &mut self,
        keep: fn(Vec<Entry>) -> Result<T>,
    ) -> Result<Option<T>> {
        let (filter, _turn) = (self.filter.clone(), in_turn(&self.tenant).await?);
        let only = filter.decisions.first().copied().filter(|_| filter.decisions.len() == 1);
        let rows = self.app.store.logged(&self.tenant.id, &self.rest, self.order, only);
        let rows = patiently(rows).await?;
        let Some((last, ..)) = rows.last() else { return Ok(None) };
        match self.order {
            Order::NewestFirst => self.rest.end.clone_from(last),
            Order::OldestFirst => self.rest.start.clone_from(last),
        }
        self.cost.0 += rows.len();
        self.cost.1 += rows.iter().map(|(.., json)| json.len()).sum::<usize>();
        let sift = move || {
            let entries = rows.iter().filter(|(.., json)| !json.is_empty()).map(Entry::of);
            let mut entries = entries.collect::<Result<Vec<_>>>()?;
            entries.retain(|it| filter.matches(&it.record));
            keep(entries).map(Some)
        };
        slowly(&self.app, sift).await
    }
}

/// The decisions of one span of time.
#[derive(Default, Serialize, JsonSchema)]
pub(super) struct Bucket {
    #[schemars(with = "String")]
    start: Timestamp,
    allow: i64,
    ask: i64,
    deny: i64,
}

/// Counts a span's records, newest first, and takes them off `budget`. It stops when that is spent.
pub(super) async fn count(
    app: &App,
    tenant: &Tenant,
    span: Range<Timestamp>,
    budget: &mut i64,
) -> Result<Bucket> {
    let mut bucket = Bucket { start: span.start, ..Bucket::default() };
    let mut rest = id_at(span.start)..id_at(span.end);
    while *budget > 0 {
        let (_turn, before) = (in_turn(tenant).await?, *budget);
        let counts = patiently(app.store.count_logged(&tenant.id, &rest, COUNTED)).await?;
        for (verdict, count, oldest) in counts {
            *match verdict.as_str() {
                "allow" => &mut bucket.allow,
                "ask" => &mut bucket.ask,
                _ => &mut bucket.deny,
            } += count;
            *budget -= count;
            rest.end = rest.end.min(oldest);
        }
        if before - *budget < COUNTED {
            break;
        }
    }
    Ok(bucket)
}
