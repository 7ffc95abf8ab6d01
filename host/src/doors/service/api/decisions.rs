//! Deciding a call.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::Method;

use super::body::{JSON, Sent};
use super::route::{Access, Route};
use super::{Caller, Problem};
use crate::base::decision::Decision;
use crate::doors::service::remote::Call;
use crate::doors::service::store::Role;
use crate::doors::service::{App, decide};

pub(super) fn routes() -> Vec<Route> {
    let route = Route::new(
        Method::POST,
        "/v1/decisions",
        Access::Role(Role::Decide),
        "Decide a tool call",
        post,
    );
    vec![route.takes::<Call>(JSON).gives::<Decision>(JSON)]
}

async fn post(
    State(app): State<Arc<App>>,
    caller: Caller,
    Sent(call): Sent<Call>,
) -> Result<Json<Decision>, Problem> {
    decide::decide(&app, &caller, call).await.map(Json)
}
