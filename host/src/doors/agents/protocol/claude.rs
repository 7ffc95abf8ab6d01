//! Claude Code. An allow skips its prompt, and an ask raises one in every mode.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    Call, Event, Prompt, Reply, edit, folder, globs, name_of, object, paths, text, transcript,
    translated,
};
use crate::capabilities::transcript::CLAUDE_NOTICES;

/// Tools that touch nothing but the conversation. To allow some would skip their questions.
const BOOKKEEPING: &str = "AskUserQuestion BashOutput CronCreate CronDelete CronList \
    EnterPlanMode EnterWorktree ExitPlanMode ExitWorktree KillShell ListAgents \
    ListMcpResourcesTool ProposeGoal ReadNotifications RefreshMcpTools ReportFindings \
    ScheduleWakeup SendMessage StructuredOutput TaskCreate TaskGet TaskList TaskOutput TaskStop \
    TaskUpdate TodoRead TodoWrite ToolSearch";
/// Tools whose own prompt is about more than toolgate weighs. `Glob` can reach any folder by its
/// pattern.
const OWN_PROMPT: [&str; 6] = ["Agent", "ExitWorktree", "Glob", "Skill", "Task", "Workflow"];

pub(super) fn decode(payload: &Value) -> Result<Event> {
    Ok(match text(payload, "hook_event_name")? {
        "PreToolUse" => call(payload, Prompt::Native)?,
        "PermissionRequest" => call(payload, Prompt::Due)?,
        // A command that failed has still run, but a file tool has written nothing.
        "PostToolUseFailure" if payload["tool_name"] != "Bash" => Event::Other,
        "PostToolUse" | "PostToolUseFailure" => Event::Ran(name_of(payload)),
        "UserPromptSubmit" => prompt(payload),
        _ => other(payload)?,
    })
}

/// An event of another name. One that holds a call may be a gate that we would leave open.
pub(super) fn other(payload: &Value) -> Result<Event> {
    let name = text(payload, "hook_event_name")?;
    anyhow::ensure!(
        payload["tool_name"].is_null() || name.starts_with("Post") || name == "PermissionDenied",
        "its event is {name:?}; run `toolgate install` to register the right hook"
    );
    Ok(Event::Other)
}

/// A subagent's task and the program's own notices arrive as prompts too.
pub(super) fn prompt(payload: &Value) -> Event {
    let typed = payload["prompt"].as_str().filter(|_| payload["agent_id"].is_null());
    typed
        .filter(|text| !CLAUDE_NOTICES.iter().any(|mark| text.trim_start().starts_with(mark)))
        .map_or(Event::Other, |text| Event::Prompt(text.to_owned()))
}

fn call(payload: &Value, prompt: Prompt) -> Result<Event> {
    let (name, input) = (text(payload, "tool_name")?, object(payload, "tool_input")?);
    let cwd = folder(payload, "cwd")?;
    let known = translate(name, input).map(|tool| with_real_path(tool, &cwd));
    if known.is_none() && BOOKKEEPING.split_whitespace().any(|known| known == name) {
        return Ok(Event::Other);
    }
    let vouch = known.is_some()
        && !OWN_PROMPT.contains(&name)
        && !is_set(&input["dangerouslyDisableSandbox"])
        && payload["permission_mode"] != "plan";
    let tool = known.unwrap_or_else(|| (name.to_owned(), input.clone()));
    let call = Call::new(name_of(payload), tool, cwd);
    // `cwd` follows every `cd`.
    let start = std::env::var_os("CLAUDE_PROJECT_DIR").map(PathBuf::from);
    let start = start.filter(|it| it.is_absolute()).unwrap_or_else(|| call.cwd.clone());
    Ok(Event::Call(Box::new(Call {
        start,
        agent: payload["agent_type"].as_str().map(|name| name.replace('/', "-")),
        evidence: transcript(&payload["transcript_path"]),
        vouch,
        prompt,
        ..call
    })))
}

