//! The decision log: pages, single records, counts and the export.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::{Method, header};
use axum::response::IntoResponse;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::de::{DeserializeOwned, IntoDeserializer, value};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::body::{JSON, Named, Query};
use super::route::{Access, Route};
use super::{Caller, Problem};
use crate::doors::service::App;
use crate::doors::service::reading::{self, Bucket, Entry, Scan};
use crate::doors::service::store::{Order, Role, patiently};
use crate::stores::audit::{Filter, moment};

const LINES: &str = "application/x-ndjson";
/// The default and the most, of records in a page and of buckets.
const PAGE: (usize, usize) = (50, 500);
const BUCKETS: (usize, usize) = (24, 200);
/// The rows, and the bytes, after which a page ends.
const SCANNED: (usize, usize) = (10_000, 8 << 20);
const COUNTED: i64 = 1_000_000;
/// Values in one filter's list.
const VALUES: usize = 32;

pub(super) fn routes() -> Vec<Route> {
    let approve = Access::Role(Role::Approve);
    vec![
        Route::new(Method::GET, "/v1/log", approve, "List decisions, newest first", page)
            .query::<Search>()
            .gives::<LogPage>(JSON),
        Route::new(
            Method::GET,
            "/v1/log/export",
            approve,
            "Export decisions, oldest first",
            export,
        )
        .query::<Search>()
        .gives::<Entry>(LINES),
        Route::new(Method::GET, "/v1/log/counts", approve, "Count decisions over time", counts)
            .query::<Period>()
            .gives::<LogCounts>(JSON),
        Route::new(Method::GET, "/v1/log/{id}", approve, "Show one decision's record", one)
            .gives::<Entry>(JSON),
    ]
}

/// An empty parameter counts as absent, as a form sends it.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Search {
    /// `allow`, `ask` or `deny`. This and the next three take a list, with commas.
    decision: String,
    /// Such as `builtin` or `authorizer:parent`.
    origin: String,
    /// The tool's name.
    tool: String,
    /// A class or a name, or its first parts: `git` takes in `git.push`.
    effect: String,
    /// The start of a session's id.
    session: String,
    /// In the input or the reason, in any case.
    text: String,
    /// An RFC 3339 time, a date in UTC, or a duration before now such as `2h`.
    since: String,
    /// The first moment that is left out, in the same forms.
    until: String,
    /// The `next` of the page before.
    before: String,
    /// Records in a page: 50 by default, and 500 at most. An export takes none.
    limit: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Period {
    /// As for the log. The default is a day before `until`.
    since: String,
    /// The default is now.
    until: String,
    /// How many equal spans: 24 by default, and 200 at most.
    buckets: String,
}

