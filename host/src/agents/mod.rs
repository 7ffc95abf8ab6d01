//! The front door for coding agents: registering a hook, and answering it.

pub(crate) mod hook;
pub(crate) mod import;
pub(crate) mod install;
pub(crate) mod protocol;

use std::ffi::OsString;
use std::path::PathBuf;

use crate::places::Places;
pub(crate) use crate::transcript::Agent;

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

/// The flags with which a command finds these places, whatever its environment holds.
pub(crate) fn pinned(places: &Places) -> Vec<OsString> {
    let Places { user_home, config_file, state, pi_agent, temp } = places;
    let flags = [
        ("--home", config_file.parent()),
        ("--state", Some(state.as_path())),
        ("--user-home", user_home.as_deref()),
        ("--pi-agent", pi_agent.as_deref()),
        ("--temp", temp.as_deref()),
    ];
    flags
        .into_iter()
        .filter_map(|(flag, path)| Some([flag.into(), path?.into()]))
        .flatten()
        .collect()
}
