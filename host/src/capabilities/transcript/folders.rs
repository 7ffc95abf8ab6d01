//! The folders that an agent counts as its workspace, from its record of a session. No hook's
//! payload names them.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::path::{Path, PathBuf};

use memchr::memmem::Finder;
use serde_json::Value;

use super::{Agent, MAX_BYTES, blocks, texts};

/// The folders as they last were. A transcript that cannot be read names none.
pub(crate) fn folders(agent: Agent, transcript: &Path) -> Vec<PathBuf> {
    let is_fit = transcript.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_BYTES);
    let file = is_fit.then(|| File::open(transcript).ok()).flatten();
    let named = file.and_then(|file| named(agent, &mut BufReader::with_capacity(1 << 16, file)));
    named.into_iter().flatten().filter(|it| it.is_absolute()).collect()
}

fn named(agent: Agent, file: &mut (impl BufRead + Seek)) -> Option<Vec<PathBuf>> {
    match agent {
        Agent::Claude => last(file, "additionalWorkingDirectories", &["/attachment/snapshot"]),
        Agent::Codex => {
            last(file, "runtime_workspace_roots", &["/payload", "/payload/thread_settings"])
        }
        Agent::Gemini => last(file, "directories", &["", "/$set"]).or_else(|| at_start(file)),
        Agent::Pi => None,
    }
}

/// The last list named `key` in one of these places of a row. It holds
/// one row at a time, and parses only those that have the key.
fn last(file: &mut impl BufRead, key: &str, places: &[&str]) -> Option<Vec<PathBuf>> {
    let quoted = format!("\"{key}\"");
    let (finder, mut line, mut found) = (Finder::new(&quoted), Vec::new(), None);
    while file.read_until(b'\n', &mut line).ok()? > 0 {
        let row = finder.find(&line).map_or(Value::Null, |_| row(&String::from_utf8_lossy(&line)));
        if let Some(list) = places.iter().find_map(|place| row.pointer(place)?.get(key)) {
            found = Some(blocks(list).iter().filter_map(Value::as_str).map(Into::into).collect());
        }
        line.clear();
    }
    found
}

/// Gemini CLI lists those that it started with only in its first message to the model.
fn at_start(file: &mut (impl BufRead + Seek)) -> Option<Vec<PathBuf>> {
    file.rewind().ok()?;
    let lines = file.lines().map_while(Result::ok).filter(|line| !line.trim().is_empty());
    let mut rows = lines.map(|line| row(&line));
    // A subagent's first message is a model's.
    rows.next().filter(|header| header["kind"] != "subagent")?;
    let first = rows.find(|row| row.get("type").is_some())?;
    let context = texts(&first["content"]).next()?.strip_prefix("<session_context>")?;
    // Text of the repository's follows the program's own few lines.
    let mut list = context.lines().skip(1).take_while(|line| !line.is_empty());
    list.find(|line| *line == "- **Workspace Directories:**")?;
    Some(list.map_while(|line| line.strip_prefix("  - ")).map(Into::into).collect())
}

fn row(line: &str) -> Value {
    serde_json::from_str(line.trim_start_matches('\u{feff}')).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use serde_json::json;

    use super::*;

    fn of(agent: Agent, rows: &[Value]) -> Vec<PathBuf> {
        let text: String = rows.iter().map(|row| format!("{row}\r\n")).collect();
        named(agent, &mut Cursor::new(format!("\u{feff}{text}{{\"cut"))).unwrap_or_default()
    }

    #[test]
    fn the_last_list_counts_and_a_tools_input_does_not() {
        let snapshot = |list| json!({ "attachment": { "snapshot": { "additionalWorkingDirectories": list } } });
        let call = json!({ "type": "call-started", "input": snapshot(json!(["/etc"])) });
        let mut rows = vec![snapshot(json!(["/a"])), call];
        assert_eq!(of(Agent::Claude, &rows), [Path::new("/a")]);
        rows.push(snapshot(json!([])));
        assert!(of(Agent::Claude, &rows).is_empty());
    }

    #[test]
    fn only_geminis_own_lines_of_its_first_message_count() {
        let message = |text: String| json!({ "type": "user", "content": [{ "text": text }] });
        let list = |folder| format!("- **Workspace Directories:**\n  - {folder}\n- **Directory");
        let own = message(format!("<session_context>\nHello\n{}\n\n{}", list("/a"), list("/b")));
        let quoted = message(format!("<session_context>\nHello\n\n{}", list("/b")));
        let (main, subagent) = (json!({ "kind": "main" }), json!({ "kind": "subagent" }));

        assert_eq!(of(Agent::Gemini, &[main.clone(), own.clone()]), [Path::new("/a")]);
        assert!(of(Agent::Gemini, &[subagent, own.clone()]).is_empty());
        assert!(of(Agent::Gemini, &[main.clone(), quoted, own.clone()]).is_empty());
        let added = json!({ "$set": { "directories": ["/c"] } });
        assert_eq!(of(Agent::Gemini, &[main, own, added]), [Path::new("/c")]);
    }
}
