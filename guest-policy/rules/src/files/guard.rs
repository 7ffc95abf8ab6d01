//! The files that the gate itself rests on: toolgate's state and binary, its config, the agents'
//! settings, and `.git`, which names programs that git runs.

use super::{Disk, Place, Zone};
use crate::effect::{Definition, effects};
use crate::path::{self, within};
use crate::tables::lists;

/// Where the state is by default. A hook may use it although this decision does not.
const DEFAULT_STATE: &str = "~/.local/state/toolgate";

impl Disk<'_> {
    /// What a change to this path would be. With `whole`, all below the path changes too.
    pub(super) fn guarded(&self, place: &Place, whole: bool) -> Option<&'static Definition> {
        if self.remote || place.zone == Zone::Stream {
            return None;
        }
        // Folded, because macOS's disks ignore case.
        let spellings = [&place.real, &place.absolute].map(|path| path.to_lowercase());
        let reaches = |guarded: &str| {
            spellings.iter().any(|path| {
                within(path, guarded) || whole && place.may_exist() && within(guarded, path)
            })
        };
        let is_config =
            self.config_files.iter().any(|file| spellings.iter().any(|path| within(path, file)));
        let default = path::expand_home(DEFAULT_STATE, self.home());
        // A job's worktree lies there, and is the job's to change.
        let worktree = self.call.workspace.as_deref().filter(|it| it.ends_with("/worktree"));
        let in_worktree = worktree.is_some_and(|root| {
            path::parent(path::parent(root)).ends_with("/toolgate/jobs")
                && within(&place.real, root)
        });
        let in_default =
            !in_worktree && spellings.iter().any(|path| within(path, &default.to_lowercase()));
        if !is_config && (in_default || self.state.iter().any(|state| reaches(state))) {
            return Some(&effects::GUARD_STATE);
        }
        let listed = |list: &crate::tables::List| {
            spellings.iter().any(|path| list.matches(&format!("{path}/")))
        };
        if is_config || listed(&lists::TOOLGATE_CONFIG) {
            Some(&effects::GUARD_CONFIG)
        } else if listed(&lists::AGENT_SETTINGS) || whole && listed(&lists::AGENT_FOLDERS) {
            Some(&effects::GUARD_AGENT_SETTINGS)
        } else if place.zone != Zone::Scratch
            && spellings.iter().any(|path| path.split('/').any(|it| it == ".git"))
        {
            Some(&effects::GUARD_GIT)
        } else {
            None
        }
    }
}
