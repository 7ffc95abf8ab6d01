//! Codex. It has Claude Code's events, but runs a call that is answered with ask, and takes an allow
//! or an unknown field for a failure. So a deny is all that it is ever told.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{
    Call, Event, Prompt, Reply, claude, folder, name_of, object, paths, text, transcript,
    translated,
};

/// Tools that touch nothing but the conversation. Most namespaces are joined to their tools' names.
const BOOKKEEPING: &str = "clockcurr_time clocksleep close_agent collaborationfollowup_task \
    collaborationinterrupt_agent collaborationlist_agents collaborationsend_message \
    collaborationwait_agent create_goal get_context_remaining get_goal list_agent_models \
    list_mcp_resource_templates list_mcp_resources multi_agent_v1close_agent \
    multi_agent_v1resume_agent multi_agent_v1send_input multi_agent_v1wait_agent new_context \
    request_user_input request_user_input_async resume_agent send_input \
    send_message_to_user_async send_user_message_async tool_search update_goal update_plan wait \
    wait_agent";
const PATCH: (&str, &str) = ("*** Begin Patch", "*** End Patch");
/// What comes before a path in a patch.
const HEADERS: [&str; 4] =
    ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];
/// It keeps a path as a URL, which loses these.
const DROPPED: [char; 3] = ['\t', '\r', '\n'];
const UNCLEAR: &str =
    "there is no telling which file a path in this patch means. Give its full path";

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
    let (mut cwd, mut sequel) = (folder(payload, "cwd")?, None);
    let tool = match name {
        "Bash" => match input["command"].as_str().and_then(patch_command) {
            Some((folder, command)) => {
                cwd.extend(folder);
                sequel = patch_in(command).and_then(|text| patch(text, &cwd));
                ("bash".to_owned(), json!({ "command": command }))
            }
            None => translated("bash", input, &[("command", "command")]),
        },
        "apply_patch" => match patch(text(input, "command")?, &cwd) {
            Some(tool) => tool,
            None => return Ok(Event::Unclear(UNCLEAR.to_owned())),
        },
        "view_image" => {
            let path = input["path"].as_str().map(|typed| resolved(&cwd, typed));
            ("read".to_owned(), json!({ "path": path.map(|it| it.display().to_string()) }))
        }
        "read_mcp_resource" => claude::resource(input),
        "spawn_agent" | "collaborationspawn_agent" => {
            translated("agent", input, &[("name", "agent_type"), ("task", "message")])
        }
        _ => (name.to_owned(), input.clone()),
    };
    // `cwd` is the call's own `workdir`, which the model chooses.
    let start = std::env::current_dir().context("the folder that Codex started in is gone")?;
    Ok(Event::Call(Box::new(Call {
        start,
        agent: payload["agent_type"].as_str().map(|name| name.replace('/', "-")),
        evidence: transcript(&payload["transcript_path"]),
        sequel,
        prompt,
        ..Call::new(name_of(payload), tool, cwd)
    })))
}

fn resolved(cwd: &Path, typed: &str) -> PathBuf {
    paths::expanded(cwd, &typed.replace(DROPPED, ""))
}

/// The patch, with the paths that Codex will really use.
fn patch(text: &str, cwd: &Path) -> Option<(String, Value)> {
    let line = |line: &str| {
        let header = HEADERS.iter().find_map(|it| Some((it, line.trim().strip_prefix(it)?)));
        match header {
            // Its versions differ over `~`, and it keeps a space that the gate would drop.
            Some((_, path)) if path.starts_with('~') && path.contains('/') => None,
            Some((_, path)) if path != path.trim_start() => None,
            Some((header, path)) if paths::climbs(path) || path.contains(DROPPED) => {
                Some(format!("{header}{}", resolved(cwd, path).to_str()?))
            }
            _ => Some(line.to_owned()),
        }
    };
    let lines: Option<Vec<_>> = text.trim().split('\n').map(line).collect();
    Some(("patch".to_owned(), json!({ "patch": lines?.join("\n") })))
}

/// A patch that is sent through the shell comes again as a call of `apply_patch`, in the folder of
/// a leading `cd`. This is that folder, and the command without the `cd`.
fn patch_command(command: &str) -> Option<(Option<&str>, &str)> {
    // Where the `cd` failed, whatever follows the patch would run in the other folder.
    let is_whole = |rest: &str| {
        let Some((head, body)) = rest.split_once('\n') else { return false };
        let mark = head.strip_prefix("apply_patch <<'").and_then(|it| it.strip_suffix('\''));
        let mut lines = body.trim_end().split('\n');
        mark.is_some_and(|mark| is_plain(mark) && lines.any(|line| line == mark))
            && lines.next().is_none()
    };
    match command.strip_prefix("cd ").and_then(|rest| rest.split_once(" && ")) {
        Some((folder, rest)) => {
            (is_plain(folder) && is_whole(rest)).then_some((Some(folder), rest))
        }
        None => command.starts_with("apply_patch").then_some((None, command)),
    }
}

/// Whether the shell, `cd` and the disk all take a word in the same way.
fn is_plain(word: &str) -> bool {
    let is_ordinary = |it: char| it.is_alphanumeric() || "/._-".contains(it);
    !word.is_empty()
        && !word.starts_with('-')
        && !word.contains("..")
        && word.chars().all(is_ordinary)
}

fn patch_in(command: &str) -> Option<&str> {
    command.get(command.find(PATCH.0)?..command.rfind(PATCH.1)? + PATCH.1.len())
}

pub(super) fn encode(payload: &Value, reply: Reply) -> Option<Value> {
    match reply {
        Reply::Ask(_) if payload["hook_event_name"] == "PermissionRequest" => None,
        Reply::Ask(reason) | Reply::Deny(reason) => claude::encode(payload, Reply::Deny(reason)),
        Reply::Allow(_) | Reply::NoOpinion => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cd_is_taken_off_only_before_a_lone_patch() {
        let lone = "apply_patch <<'EOF'\n*** Begin Patch\n*** End Patch\nEOF\n";
        assert_eq!(patch_command(&format!("cd a/b && {lone}")), Some((Some("a/b"), lone)));
        for command in [
            format!("cd gone && {lone}rm notes.txt"),
            format!("cd gone && {lone}rm notes.txt\nEOF"),
            format!("cd $HOME && {lone}"),
            format!("cd link/.. && {lone}"),
            "cd gone && apply_patch <<'EOF'; rm 'notes.txt'\nEOF".to_owned(),
        ] {
            assert_eq!(patch_command(&command), None, "{command}");
        }
    }
}
