//! Codex skips a hook that its user has not reviewed. toolgate reads that trust, and never gives it.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::obstacles::document;
use super::settings::Entry;
use super::{Problem, Target, events};

pub(super) const REVIEW: &str =
    "start `codex`, and trust the hooks under \"Hooks need review\" or in `/hooks`";

/// The hooks that Codex would skip.
pub(super) fn problem(target: &Target, entries: &[Entry]) -> Option<Problem> {
    let config = document(&target.folder.join("config.toml"));
    // Codex resolves the links in CODEX_HOME, but not those in its default.
    let folders = [Some(target.folder.clone()), target.folder.canonicalize().ok()];
    let is_trusted = |entry: &&Entry| {
        folders.iter().flatten().any(|folder| {
            let (file, (group, handler)) = (folder.join("hooks.json"), entry.position);
            let key = format!("{}:{}:{group}:{handler}", file.display(), label(&entry.event));
            let state = &config["hooks"]["state"][key];
            state["trusted_hash"] == hash(entry) && state["enabled"] != false
        })
    };
    let skipped: Vec<_> =
        entries.iter().filter(|it| !is_trusted(it)).map(|it| &*it.event).collect();
    let cause = format!(
        "Codex skips toolgate on {}, as it does any hook that is new, changed or switched off",
        skipped.join(", ")
    );
    let is_grave = skipped.iter().any(|event| events::is_gate(target.agent, event));
    (!skipped.is_empty()).then(|| Problem { is_grave, ..Problem::grave(cause, REVIEW) })
}

/// `PreToolUse` as `pre_tool_use`.
fn label(event: &str) -> String {
    let letters = event.char_indices().flat_map(|(at, letter)| {
        (at > 0 && letter.is_ascii_uppercase()).then_some('_').into_iter().chain([letter])
    });
    letters.collect::<String>().to_ascii_lowercase()
}

/// The digest of the event and the one handler, with defaults filled in and keys sorted.
fn hash(entry: &Entry) -> String {
    let mut handler = json!({ "async": false, "timeout": 600 });
    for key in ["type", "command", "timeout", "async", "onFailure", "statusMessage"] {
        if !entry.handler[key].is_null() {
            handler[key] = entry.handler[key].clone();
        }
    }
    let mut identity = json!({ "event_name": label(&entry.event), "hooks": [handler] });
    if entry.matcher != Value::Null && entry.event != "UserPromptSubmit" {
        identity["matcher"] = entry.matcher.clone();
    }
    identity.sort_all_objects();
    format!("sha256:{}", hex::encode(Sha256::digest(identity.to_string())))
}