#[derive(Serialize, JsonSchema)]
struct LogPage {
    records: Vec<Entry>,
    /// Pass it as `before`, until it is null. A page may be short or empty before then.
    next: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct LogCounts {
    /// Oldest first.
    buckets: Vec<Bucket>,
    /// Whether the period has so many records that only the newest million were counted.
    partial: bool,
}

impl Search {
    fn scan(self, app: Arc<App>, caller: Caller, order: Order) -> Result<Scan, Problem> {
        let filter = Filter {
            decisions: list("decision", &self.decision)?,
            origins: list("origin", &self.origin)?,
            tools: list("tool", &self.tool)?,
            effects: list("effect", &self.effect)?,
            session: Some(self.session).filter(|it| !it.is_empty()),
            text: Some(self.text).filter(|it| !it.is_empty()),
            since: time("since", &self.since)?,
            until: time("until", &self.until)?,
            ..Filter::default()
        };
        let mut scan = Scan::new(app, caller.tenant, filter, order);
        if !self.before.is_empty() {
            let bad = |_| Problem::bad_request("`before` must be the `next` of a page");
            scan.rest.end =
                scan.rest.end.min(Uuid::try_parse(&self.before).map_err(bad)?.to_string());
        }
        Ok(scan)
    }
}

fn list<T: DeserializeOwned>(name: &str, text: &str) -> Result<Vec<T>, Problem> {
    let values = text.split(',').map(str::trim).filter(|it| !it.is_empty());
    if values.clone().count() > VALUES {
        return Err(Problem::bad_request(format!("`{name}` takes {VALUES} values at most")));
    }
    let parsed = values.map(|it| T::deserialize(it.into_deserializer())).collect::<Result<_, _>>();
    parsed.map_err(|error: value::Error| Problem::bad_request(format!("`{name}`: {error}")))
}

fn time(name: &str, text: &str) -> Result<Option<Timestamp>, Problem> {
    let parse = || moment(text, &Timestamp::now().to_zoned(TimeZone::UTC));
    let time = (!text.is_empty()).then(parse).transpose();
    time.map_err(|error| Problem::bad_request(format!("`{name}`: {error}")))
}

fn number(name: &str, text: &str, (default, most): (usize, usize)) -> Result<usize, Problem> {
    let number = if text.is_empty() { Some(default) } else { text.parse().ok() };
    (number.filter(|it| (1..=most).contains(it)))
        .ok_or_else(|| Problem::bad_request(format!("`{name}` must be from 1 to {most}")))
}

async fn page(
    State(app): State<Arc<App>>,
    caller: Caller,
    Query(search): Query<Search>,
) -> Result<Json<LogPage>, Problem> {
    let limit = number("limit", &search.limit, PAGE)?;
    let (mut scan, mut records) = (search.scan(app, caller, Order::NewestFirst)?, Vec::new());
    while let Some(found) = scan.step(Ok).await? {
        records.extend(found);
        if records.len() > limit {
            records.truncate(limit);
            let next = records.last().map(|it| it.record.id.clone());
            return Ok(Json(LogPage { records, next }));
        }
        if scan.cost.0 >= SCANNED.0 || scan.cost.1 >= SCANNED.1 {
            return Ok(Json(LogPage { records, next: Some(scan.rest.end) }));
        }
    }
    Ok(Json(LogPage { records, next: None }))
}

async fn one(
    State(app): State<Arc<App>>,
    caller: Caller,
    Named(id): Named<String>,
) -> Result<Json<Entry>, Problem> {
    let _turn = reading::in_turn(&caller.tenant).await?;
    let row = patiently(app.store.one_logged(&caller.tenant.id, &id)).await?;
    let row = row.ok_or_else(|| Problem::not_found("there is no such record"))?;
    Ok(Json(reading::slowly(&app, move || Entry::of(&row)).await?))
}

async fn export(
    State(app): State<Arc<App>>,
    caller: Caller,
    Query(search): Query<Search>,
) -> Result<impl IntoResponse, Problem> {
    if !search.limit.is_empty() {
        return Err(Problem::bad_request("an export takes no `limit`; narrow it with `since`"));
    }
    let place = caller.tenant.usage.reading.exports.clone().try_acquire_owned();
    let place = place.map_err(|_| Problem::too_many("this tenant has two exports under way"))?;
    let mut scan = search.scan(app, caller, Order::OldestFirst)?;
    // While a failure can still be a status. Later it breaks off the body, which no client takes for its end.
    let first = scan.step(lines).await?;
    let rest = stream::try_unfold((scan, place), async |(mut scan, place)| {
        anyhow::Ok(scan.step(lines).await?.map(|lines| (lines, (scan, place))))
    });
    let rest =
        rest.inspect_err(|it| tracing::error!(error = format!("{it:#}"), "an export broke off"));
    Ok((
        [(header::CONTENT_TYPE, LINES)],
        Body::from_stream(stream::iter(first.map(Ok)).chain(rest)),
    ))
}

fn lines(entries: Vec<Entry>) -> anyhow::Result<String> {
    entries.iter().map(|entry| Ok(serde_json::to_string(entry)? + "\n")).collect()
}

async fn counts(
    State(app): State<Arc<App>>,
    caller: Caller,
    Query(period): Query<Period>,
) -> Result<Json<LogCounts>, Problem> {
    let count = number("buckets", &period.buckets, BUCKETS)? as i64;
    // This millisecond's records count too.
    let now = Timestamp::now() + SignedDuration::from_millis(1);
    let until = time("until", &period.until)?.unwrap_or(now).as_millisecond();
    let since = time("since", &period.since)?.map_or(until - 86_400_000, Timestamp::as_millisecond);
    if since >= until {
        return Err(Problem::bad_request("`since` must be before `until`"));
    }
    let edge = |at: i64| {
        Timestamp::from_millisecond(since + (until - since) * at / count)
            .map_err(|_| Problem::bad_request("the period is out of range"))
    };
    let (mut buckets, mut budget) = (Vec::new(), COUNTED);
    for at in (0..count).rev() {
        let span = edge(at)?..edge(at + 1)?;
        buckets.push(reading::count(&app, &caller.tenant, span, &mut budget).await?);
    }
    buckets.reverse();
    Ok(Json(LogCounts { buckets, partial: budget <= 0 }))
}
