//! Codex. It has Claude Code's events, but runs a call that is answered with ask, and takes an allow
//! or an unknown field for a failure. So a deny is all that it is ever told.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{
    Call, Event, Prompt, Reply, claude, folder, name_of, object, text, transcript, translated,
};

/// Tools that touch nothing but the conversation.
const BOOKKEEPING: &str = "close_agent list_mcp_resource_templates list_mcp_resources \
    request_user_input resume_agent send_input tool_search update_plan wait wait_agent";
const PATCH: (&str, &str) = ("*** Begin Patch", "*** End Patch");

pub(super) fn decode(payload: &Value) -> Result<Event> {
    Ok(match text(payload, "hook_event_name")? {
        "PreToolUse" => call(payload, Prompt::Never)?,
        "PermissionRequest" => call(payload, Prompt::Due)?,
        "PostToolUse" => Event::Ran(name_of(payload)),
        "UserPromptSubmit" => claude::prompt(payload),
        _ => claude::other(payload)?,
    })
}

fn call(payload: &Value, prompt: Prompt) -> Result<Event> {
    let name = text(payload, "tool_name")?;
    if BOOKKEEPING.split_whitespace().any(|known| known == name) {
        return Ok(Event::Other);
    }
    let input = object(payload, "tool_input")?;
    let tool = match name {
        "Bash" => translated("bash", input, &[("command", "command")]),
        "apply_patch" => patch(text(input, "command")?),
        "view_image" => translated("read", input, &[("path", "path")]),
        "spawn_agent" => translated("agent", input, &[("name", "agent_type"), ("task", "message")]),
        _ => (name.to_owned(), input.clone()),
    };
    Ok(Event::Call(Box::new(Call {
        // `cwd` is the call's own `workdir`, which the model chooses.
        start: std::env::current_dir().context("the folder that Codex started in is gone")?,
        agent: payload["agent_type"].as_str().map(|name| name.replace('/', "-")),
        evidence: transcript(&payload["transcript_path"]),
        sequel: input["command"].as_str().filter(|_| name == "Bash").and_then(patch_in).map(patch),
        prompt,
        ..Call::new(name_of(payload), tool, folder(payload, "cwd")?)
    })))
}

fn patch(text: &str) -> (String, Value) {
    ("patch".to_owned(), json!({ "patch": text.trim() }))
}

/// A patch that is sent through the shell comes again as a call of `apply_patch`.
fn patch_in(command: &str) -> Option<&str> {
    let (start, end) = (command.find(PATCH.0)?, command.rfind(PATCH.1)?);
    command.get(start..end + PATCH.1.len()).filter(|_| command.starts_with("apply_patch"))
}

pub(super) fn encode(payload: &Value, reply: Reply) -> Option<Value> {
    match reply {
        Reply::Ask(_) if payload["hook_event_name"] == "PermissionRequest" => None,
        Reply::Ask(reason) | Reply::Deny(reason) => claude::encode(payload, Reply::Deny(reason)),
        Reply::Allow(_) | Reply::NoOpinion => None,
    }
}
