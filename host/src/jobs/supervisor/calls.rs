//! From an ACP tool call to the calls that the gate knows, which have Pi's names and inputs.

use agent_client_protocol::v1::schema::{ToolCallContent, ToolCallUpdateFields, ToolKind};
use indexmap::IndexSet;
use serde_json::{Value, json};

const PATH_KEYS: [&str; 6] =
    ["path", "file_path", "target_file", "filePath", "target_directory", "directory"];

/// Never empty, and all must be allowed. A call that lacks its command or path is refused by the gate.
pub(super) fn of(call: &ToolCallUpdateFields) -> Vec<(String, Value)> {
    let input = call.raw_input.as_ref().unwrap_or(&Value::Null);
    let located = call.locations.iter().flatten().map(|it| &it.path);
    let changed = call.content.iter().flatten().filter_map(|content| match content {
        ToolCallContent::Diff(diff) => Some(&diff.path),
        _ => None,
    });
    let named = PATH_KEYS.iter().filter_map(|key| input[key].as_str());
    let mut paths: IndexSet<_> =
        located.chain(changed).map(|it| it.to_str()).chain(named.map(Some)).collect();
    if paths.is_empty() {
        paths.insert(None);
    }
    let each = |tool: &str, input: &dyn Fn(Option<&str>) -> Value| {
        paths.iter().map(|path| (tool.to_owned(), input(*path))).collect()
    };
    let one = |tool: &str, input| vec![(tool.to_owned(), input)];
    match call.kind {
        Some(ToolKind::Execute) => one("bash", json!({ "command": input["command"] })),
        Some(ToolKind::Read) => each("read", &|path| json!({ "path": path })),
        Some(ToolKind::Search) => {
            each("grep", &|path| json!({ "pattern": input["pattern"], "path": path }))
        }
        Some(ToolKind::Edit) => each("edit", &|path| json!({ "path": path })),
        Some(ToolKind::Delete | ToolKind::Move) => each("patch", &|path| {
            let path = path.filter(|path| !path.contains(['\n', '\r']));
            json!({ "patch": path.map(|path| format!("*** Begin Patch\n*** Delete File: {path}\n*** End Patch")) })
        }),
        Some(ToolKind::Fetch) => one("web_fetch", json!({ "url": input["url"] })),
        // Under a name of our own, since the agent's could be one that the gate takes for harmless.
        _ => one("grok_tool", json!({ "title": call.title, "arguments": input })),
    }
}

/// Whether it changes files by its kind, and so must never run unasked.
pub(super) fn is_change(kind: ToolKind) -> bool {
    matches!(kind, ToolKind::Edit | ToolKind::Delete | ToolKind::Move)
}
