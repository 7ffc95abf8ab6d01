//! The front door for coding agents: registering a hook, and answering it.

pub(crate) mod hook;
pub(crate) mod import;
pub(crate) mod install;
pub(crate) mod protocol;

use std::ffi::OsString;

use crate::places::Places;
pub(crate) use crate::transcript::Agent;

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
    flags.into_iter().filter_map(|(flag, path)| Some([flag.into(), path?.into()])).flatten().collect()
}
