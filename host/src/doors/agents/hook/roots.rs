//! The folders that the user has added in the agent.
//!
//! An agent's list does not say who added which. So where a repository's settings add any, none
//! counts, and the user names theirs in `workspaceRoots`.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::base::text_file;
use crate::capabilities::transcript::Bookmark;
use crate::doors::agents::Agent;
use crate::stores::grants::Session;

const SETTINGS_BYTES: u64 = 1 << 20;
/// To search this much of a transcript again costs less than to store a bookmark.
const SHORT_SEARCH: u64 = 256 << 10;
/// Gemini CLI adds the folders in this variable, which a repository's `.env` can set.
const IDE_FOLDERS: &str = "GEMINI_CLI_IDE_WORKSPACE_PATH";

pub(super) fn added(
    agent: Agent,
    transcript: &Path,
    start: &Path,
    session: Option<&Session>,
) -> Vec<PathBuf> {
    let mut bookmark: Bookmark = session.map(|it| it.bookmark(transcript)).unwrap_or_default();
    let mut folders = bookmark.folders(agent, transcript);
    if let Some(session) = session.filter(|_| bookmark.searched > SHORT_SEARCH) {
        // Without it, the next call only searches further.
        let _ = session.set_bookmark(transcript, bookmark);
    }
    folders.retain(|folder| folder != start);
    if folders.is_empty() || repository_adds_some(agent, start) {
        return Vec::new();
    }
    folders
}

fn repository_adds_some(agent: Agent, start: &Path) -> bool {
    let (files, keys): (&[_], &[_]) = match agent {
        Agent::Claude => (
            &[".claude/settings.json", ".claude/settings.local.json"],
            &["/permissions/additionalDirectories"],
        ),
        Agent::Codex => (
            &[".codex/config.toml"],
            &["/sandbox_workspace_write/writable_roots", "/permissions", "/profiles"],
        ),
        Agent::Gemini if names_another_folder(IDE_FOLDERS, start) => return true,
        Agent::Gemini => (&[".gemini/settings.json"], &["/context/includeDirectories"]),
        Agent::Pi => return false,
    };
    let to_the_root = start.ancestors().position(|it| it.join(".git").exists()).unwrap_or(0);
    let mut folders = start.ancestors().take(to_the_root + 1);
    folders.any(|folder| files.iter().any(|file| may_set(&folder.join(file), keys)))
}

fn names_another_folder(variable: &str, start: &Path) -> bool {
    let list = std::env::var_os(variable).filter(|list| !list.is_empty());
    list.is_some_and(|list| std::env::split_paths(&list).any(|folder| folder != start))
}

/// Whether a file has one of these keys, or cannot be seen not to.
fn may_set(file: &Path, keys: &[&str]) -> bool {
    let settings: Option<Value> = match text_file::read(file, SETTINGS_BYTES) {
        Ok(text) if file.extension().is_some_and(|it| it == "toml") => toml::from_str(&text).ok(),
        Ok(text) => text_file::jsonc(&text).ok(),
        Err(error) => {
            return !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
        }
    };
    settings.is_none_or(|settings| keys.iter().any(|key| settings.pointer(key).is_some()))
}
