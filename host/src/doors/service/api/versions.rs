//! A tenant's config: uploading it, its versions, and trying one out.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::{Method, StatusCode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::body::{JSON, Named, Query, Sent};
use super::candidate::{self, Candidate, NO_CONFIG};
use super::route::{Access, Route};
use super::{Caller, Problem};
use crate::base::decision::Decision;
use crate::doors::service::App;
use crate::doors::service::policy::dry_run::{self, DryRun};
use crate::doors::service::policy::{code, cohorts};
use crate::doors::service::remote::Call;
use crate::doors::service::store::{Conflict, NewVersion, Role, Version};

/// JSON with comments is not JSON.
const TEXT: &str = "text/plain";
const NOTE_BYTES: usize = 500;
/// The records of a dry run, by default and at most.
const RECORDS: (u32, u32) = (1_000, 10_000);

pub(super) fn routes() -> Vec<Route> {
    let (admin, approve) = (Access::Role(Role::Admin), Access::Role(Role::Approve));
    vec![
        Route::new(Method::PUT, "/v1/config", admin, "Upload a config as a new version", put)
            .query::<Uploading>()
            .takes::<String>(TEXT)
            .gives::<Uploaded>(JSON),
        Route::new(Method::GET, "/v1/config", admin, "The text of the live config", live)
            .gives::<String>(TEXT),
        Route::new(Method::GET, "/v1/versions", approve, "List the policy's versions", list)
            .gives::<Versions>(JSON),
        Route::new(Method::GET, "/v1/versions/{version}", admin, "One version, with its text", get)
            .gives::<Version>(JSON),
        Route::new(
            Method::POST,
            "/v1/versions/{version}/activate",
            admin,
            "Make a version live",
            activate,
        )
        .gives::<Active>(JSON),
        Route::new(
            Method::POST,
            "/v1/rollback",
            admin,
            "Return to the version that was live before",
            roll_back,
        )
        .gives::<Active>(JSON),
        Route::new(
            Method::POST,
            "/v1/dry-run",
            admin,
            "Compare a candidate's answers with the log's",
            compare,
        )
        .query::<Comparing>()
        .takes::<String>(TEXT)
        .gives::<DryRun>(JSON),
        Route::new(
            Method::POST,
            "/v1/try",
            approve,
            "Put a call to the live rules, off the record",
            try_call,
        )
        .takes::<Call>(JSON)
        .gives::<Decision>(JSON),
    ]
}

/// A misspelt `activate` would put a draft live.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Uploading {
    /// Why it changed, in at most 500 bytes.
    #[serde(default)]
    note: String,
    /// Whether it goes live. The default is true.
    activate: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