fn translate(name: &str, input: &Value) -> Option<(String, Value)> {
    let as_ = |tool, names| Some(translated(tool, input, names));
    match name {
        "Bash" => as_("bash", &[("command", "command")]),
        "Monitor" if input["command"].is_string() => as_("bash", &[("command", "command")]),
        "Monitor" => Some(translated("web_fetch", input.get("ws")?, &[("url", "url")])),
        "PowerShell" => as_("powershell", &[("command", "command")]),
        "Read" => as_("read", &[("path", "file_path")]),
        "Write" => as_("write", &[("path", "file_path"), ("content", "content")]),
        "Edit" => Some(edit(&input["file_path"], [input])),
        "MultiEdit" => {
            Some(edit(&input["file_path"], input["edits"].as_array().into_iter().flatten()))
        }
        "NotebookEdit" => as_(
            "edit",
            &[
                ("path", "notebook_path"),
                ("cell", "cell_id"),
                ("mode", "edit_mode"),
                ("source", "new_source"),
            ],
        ),
        "Grep" => Some(grep(input)),
        "Glob" => as_("find", &[("pattern", "pattern"), ("path", "path")]),
        "WebFetch" => as_("web_fetch", &[("url", "url")]),
        "WebSearch" => as_("web_search", &[("query", "query")]),
        "Skill" => as_("skill", &[("name", "skill")]),
        "Agent" | "Task" => as_("agent", &[("name", "subagent_type"), ("task", "prompt")]),
        "Workflow" => as_("agent", &[("name", "name"), ("task", "script"), ("path", "scriptPath")]),
        "ExitWorktree" if input["action"] == "remove" && is_set(&input["discard_changes"]) => {
            Some(("bash".to_owned(), json!({ "command": "git worktree remove --force ." })))
        }
        "ReadMcpResourceTool" | "ReadMcpResourceDirTool" => Some(resource(input)),
        _ if name.starts_with("mcp__") => Some((name.to_owned(), input.clone())),
        _ => None,
    }
}

/// Spaces, and commas outside braces, part its `glob` into several.
fn grep(input: &Value) -> (String, Value) {
    let (tool, mut call) = translated("grep", input, &[("pattern", "pattern"), ("path", "path")]);
    let mut depth = 0_usize;
    let parts = input["glob"].as_str().unwrap_or_default().split(|letter| {
        depth = match letter {
            '{' => depth + 1,
            '}' => depth.saturating_sub(1),
            _ if paths::is_space(letter) => 0,
            _ => depth,
        };
        paths::is_space(letter) || (letter == ',' && depth == 0)
    });
    if let Some(glob) = globs::filter(parts) {
        call["glob"] = glob.into();
    }
    (tool, call)
}

/// Only some of its tools resolve their path before the hook sees it.
fn with_real_path((tool, mut input): (String, Value), cwd: &Path) -> (String, Value) {
    let is_on_files = ["read", "write", "edit", "grep", "find"].contains(&&*tool);
    if let Some(typed) = input["path"].as_str().filter(|_| is_on_files) {
        let path = paths::expanded(cwd, typed.trim_matches(paths::is_space));
        input["path"] = path.to_string_lossy().into();
    }
    (tool, input)
}

/// Reading an MCP server's resource is a call of that server. A local file's is a read of it too.
pub(super) fn resource(input: &Value) -> (String, Value) {
    let (tool, mut call) = translated("mcp", input, &[("server", "server")]);
    call["tool"] = "read_resource".into();
    call["arguments"] = json!({ "uri": input["uri"] });
    if let Some(path) = input["uri"].as_str().and_then(paths::of_url) {
        call["arguments"]["path"] = path.to_string_lossy().into();
    }
    (tool, call)
}

/// A model may write `"true"`, and the program may take that.
fn is_set(flag: &Value) -> bool {
    !flag.is_null() && *flag != false
}

pub(super) fn encode(payload: &Value, reply: Reply) -> Option<Value> {
    let event = &payload["hook_event_name"];
    let (decision, reason) = match reply {
        Reply::Deny(reason) if event == "PermissionRequest" => {
            let decision = json!({ "behavior": "deny", "message": reason });
            return Some(
                json!({ "hookSpecificOutput": { "hookEventName": event, "decision": decision } }),
            );
        }
        // Its allow would answer the user's own ask rules, and Codex's question about its sandbox.
        _ if event == "PermissionRequest" => return None,
        Reply::NoOpinion => return None,
        Reply::Allow(reason) => ("allow", reason),
        Reply::Ask(reason) => ("ask", reason),
        Reply::Deny(reason) => ("deny", reason),
    };
    Some(json!({ "hookSpecificOutput": {
        "hookEventName": event,
        "permissionDecision": decision,
        "permissionDecisionReason": reason,
    } }))
}
