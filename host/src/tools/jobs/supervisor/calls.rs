//! From the agent's tool calls to those that the gate knows, which have Pi's names and inputs.

use std::path::Path;

use agent_client_protocol::v1::schema::{ToolCallContent, ToolCallUpdate, ToolKind};
use anyhow::{Result, ensure};
use indexmap::IndexSet;
use serde_json::{Value, json};

/// All must be allowed. One that lacks its command or path is refused by the gate.
pub(super) type Calls = Vec<(&'static str, Value)>;

const PATH_KEYS: [&str; 4] = ["path", "file_path", "target_file", "target_directory"];

/// A call of one of the Grok CLI's tools. Its bookkeeping needs no decision.
pub(super) fn named(tool: &str, input: &Value, cwd: &Path) -> Result<Calls> {
    ensure!(input.is_object(), "the call is too long to be checked; do it in smaller steps");
    let path = |key: &str| input[key].as_str().map(|path| literal(path, cwd)).transpose();
    Ok(vec![match tool {
        "run_terminal_command" | "monitor" => ("bash", json!({ "command": input["command"] })),
        "read_file" => ("read", json!({ "path": path("target_file")? })),
        "list_dir" => ("ls", json!({ "path": path("target_directory")? })),
        "grep" => {
            let (pattern, glob) = (&input["pattern"], &input["glob"]);
            ("grep", json!({ "pattern": pattern, "glob": glob, "path": path("path")? }))
        }
        "write" => ("write", json!({ "path": path("file_path")?, "content": input["content"] })),
        "search_replace" => {
            let edit = json!({ "oldText": input["old_string"], "newText": input["new_string"] });
            ("edit", json!({ "path": path("file_path")?, "edits": [edit] }))
        }
        "web_fetch" => ("web_fetch", json!({ "url": input["url"] })),
        "web_search" => ("web_search", json!({ "query": input["query"] })),
        "todo_write"
        | "get_command_or_subagent_output"
        | "wait_commands_or_subagents"
        | "kill_command_or_subagent" => return Ok(Vec::new()),
        _ => unknown(Some(tool), input),
    }])
}

/// A call as a permission request has it.
pub(super) fn requested(update: &ToolCallUpdate, cwd: &Path) -> Result<Calls> {
    let call = &update.fields;
    let input = call.raw_input.as_ref().unwrap_or(&Value::Null);
    if let Some(tool) = update.meta.as_ref().and_then(|it| it.get("x.ai/tool")?["name"].as_str()) {
        return named(tool, input, cwd);
    }
    let located = call.locations.iter().flatten().map(|it| &it.path);
    let changed = call.content.iter().flatten().filter_map(|content| match content {
        ToolCallContent::Diff(diff) => Some(&diff.path),
        _ => None,
    });
    let typed = PATH_KEYS.iter().filter_map(|key| input[key].as_str());
    let paths = located.chain(changed).filter_map(|it| it.to_str()).chain(typed);
    let mut paths =
        paths.map(|path| literal(path, cwd).map(Some)).collect::<Result<IndexSet<_>>>()?;
    if paths.is_empty() {
        paths.insert(None);
    }
    let each = |tool, input: &dyn Fn(Option<&str>) -> Value| {
        paths.iter().map(|path| (tool, input(path.as_deref()))).collect()
    };
    Ok(match call.kind {
        Some(ToolKind::Execute) => vec![("bash", json!({ "command": input["command"] }))],
        Some(ToolKind::Read) => each("read", &|path| json!({ "path": path })),
        Some(ToolKind::Search) => {
            each("grep", &|path| json!({ "pattern": input["pattern"], "path": path }))
        }
        Some(ToolKind::Edit) => each("edit", &|path| json!({ "path": path })),
        Some(ToolKind::Delete | ToolKind::Move) => each(
            "patch",
            &|path| json!({ "patch": path.map(|path| format!("*** Begin Patch\n*** Delete File: {path}\n*** End Patch")) }),
        ),
        Some(ToolKind::Fetch) => vec![("web_fetch", json!({ "url": input["url"] }))],
        _ => vec![unknown(call.title.as_deref(), input)],
    })
}

/// Under a name of our own, since the agent's could be one that the gate takes for harmless.
fn unknown(name: Option<&str>, input: &Value) -> (&'static str, Value) {
    ("grok_tool", json!({ "name": name, "arguments": input }))
}

/// A path that means the same file to the gate as to the agent, which strips quotes and spaces, and
/// takes a file with other kinds of space in its name for one that is missing.
fn literal(path: &str, cwd: &Path) -> Result<String> {
    let is_stripped = |it: char| it.is_whitespace() || it == '"' || it == '\'';
    ensure!(
        path.trim_matches(is_stripped) == path && !path.contains(char::is_control),
        "write the path {path:?} without quotes, spaces around it or control characters"
    );
    let file = cwd.join(path);
    let plain = |name: &std::ffi::OsStr| name.to_string_lossy().replace(char::is_whitespace, " ");
    if let Some((folder, name)) = file.parent().zip(file.file_name()).filter(|_| !file.exists()) {
        let (mut entries, name) = (folder.read_dir().into_iter().flatten().flatten(), plain(name));
        ensure!(
            !name.contains(' ') || entries.all(|it| plain(&it.file_name()) != name),
            "{path:?} differs from a file's name in its spaces; write that name exactly"
        );
    }
    // The gate, like Pi, would drop the `@`.
    Ok(if path.starts_with('@') { format!("./{path}") } else { path.to_owned() })
}

/// Whether a call of this kind must never run unasked.
pub(super) fn is_gated(kind: ToolKind) -> bool {
    use ToolKind::{Delete, Edit, Execute, Move, Read};
    matches!(kind, Read | Execute | Edit | Delete | Move)
}
