//! Which files hold credentials.

use super::{Disk, Place, Zone};
use crate::path::{self, below};
use crate::tables::lists;

/// Whether a search for this pattern is likely to print a line that holds a credential.
pub fn is_credential_word(pattern: &str) -> bool {
    let shouted = pattern
        .split(|c: char| !c.is_ascii_alphanumeric())
        .any(|word| matches!(word, "KEY" | "AWS" | "AUTH"));
    let pattern = pattern.to_ascii_lowercase();
    // With no run of three letters, such as `.` or `=`, it matches nearly any line.
    let specific = pattern.split(|c: char| !c.is_alphanumeric()).any(|word| word.len() >= 3);
    let catch_all = !specific
        && pattern.chars().all(|c| ".*^$=+? \\sw[]a-z|()".contains(c))
        && !pattern.contains("\\.");
    let mut terms = pattern.split(|c: char| !c.is_alphanumeric() && !"_-.:/".contains(c));
    catch_all || shouted || terms.any(|term| lists::CREDENTIAL_WORDS.matches(term))
}

/// Whether a file's name alone says that it holds a credential.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    (lists::SECRET_NAMES.matches(&name) || lists::SECRET_UNLESS_COMMITTED.matches(&name))
        && !lists::NOT_SECRET_NAMES.matches(&name)
}

impl Disk<'_> {
    /// The credential that a path names or leads to, as a reason would show it.
    pub fn secret(&self, place: &Place) -> Option<String> {
        if place.zone == Zone::Stream {
            return None;
        }
        let spellings =
            [Some(&place.real), (place.absolute != place.real).then_some(&place.absolute)];
        spellings
            .into_iter()
            .flatten()
            .find(|path| self.is_secret(path, place))
            .map(|path| self.show(path))
    }

    fn is_secret(&self, path: &str, place: &Place) -> bool {
        let in_workspace = self.call.workspace.as_deref().and_then(|root| below(path, root));
        let lower = in_workspace.unwrap_or(path).to_ascii_lowercase();
        let name = path::name(&lower);
        let in_folder = lower.split('/').any(|folder| lists::SECRET_FOLDERS.contains(folder));
        let well_known =
            || in_workspace.is_none() && lists::SECRET_PATHS.matches(&format!("{lower}/"));
        let committed = || {
            place.zone == Zone::Workspace
                && place.exists()
                && self.facts().unsaved(&place.real).is_some_and(|unsaved| unsaved.is_empty())
        };
        let by_name = || {
            !place.is_folder()
                && (lists::SECRET_NAMES.matches(name)
                    || lists::SECRET_UNLESS_COMMITTED.matches(name) && !committed())
        };
        // A committed folder named `secrets` is source code, but the files in it are judged by name.
        let folder = in_folder && !(place.is_folder() && committed());
        (folder || by_name() || well_known()) && !lists::NOT_SECRET_NAMES.matches(name)
    }
}
