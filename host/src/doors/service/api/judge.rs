//! A tenant's judge: the models on offer, its cohorts, and what it said in shadow.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::body::{JSON, Query};
use super::route::{Access, Route};
use super::{Caller, Problem, candidate};
use crate::doors::service::App;
use crate::doors::service::policy::cohorts::{Cohort, Trial};
use crate::doors::service::store::Role;
use crate::tools::cohort::Corpus;

/// The cohorts in a list, and the records in a page.
const PAGE: i64 = 50;

pub(super) fn routes() -> Vec<Route> {
    let admin = Access::Role(Role::Admin);
    vec![
        Route::new(
            Method::GET,
            "/v1/models",
            admin,
            "List the models that a judge may use",
            models,
        )
        .gives::<Models>(JSON),
        Route::new(Method::POST, "/v1/cohorts", admin, "Start or resume a judge's cohort", start)
            .query::<Qualifying>()
            .takes::<String>("application/jsonl")
            .gives::<Cohort>(JSON),
        Route::new(Method::GET, "/v1/cohorts", admin, "List the newest cohorts", cohorts)
            .gives::<Cohorts>(JSON),
        Route::new(
            Method::GET,
            "/v1/shadows",
            admin,
            "Read what the judge said in shadow",
            shadows,
        )
        .query::<ShadowPage>()
        .gives::<Shadows>(JSON),
    ]
}

#[derive(Serialize, JsonSchema)]
struct Models {
    models: Vec<Model>,
}

#[derive(Serialize, JsonSchema)]
struct Model {
    /// What `judge.model` takes.
    name: String,
    /// Whether `judge.allowUnproven` is permitted.
    allow_unproven: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Qualifying {
    /// The version whose judge is tried. The default is the live one.
    version: Option<i64>,
}

#[derive(Serialize, JsonSchema)]
struct Cohorts {
    /// Newest first.
    cohorts: Vec<Cohort>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ShadowPage {
    /// The `next` of the page before.
    before: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Shadows {
    /// Audit records, newest first, with the hearing in `judge`.
    records: Vec<Value>,
    /// The cursor for older ones.
    next: Option<String>,
}

async fn models(State(app): State<Arc<App>>) -> Json<Models> {
    let model = |(name, allow_unproven): (&str, _)| Model { name: name.into(), allow_unproven };
    Json(Models { models: app.policies.models().map(model).collect() })
}

async fn start(
    State(app): State<Arc<App>>,
    Caller { tenant, .. }: Caller,
    Query(Qualifying { version }): Query<Qualifying>,
    body: Body,
) -> Result<Json<Cohort>, Problem> {
    let (rows, turn) = candidate::text(&tenant, body).await?;
    let corpus = app.background.spawn_blocking(move || (Corpus::with("body", &rows), turn).0);
    let corpus = corpus.await.map_err(anyhow::Error::from)?;
    let corpus = corpus.map_err(|error| Problem::bad_request(format!("{error:#}")))?;
    let version = match version {
        Some(version) => version,
        None => app.store.tenant(&tenant.id).await?.version,
    };
    let rules = candidate::stored(&app, &tenant, version).await?;
    Trial::new(&app, &tenant, &rules).await?.start(corpus, version).await.map(Json)
}

async fn cohorts(State(app): State<Arc<App>>, caller: Caller) -> Result<Json<Cohorts>, Problem> {
    let stored = app.store.cohorts(&caller.tenant.id, PAGE).await?;
    let cohorts = each(&app, stored, |(summary, running)| {
        let mut cohort: Cohort = serde_json::from_str(&summary)?;
        cohort.running = running;
        Ok(cohort)
    });
    Ok(Json(Cohorts { cohorts: cohorts.await? }))
}

async fn shadows(
    State(app): State<Arc<App>>,
    caller: Caller,
    Query(ShadowPage { before }): Query<ShadowPage>,
) -> Result<Json<Shadows>, Problem> {
    let before = before.map_or(Ok(uuid::Uuid::max()), |id| id.parse());
    let before = before.map_err(|_| Problem::bad_request("`before` must be a page's `next`"))?;
    let stored = app.store.shadows(&caller.tenant.id, &before.to_string(), PAGE).await?;
    let next = stored.get(PAGE as usize - 1).map(|(id, _)| id.clone());
    let records = each(&app, stored, |(_, record)| serde_json::from_str(&record)).await?;
    Ok(Json(Shadows { records, next }))
}

/// Parses stored JSON, whose size a tenant chose.
async fn each<S: Send + 'static, T: Send + 'static>(
    app: &App,
    stored: Vec<S>,
    parse: fn(S) -> serde_json::Result<T>,
) -> anyhow::Result<Vec<T>> {
    let all = move || stored.into_iter().map(parse).collect::<Result<_, _>>();
    Ok(app.background.spawn_blocking(all).await??)
}
