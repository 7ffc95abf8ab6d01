//! Asking the person through their MCP client, by elicitation.
//!
//! Before protocol 2026-07-28 the server sends the question and waits. Since then it returns the
//! question, and the client repeats the call with the answer. Either way the answer travels beside
//! the tool's arguments, where a model cannot write.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use indexmap::IndexMap;
use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequestParams, ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction,
    InputRequest, InputRequiredResult, JsonObject, ProtocolVersion,
};
use rmcp::service::{RequestContext, ServiceError};
use serde_json::json;
use uuid::Uuid;

use crate::base::deadline::lock;
use crate::parts::asking::describe;
use crate::stores::grants::Ask;

/// The name of the question, and of its one field.
const KEY: &str = "consent";
/// Questions that may await an answer. Beyond that the oldest lapses.
const OPEN: usize = 64;
const LATE: &str = "The user did not answer in time";

pub(super) enum Reply {
    Yes(Box<Ask>),
    /// With what happened instead.
    No(&'static str),
}

pub(super) enum Asked {
    Answered(Reply),
    /// The answer will come with a repeat of the call.
    Returned(InputRequiredResult),
    /// The client cannot ask.
    Nobody,
}

struct Open {
    arguments: Option<JsonObject>,
    ask: Box<Ask>,
    since: Instant,
    patience: Duration,
}

/// The questions that were returned. They stay here, and the client holds only a random handle.
#[derive(Default)]
pub(super) struct Questions(Mutex<IndexMap<String, Open>>);

impl Questions {
    pub(super) async fn ask(
        &self,
        call: &CallToolRequestParams,
        context: &RequestContext<RoleServer>,
        ask: Box<Ask>,
        patience: Duration,
    ) -> Result<Asked> {
        let offered = context.client_capabilities().and_then(|it| it.elicitation);
        if !offered.is_some_and(|it| it.supports_form()) {
            return Ok(Asked::Nobody);
        }
        let question = question(&ask)?;
        let version = context.protocol_version();
        if version.is_none_or(|it| it.as_str() < ProtocolVersion::V_2026_07_28.as_str()) {
            let answer = context.peer.create_elicitation_with_timeout(question, Some(patience));
            return Ok(Asked::Answered(match answer.await {
                Ok(answer) => read(&answer, ask),
                Err(ServiceError::Timeout { .. }) => Reply::No(LATE),
                Err(_) => Reply::No("The client could not ask the user"),
            }));
        }

        let (handle, mut open) = (Uuid::new_v4().simple().to_string(), lock(&self.0));
        if open.len() >= OPEN {
            open.shift_remove_index(0);
        }
        let arguments = call.arguments.clone();
        open.insert(handle.clone(), Open { arguments, ask, since: Instant::now(), patience });
        let requests = [(KEY.to_owned(), InputRequest::Elicitation(ElicitRequest::new(question)))];
        Ok(Asked::Returned(InputRequiredResult::new(Some(requests.into()), Some(handle))))
    }

    /// The answer that a call brings, if it repeats one that was asked about. A handle works once.
    pub(super) fn answer_in(&self, call: &CallToolRequestParams) -> Option<Reply> {
        let open = lock(&self.0).shift_remove(call.request_state.as_ref()?)?;
        let answer = call.input_responses.as_ref()?.get(KEY)?;
        let answer = serde_json::from_value(answer.clone()).ok()?;
        let in_time = open.since.elapsed() <= open.patience;
        (open.arguments == call.arguments)
            .then(|| if in_time { read(&answer, open.ask) } else { Reply::No(LATE) })
    }
}

/// It has a field to tick, since some clients accept an empty form without showing it.
fn question(ask: &Ask) -> Result<ElicitRequestParams> {
    let field = json!({ "type": "boolean", "title": "Send this task, once", "default": false });
    let form = json!({ "type": "object", "properties": { KEY: field }, "required": [KEY] });
    Ok(ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: describe(ask, false),
        requested_schema: serde_json::from_value(form)?,
    })
}

fn read(answer: &ElicitResult, ask: Box<Ask>) -> Reply {
    let is_ticked = answer.content.as_ref().is_some_and(|form| form[KEY] == true);
    match answer.action {
        ElicitationAction::Accept if is_ticked => Reply::Yes(ask),
        ElicitationAction::Cancel => Reply::No("The user dismissed the question"),
        _ => Reply::No("The user declined"),
    }
}
