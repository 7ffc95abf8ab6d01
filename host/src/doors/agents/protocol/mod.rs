//! What each agent sends to a hook, and the answers that it honours.

mod claude;
mod codex;
mod gemini;
mod globs;
mod paths;
pub(crate) mod pi;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Agent;

/// One message from an agent.
pub(crate) struct Message {
    pub(crate) session: Option<String>,
    pub(crate) event: Event,
}

pub(crate) enum Event {
    /// A call is about to run.
    Call(Box<Call>),
    /// A call whose target cannot be told, and how to make it again so that it can.
    Unclear(String),
    /// The call of this name has run.
    Ran(Value),
    /// The user has typed a turn.
    Prompt(String),
    /// A session with a person has started, and can take its children's asks.
    Listen,
    /// Nothing that toolgate has an opinion on.
    Other,
}

/// A tool call, with Pi's tool names and inputs.
pub(crate) struct Call {
    /// Equal in the event that says that it ran.
    pub(crate) name: Value,
    pub(crate) tool: String,
    pub(crate) input: Value,
    pub(crate) cwd: PathBuf,
    /// The folder that the agent started in.
    pub(crate) start: PathBuf,
    /// The kind of subagent, which selects per-agent config.
    pub(crate) agent: Option<String>,
    pub(crate) evidence: Evidence,
    /// Whether an allow is sent as one. Not where it would skip a prompt that is about something
    /// else than what toolgate has weighed, such as leaving the agent's sandbox.
    pub(crate) vouch: bool,
    pub(crate) prompt: Prompt,
    /// The tool and input as which the agent will present this same call again.
    pub(crate) sequel: Option<(String, Value)>,
}

/// Where the user's own turns are.
#[derive(Clone)]
pub(crate) enum Evidence {
    Transcript(PathBuf),
    Turns(Vec<String>),
    None,
}

/// How the agent can put an ask to its person.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Prompt {
    /// It prompts, or refuses where it has nobody.
    Native,
    /// It prompts, but misbehaves where it has nobody, so the config must say that it has.
    IfAttended,
    /// It is about to prompt anyway.
    Due,
    /// It shows toolgate's own dialogs.
    Dialog,
    Never,
}

/// A hook's answer to a call.
pub(crate) enum Reply {
    Allow(String),
    Ask(String),
    Deny(String),
    NoOpinion,
}

impl Call {
    /// A call in the folder that the agent started in, of which no more is known.
    fn new(name: Value, (tool, input): (String, Value), cwd: PathBuf) -> Self {
        Self {
            name,
            tool,
            input,
            start: cwd.clone(),
            cwd,
            agent: None,
            evidence: Evidence::None,
            vouch: true,
            prompt: Prompt::Never,
            sequel: None,
        }
    }
}

/// Reads a payload.
pub(crate) fn decode(agent: Agent, payload: &Value) -> Result<Message> {
    let (session, event) = match agent {
        Agent::Claude => (payload["session_id"].as_str(), claude::decode(payload)),
        Agent::Codex => (payload["session_id"].as_str(), codex::decode(payload)),
        Agent::Gemini => (payload["session_id"].as_str(), gemini::decode(payload)),
        Agent::Pi => (pi::session(payload), pi::decode(payload)),
    };
    let event = event.with_context(|| format!("this is no payload of {}", agent.title()))?;
    Ok(Message { session: session.filter(|id| !id.is_empty()).map(String::from), event })
}

/// What to print, if anything.
pub(crate) fn encode(agent: Agent, payload: &Value, reply: Reply) -> Option<Value> {
    match agent {
        Agent::Claude => claude::encode(payload, reply),
        Agent::Codex => codex::encode(payload, reply),
        Agent::Gemini => gemini::encode(reply),
        Agent::Pi => Some(pi::encode(reply)),
    }
}

fn text<'a>(object: &'a Value, key: &str) -> Result<&'a str> {
    object[key].as_str().with_context(|| format!("`{key}` is missing, or is not text"))
}

fn object<'a>(object: &'a Value, key: &str) -> Result<&'a Value> {
    Some(&object[key]).filter(|it| it.is_object()).with_context(|| format!("`{key}` is no object"))
}

fn folder(object: &Value, key: &str) -> Result<PathBuf> {
    let folder = PathBuf::from(text(object, key)?);
    ensure!(folder.is_absolute(), "`{key}` is not an absolute path");
    Ok(folder)
}

fn transcript(path: &Value) -> Evidence {
    path.as_str().map_or(Evidence::None, |path| Evidence::Transcript(path.into()))
}

/// The name of a call in the three agents that run command hooks.
fn name_of(payload: &Value) -> Value {
    match payload["tool_use_id"].as_str() {
        Some(id) => id.into(),
        None => json!([payload["tool_name"], payload["tool_input"]]),
    }
}

/// The call of Pi's `tool`, whose arguments have these names in `input`.
fn translated(tool: &str, input: &Value, names: &[(&str, &str)]) -> (String, Value) {
    let arguments = names.iter().filter(|(_, native)| !input[native].is_null());
    let arguments = arguments.map(|(name, native)| ((*name).to_owned(), input[native].clone()));
    (tool.to_owned(), Value::Object(arguments.collect()))
}

/// An `edit`, from objects that each have `old_string` and `new_string`.
fn edit<'a>(path: &Value, edits: impl IntoIterator<Item = &'a Value>) -> (String, Value) {
    let edit = |it: &Value| json!({ "oldText": it["old_string"], "newText": it["new_string"] });
    let edits: Vec<_> = edits.into_iter().map(edit).collect();
    ("edit".to_owned(), json!({ "path": path, "edits": edits }))
}
