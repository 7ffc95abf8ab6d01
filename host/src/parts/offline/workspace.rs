//! A made-up workspace, as a case writes it.

use indexmap::IndexMap;
use serde::Deserialize;

use crate::stores::config::Either;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object in { }")]
pub(crate) struct Workspace {
    pub repository: Option<bool>,
    pub branch: Option<String>,
    pub cwd: Option<String>,
    #[serde(default)]
    pub files: IndexMap<String, Either<Status, Item>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Item {
    pub state: Option<Status>,
    pub text: Option<String>,
    pub link: Option<String>,
    /// Whether the agent made it in this session.
    #[serde(default)]
    pub own: bool,
}

/// What git says of a file.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase", expecting = "a state, such as \"clean\" or \"untracked\"")]
pub(crate) enum Status {
    Clean,
    Modified,
    Staged,
    Untracked,
    Ignored,
}