struct Uploaded {
    /// The new version.
    version: i64,
    /// The version that is live.
    active: i64,
    /// What is valid, but may not do what its author expects.
    warnings: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Versions {
    /// The version that is live. 0 is the operator's base policy, or else the built-in one.
    active: i64,
    /// Newest first.
    versions: Vec<Version>,
}

#[derive(Serialize, JsonSchema)]
struct Active {
    /// The version that is live.
    active: i64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Comparing {
    /// A stored version, in place of a config in the body.
    version: Option<i64>,
    /// How many of the newest records. The default is 1,000, and the most is 10,000.
    limit: Option<u32>,
}

async fn put(
    State(app): State<Arc<App>>,
    Caller { token, tenant }: Caller,
    Query(Uploading { note, activate }): Query<Uploading>,
    body: Body,
) -> Result<Json<Uploaded>, Problem> {
    if note.len() > NOTE_BYTES || note.contains('\0') {
        return Err(Problem::bad_request(format!(
            "a note has at most {NOTE_BYTES} bytes, and no NUL"
        )));
    }
    let Candidate { rules, text, mut warnings } = candidate::sent(&app, &tenant, body).await?;
    warnings.extend(cohorts::unproven(&app, &tenant, &rules).await?);
    let new = NewVersion {
        author: &token.label,
        note: &note,
        components: rules.digests(),
        config: &text,
    };
    let added = app.store.add_version(&tenant.id, new, activate.unwrap_or(true)).await?;
    let (version, active) = settled(&app, added).await?;
    Ok(Json(Uploaded { version, active, warnings }))
}

async fn live(State(app): State<Arc<App>>, caller: Caller) -> Result<String, Problem> {
    match app.store.tenant(&caller.tenant.id).await?.version {
        0 => Ok(NO_CONFIG.into()),
        live => {
            Ok(candidate::version(&app, &caller.tenant, live).await?.config.unwrap_or_default())
        }
    }
}

async fn list(State(app): State<Arc<App>>, caller: Caller) -> Result<Json<Versions>, Problem> {
    let active = app.store.tenant(&caller.tenant.id).await?.version;
    Ok(Json(Versions { active, versions: app.store.versions(&caller.tenant.id).await? }))
}

async fn get(
    State(app): State<Arc<App>>,
    caller: Caller,
    Named(version): Named<i64>,
) -> Result<Json<Version>, Problem> {
    candidate::version(&app, &caller.tenant, version).await.map(Json)
}

async fn activate(
    State(app): State<Arc<App>>,
    Caller { tenant, .. }: Caller,
    Named(version): Named<i64>,
) -> Result<Json<Active>, Problem> {
    candidate::stored(&app, &tenant, version).await?;
    settled(&app, app.store.activate(&tenant.id, version).await?).await?;
    Ok(Json(Active { active: version }))
}

async fn roll_back(
    State(app): State<Arc<App>>,
    Caller { tenant, .. }: Caller,
) -> Result<Json<Active>, Problem> {
    let earlier @ (_, version) = app.store.earlier_version(&tenant.id).await?.ok_or_else(|| {
        conflict("there is no earlier version to return to; activate one by its number".into())
    })?;
    candidate::stored(&app, &tenant, version).await?;
    settled(&app, app.store.roll_back(&tenant.id, earlier).await?).await?;
    Ok(Json(Active { active: version }))
}

/// Makes sure that this replica's next decision follows a change that was made.
async fn settled<T>(app: &App, change: Result<T, Conflict>) -> Result<T, Problem> {
    let made = change.map_err(|cause| match cause {
        Conflict::NoComponent(sha256) => {
            conflict(format!("the component {}", code::absent(&sha256)))
        }
        Conflict::Overtaken => conflict("the policy changed meanwhile; look at it again".into()),
    })?;
    app.tenants.catch_up(&app.store).await?;
    Ok(made)
}

fn conflict(cause: String) -> Problem {
    Problem::new(StatusCode::CONFLICT, "conflict", cause)
}

async fn compare(
    State(app): State<Arc<App>>,
    Caller { tenant, .. }: Caller,
    Query(Comparing { version, limit }): Query<Comparing>,
    body: Body,
) -> Result<Json<DryRun>, Problem> {
    let limit = limit.unwrap_or(RECORDS.0);
    if !(1..=RECORDS.1).contains(&limit) {
        return Err(Problem::bad_request(format!("`limit` is from 1 to {}", RECORDS.1)));
    }
    let rules = match version {
        Some(version) => {
            let both = |_| Problem::bad_request("send a config or name a `version`, not both");
            super::body::bytes(body, 0).await.map_err(both)?;
            candidate::stored(&app, &tenant, version).await?
        }
        None => candidate::sent(&app, &tenant, body).await?.rules,
    };
    dry_run::over_log(&app, &tenant, rules, limit).await.map(Json)
}

async fn try_call(
    State(app): State<Arc<App>>,
    caller: Caller,
    Sent(call): Sent<Call>,
) -> Result<Json<Decision>, Problem> {
    let (request, machine) = call.open().map_err(Problem::bad_request)?;
    dry_run::once(&app, &caller.tenant, request, machine).await.map(Json)
}
