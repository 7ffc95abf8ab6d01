//! Gemini CLI. A hook only tightens: an allow leaves its own rules and prompt as they are.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{
    Call, Event, Prompt, Reply, edit, folder, name_of, object, text, transcript, translated,
};

/// Tools that touch nothing but the conversation.
const BOOKKEEPING: &str = "ask_user complete_task enter_plan_mode exit_plan_mode \
    get_internal_docs update_topic write_todos";
/// What follows these in a prompt is not the user's.
const ADDED: [&str; 3] =
    ["--- Content from referenced files ---", "<session_context>", "<hook_context>"];

pub(super) fn decode(payload: &Value) -> Result<Event> {
    Ok(match text(payload, "hook_event_name")? {
        "BeforeTool" => call(payload)?,
        "AfterTool" => Event::Ran(name_of(payload)),
        "BeforeAgent" => {
            let prompt = payload["prompt"].as_str().unwrap_or_default();
            let end = ADDED.iter().filter_map(|mark| prompt.find(mark)).min();
            Event::Prompt(prompt.split_at(end.unwrap_or(prompt.len())).0.trim().to_owned())
        }
        name => {
            ensure!(
                payload["tool_name"].is_null(),
                "its event is {name:?}; run `toolgate install` to register the right hook"
            );
            Event::Other
        }
    })
}

fn call(payload: &Value) -> Result<Event> {
    let (name, input) = (text(payload, "tool_name")?, object(payload, "tool_input")?);
    let mcp = Some(&payload["mcp_context"]).filter(|it| it.is_object());
    if mcp.is_none() && BOOKKEEPING.split_whitespace().any(|known| known == name) {
        return Ok(Event::Other);
    }
    let tool = match mcp {
        Some(mcp) => {
            let (server, tool) = (text(mcp, "server_name")?, text(mcp, "tool_name")?);
            (format!("mcp__{server}__{tool}"), input.clone())
        }
        None => translate(name, input),
    };
    let mut call = Call::new(name_of(payload), tool, folder(payload, "cwd")?);
    if call.tool == "bash" {
        call.cwd.extend(input["dir_path"].as_str());
    }
    call.evidence = transcript(&payload["transcript_path"]);
    // A server with `trust: true` runs a call that is answered with ask.
    call.prompt =
        if name.starts_with("mcp_") || mcp.is_some() { Prompt::Never } else { Prompt::IfAttended };
    Ok(Event::Call(Box::new(call)))
}

fn translate(name: &str, input: &Value) -> (String, Value) {
    let as_ = |tool, names| translated(tool, input, names);
    match name {
        "run_shell_command" => as_("bash", &[("command", "command")]),
        "read_file" => as_("read", &[("path", "file_path")]),
        "write_file" => as_("write", &[("path", "file_path"), ("content", "content")]),
        "replace" => edit(&input["file_path"], [input]),
        "list_directory" => as_("ls", &[("path", "dir_path")]),
        "glob" => as_("find", &[("pattern", "pattern"), ("path", "dir_path")]),
        "grep_search" | "search_file_content" => as_(
            "grep",
            &[("pattern", "pattern"), ("path", "dir_path"), ("glob", "include_pattern")],
        ),
        "web_fetch" => {
            let words = input["prompt"].as_str().unwrap_or_default().split_whitespace();
            let urls =
                input["url"].as_str().into_iter().chain(words.filter(|it| it.contains("://")));
            let urls: Vec<_> = urls.collect();
            ("web_fetch".to_owned(), json!({ "url": urls.first(), "urls": urls }))
        }
        "google_web_search" => as_("web_search", &[("query", "query")]),
        "activate_skill" => as_("skill", &[("name", "name")]),
        "invoke_agent" => as_("agent", &[("name", "agent_name"), ("task", "prompt")]),
        _ => (name.to_owned(), input.clone()),
    }
}

pub(super) fn encode(reply: Reply) -> Option<Value> {
    match reply {
        Reply::Allow(_) => Some(json!({ "decision": "allow" })),
        Reply::Ask(reason) => {
            Some(json!({ "decision": "ask", "reason": reason, "systemMessage": reason }))
        }
        Reply::Deny(reason) => {
            Some(json!({ "decision": "deny", "reason": reason, "systemMessage": reason }))
        }
        Reply::NoOpinion => None,
    }
}
