//! A policy that a request sends or names, checked as it must be before it goes live.

use std::sync::Arc;

use axum::body::Body;
use axum::http::StatusCode;
use tokio::sync::OwnedSemaphorePermit;

use super::{Problem, body};
use crate::doors::service::App;
use crate::doors::service::policy::{Rules, Unready};
use crate::doors::service::store::Version;
use crate::doors::service::tenants::Tenant;
use crate::stores::config::ConfigError;

/// The text of version 0.
pub(super) const NO_CONFIG: &str = "{}\n";
/// Room for about 20,000 rules, or 4,000 rows of a corpus.
const TEXT_BYTES: usize = 1 << 20;

pub(super) struct Candidate {
    pub(super) rules: Arc<Rules>,
    pub(super) text: Arc<str>,
    pub(super) warnings: Vec<String>,
}

/// A body of text, and the tenant's turn to parse it.
pub(super) async fn text(
    tenant: &Tenant,
    body: Body,
) -> Result<(String, OwnedSemaphorePermit), Problem> {
    let turn = tenant.usage.policy.parse().await?;
    let text = String::from_utf8(body::bytes(body, TEXT_BYTES).await?).ok();
    // PostgreSQL takes no NUL, and UTF-16 is full of them.
    let text = text.filter(|text| !text.contains('\0'));
    let bad = || Problem::bad_request("the body is not UTF-8 text; save the file as UTF-8");
    Ok((text.ok_or_else(bad)?, turn))
}

pub(super) async fn sent(
    app: &Arc<App>,
    tenant: &Arc<Tenant>,
    body: Body,
) -> Result<Candidate, Problem> {
    let (text, turn) = text(tenant, body).await?;
    // A forgotten or unreadable file would otherwise drop every rule.
    if text.trim_start_matches('\u{feff}').trim().is_empty() {
        return Err(Problem::bad_request("the body is empty; send the config, or {} for no rules"));
    }
    let bad =
        |error: ConfigError| Problem::new(StatusCode::BAD_REQUEST, "bad-config", error.to_string());
    checked(app, tenant, text.into(), turn, bad).await
}

pub(super) async fn version(app: &App, tenant: &Tenant, version: i64) -> Result<Version, Problem> {
    app.store.version(&tenant.id, version).await?.ok_or_else(|| {
        Problem::not_found(format!("there is no stored version {version}; see `GET /v1/versions`"))
    })
}

pub(super) async fn stored(
    app: &Arc<App>,
    tenant: &Arc<Tenant>,
    number: i64,
) -> Result<Arc<Rules>, Problem> {
    if number == 0 {
        return Ok(app.policies.default());
    }
    let turn = tenant.usage.policy.parse().await?;
    let text = version(app, tenant, number).await?.config.unwrap_or_default();
    let bad = |error| {
        let cause = format!("version {number} no longer loads: {error}");
        Problem::new(StatusCode::CONFLICT, "bad-config", cause)
    };
    Ok(checked(app, tenant, text.into(), turn, bad).await?.rules)
}

async fn checked(
    app: &Arc<App>,
    tenant: &Arc<Tenant>,
    text: Arc<str>,
    turn: OwnedSemaphorePermit,
    bad: impl Fn(ConfigError) -> Problem,
) -> Result<Candidate, Problem> {
    let (rules, warnings) = Rules::parse(app, text.clone(), turn).await?.map_err(&bad)?;
    match rules.check(app, tenant).await {
        Ok(()) => Ok(Candidate { rules: rules.into(), text, warnings }),
        Err(Unready::Ever(error)) => Err(bad(error)),
        Err(Unready::Now(problem)) => Err(problem),
    }
}
