//! The events that toolgate registers for, and the handler that each must have.

use anyhow::Result;
use serde_json::{Map, Value};

use super::settings::Entry;
use super::{Invocation, Problem, Survey};
use crate::doors::agents::Agent;

/// Seconds for an event that only keeps the books.
const BOOKKEEPING_TIMEOUT: u64 = 10;
/// Gemini CLI has no `onFailure`. It runs the call if its hook is killed or exits 1, and drops the
/// user's prompt if the binary is missing. So its shell says what a failure means.
pub(super) const OR_BLOCK: &str =
    " || { echo 'toolgate: the hook failed; run toolgate doctor' >&2; exit 2; }";
pub(super) const OR_GO_ON: &str = " || true";

/// The event that gates a call, and then those that keep the books.
pub(super) fn of(agent: Agent) -> &'static [&'static str] {
    match agent {
        Agent::Claude => &["PreToolUse", "PostToolUse", "PostToolUseFailure", "UserPromptSubmit"],
        Agent::Codex => &["PreToolUse", "PostToolUse", "UserPromptSubmit"],
        Agent::Gemini => &["BeforeTool", "AfterTool", "BeforeAgent"],
        Agent::Pi => &[],
    }
}

pub(super) fn is_gate(agent: Agent, event: &str) -> bool {
    of(agent).first() == Some(&event)
}

/// The handler for an event, where `gate` is the command that gates calls.
pub(super) fn handler(gate: &Invocation, event: &str) -> Result<Map<String, Value>> {
    let (mut hook, is_gate) = (gate.clone(), is_gate(gate.agent, event));
    if !is_gate {
        hook.timeout = BOOKKEEPING_TIMEOUT;
    }
    let mut handler = Map::new();
    handler.insert("type".into(), "command".into());
    let on_failure = match hook.agent {
        Agent::Gemini if is_gate => OR_BLOCK,
        Agent::Gemini => OR_GO_ON,
        _ => "",
    };
    handler.insert("command".into(), (hook.command()? + on_failure).into());
    handler.insert("timeout".into(), hook.timeout.saturating_mul(ticks(hook.agent)).into());
    if hook.agent == Agent::Gemini {
        // Shown at each call, in place of the command.
        handler.insert("name".into(), "toolgate".into());
    } else if is_gate {
        handler.insert("onFailure".into(), "block".into());
    }
    Ok(handler)
}

/// Whether a handler's key only labels it, and so is the user's to set.
pub(super) fn is_label(key: &str) -> bool {
    ["name", "description", "statusMessage"].contains(&key)
}

/// The units of an agent's `timeout` in a second.
fn ticks(agent: Agent) -> u64 {
    if agent == Agent::Gemini { 1000 } else { 1 }
}

/// How the entries differ from a sound registration.
pub(super) fn survey(agent: Agent, entries: &[Entry]) -> Survey {
    let gate = entries.iter().find(|entry| is_gate(agent, &entry.event));
    let Some(first) = gate.or(entries.first()) else { return Survey::default() };
    let fix = first.hook.reinstall();
    let mut problems = Vec::new();
    let faults = gate.map(faults).unwrap_or_default();
    problems.extend(faults.iter().map(|cause| Problem::grave(cause, &fix)));
    for event in of(agent) {
        let is_gate = is_gate(agent, event);
        let found: Vec<_> = entries.iter().filter(|entry| entry.event == *event).collect();
        let is_alike = |hook: &Invocation| {
            (&hook.binary, hook.pins()) == (&first.hook.binary, first.hook.pins())
        };
        let cause = match found[..] {
            [] if is_gate => "has no hook, so no call is gated",
            [] => "has no hook, so toolgate knows less of a session and asks more",
            [entry] if is_alike(&entry.hook) => continue,
            [_] => "runs another binary, or with other folders, than the gate",
            _ => "runs toolgate more than once",
        };
        problems.push(Problem {
            is_grave: is_gate,
            ..Problem::grave(format!("{event} {cause}"), &fix)
        });
    }
    Survey { gate: gate.map(|entry| entry.hook.clone()), problems }
}

/// The ways in which a call could get past the gate's handler.
fn faults(entry: &Entry) -> Vec<String> {
    let Entry { event, handler, hook, .. } = entry;
    let mut faults = Vec::new();
    if handler["type"] != "command" {
        faults.push(format!("{event}'s `type` is not \"command\", so the hook does not run"));
    }
    if !entry.sees_every_tool() {
        faults
            .push(format!("{event} has the matcher {}, so other tools go ungated", entry.matcher));
    }
    if hook.agent != Agent::Gemini && handler["onFailure"] != "block" {
        faults.push(format!(
            "{event} lacks `\"onFailure\": \"block\"`, so a crash lets the call run"
        ));
    }
    let blocks = handler["command"].as_str().is_some_and(|it| it.ends_with(OR_BLOCK));
    if hook.agent == Agent::Gemini && !blocks {
        faults.push(format!("{event} does not end in `exit 2`, so a crash lets the call run"));
    }
    let usual = if hook.agent == Agent::Gemini { 60 } else { 600 };
    let seconds = handler["timeout"].as_f64().map_or(usual, |it| it as u64 / ticks(hook.agent));
    if seconds < hook.timeout {
        faults.push(format!(
            "{event} times out after {seconds} s, but the hook counts on {} s",
            hook.timeout
        ));
    }
    for key in ["async", "asyncRewake", "if", "once"] {
        if !matches!(handler[key], Value::Null | Value::Bool(false)) {
            faults.push(format!("{event} has `{key}`, so not every call waits for the hook"));
        }
    }
    faults
}
