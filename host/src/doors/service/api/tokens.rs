//! A tenant's tokens.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{Method, StatusCode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::body::{JSON, Named, Sent};
use super::route::{Access, Route};
use super::{Caller, Problem};
use crate::doors::service::App;
use crate::doors::service::operator::Quota;
use crate::doors::service::store::{Label, Listed, Revoked, Role, Token, TooManyTokens, patiently};

pub(super) fn routes() -> Vec<Route> {
    let admin = Access::Role(Role::Admin);
    vec![
        Route::new(Method::GET, "/v1/whoami", Access::AnyToken, "Describe this token", whoami)
            .gives::<Identity>(JSON),
        Route::new(Method::GET, "/v1/tokens", admin, "List the live tokens", list)
            .gives::<Tokens>(JSON),
        Route::new(Method::POST, "/v1/tokens", admin, "Issue a token", issue)
            .takes::<NewToken>(JSON)
            .gives::<IssuedToken>(JSON),
        Route::new(Method::DELETE, "/v1/tokens/{id}", admin, "Revoke a token", revoke)
            .gives::<Done>(JSON),
    ]
}

/// An empty object.
#[derive(Serialize, JsonSchema)]
pub(super) struct Done {}

/// Whose token this is.
#[derive(Serialize, JsonSchema)]
struct Identity {
    tenant: String,
    #[serde(flatten)]
    token: Token,
    limits: Quota,
}

#[derive(Serialize, JsonSchema)]
struct Tokens {
    /// Oldest first.
    tokens: Vec<Listed>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with \"role\" and \"label\"")]
struct NewToken {
    role: Role,
    /// Who or what holds it. The log names an approver by this. The default is the role.
    #[schemars(with = "Option<String>")]
    label: Option<Label>,
}

#[derive(Serialize, JsonSchema)]
struct IssuedToken {
    #[serde(flatten)]
    about: Token,
    /// The secret. It is shown only this once.
    token: String,
}

async fn whoami(Caller { token, tenant }: Caller) -> Json<Identity> {
    Json(Identity { tenant: tenant.name.clone(), token: (*token).clone(), limits: tenant.quota })
}

async fn list(State(app): State<Arc<App>>, caller: Caller) -> Result<Json<Tokens>, Problem> {
    Ok(Json(Tokens { tokens: patiently(app.store.tokens(&caller.tenant.id)).await? }))
}

async fn issue(
    State(app): State<Arc<App>>,
    caller: Caller,
    Sent(NewToken { role, label }): Sent<NewToken>,
) -> Result<Json<IssuedToken>, Problem> {
    let (about, token) = patiently(app.store.issue_token(&caller.tenant.id, role, label.as_ref()))
        .await?
        .map_err(|full: TooManyTokens| {
            Problem::new(StatusCode::CONFLICT, "too-many-tokens", full.to_string())
        })?;
    Ok(Json(IssuedToken { about, token }))
}

async fn revoke(
    State(app): State<Arc<App>>,
    caller: Caller,
    Named(id): Named<String>,
) -> Result<Json<Done>, Problem> {
    match patiently(app.store.revoke_token(&caller.tenant.id, &id)).await? {
        Revoked::Done => {
            app.tenants.catch_up(&app.store).await?;
            Ok(Json(Done {}))
        }
        Revoked::LastAdmin => Err(Problem::new(
            StatusCode::CONFLICT,
            "last-admin",
            "this is the last token with the role `admin`; issue another first",
        )),
        Revoked::Unknown => Err(Problem::not_found("there is no such token")),
    }
}
