//! The front door for coding agents: registering a hook, and answering it.

pub(crate) mod hook;
pub(crate) mod import;
pub(crate) mod install;
pub(crate) mod protocol;

use std::path::PathBuf;

pub(crate) use crate::base::agent::Agent;

/// The settings and transcripts that a variable has moved from where the ruleset knows them. A
/// repository that sets one only guards more.
fn moved_settings() -> Vec<PathBuf> {
    const MOVABLE: [(&str, &[&str]); 2] = [
        ("CLAUDE_CONFIG_DIR", &["settings.json", ".claude.json", "hooks", "agents"]),
        ("CODEX_HOME", &["config.toml", "hooks.json", "hooks", "rules", "sessions"]),
    ];
    let moved = MOVABLE.into_iter().filter_map(|(variable, names)| {
        let folder = PathBuf::from(std::env::var_os(variable)?);
        folder.is_absolute().then(|| names.iter().map(move |name| folder.join(name)))
    });
    moved.flatten().collect()
}
