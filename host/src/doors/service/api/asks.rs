//! The approver's side of an ask that waits.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{Method, StatusCode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::body::{JSON, Named, Sent};
use super::route::{Access, Route};
use super::tokens::Done;
use super::{Caller, Problem};
use crate::doors::service::App;
use crate::doors::service::asks::Ask;
use crate::doors::service::reading::{in_turn, slowly};
use crate::doors::service::store::{Answered, Role, patiently};
use crate::gate::Consent;

const REASON_BYTES: usize = 1000;

pub(super) fn routes() -> Vec<Route> {
    let approve = Access::Role(Role::Approve);
    vec![
        Route::new(Method::GET, "/v1/asks", approve, "List the asks that wait", list)
            .gives::<Asks>(JSON),
        Route::new(Method::POST, "/v1/asks/{id}", approve, "Answer an ask", answer)
            .takes::<AskAnswer>(JSON)
            .gives::<Done>(JSON),
    ]
}

#[derive(Serialize, JsonSchema)]
struct Asks {
    /// Oldest first. Beyond 200 asks or 4 MiB, the rest follow as these are answered.
    asks: Vec<Ask>,
}

/// An approver's answer.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with \"decision\"")]
struct AskAnswer {
    decision: Choice,
    /// For the agent and the log.
    reason: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Choice {
    Allow,
    Deny,
}

async fn list(State(app): State<Arc<App>>, caller: Caller) -> Result<Json<Asks>, Problem> {
    let _turn = in_turn(&caller.tenant).await?;
    let shown = patiently(app.store.pending_asks(&caller.tenant.id)).await?;
    let parse =
        move || Ok(shown.iter().map(|it| serde_json::from_str(it)).collect::<Result<_, _>>()?);
    Ok(Json(Asks { asks: slowly(&app, parse).await? }))
}

async fn answer(
    State(app): State<Arc<App>>,
    Caller { token, .. }: Caller,
    Named(id): Named<String>,
    Sent(AskAnswer { decision, reason }): Sent<AskAnswer>,
) -> Result<Json<Done>, Problem> {
    let reason = reason.as_deref().unwrap_or_default().trim();
    if reason.len() > REASON_BYTES || reason.contains('\0') {
        let cause = format!("`reason` can have {REASON_BYTES} bytes at most, and no NUL");
        return Err(Problem::bad_request(cause));
    }
    let colon = if reason.is_empty() { "" } else { ": " };
    let said = |verb| format!("{verb} by {} (token {:.8}){colon}{reason}", token.label, token.id);
    let consent = match decision {
        Choice::Allow => Consent::Given(said("approved")),
        Choice::Deny => Consent::Refused(said("refused")),
    };
    match patiently(app.store.answer_ask(&token, &id, &consent)).await? {
        Answered::Taken(replica) => {
            if replica == app.lobby.replica {
                app.lobby.wake(&id);
            }
            Ok(Json(Done {}))
        }
        Answered::OwnAsk => Err(Problem::new(
            StatusCode::FORBIDDEN,
            "own-ask",
            "a token cannot answer its own ask; use another with the role `approve`",
        )),
        Answered::TooLate => Err(Problem::new(
            StatusCode::CONFLICT,
            "settled",
            "this ask has been answered, or its call no longer waits",
        )),
        Answered::Unknown => Err(Problem::not_found("there is no such ask")),
    }
}
