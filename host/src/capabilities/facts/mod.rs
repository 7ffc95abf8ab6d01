//! Read-only, bounded facts about the disk: the host's side of `interface facts`.
//!
//! Nothing here runs a program. git and gix's status both run the filters, hooks and monitors that
//! a repository configures, so this reads the index, the trees and the ignore files itself.

mod budget;
mod disk;
mod folder;
mod index;
mod layout;
mod repository;
mod resolve;
mod roots;
#[cfg(test)]
mod tests;
mod unsaved;

pub(crate) use budget::MAX_TEXT;
pub(crate) use disk::DiskFacts;
pub(crate) use folder::folded;
pub(crate) use resolve::resolve_with;
pub(crate) use roots::workspace_of;
use serde::{Deserialize, Serialize};

/// What a ruleset may ask. Paths are absolute. `None` means that the host cannot tell, and the
/// ruleset must take the worse case. The methods block.
pub trait Facts: Send {
    /// Resolves a path. With `follow` false, a link in the last place is the entry itself.
    fn resolve(&mut self, path: &str, follow: bool) -> Option<Entry>;

    /// The names in a folder, sorted. A missing folder, or a file, has none.
    fn children(&mut self, folder: &str) -> Option<Vec<String>>;

    /// The paths below a workspace folder whose last name matches one of the wildcards `names`,
    /// in any case. Links are not followed, and folders named in `skip` are not entered.
    fn find(&mut self, folder: &str, names: &[String], skip: &[String]) -> Option<Vec<String>>;

    /// What git could not restore at or below a workspace path, sorted. A folder that stands for
    /// its content has a final `/`. A path comes once for each state that it is in.
    fn unsaved(&mut self, path: &str) -> Option<Vec<(String, State)>>;

    /// The text of a small regular file in the workspace.
    fn read_text(&mut self, path: &str) -> Option<String>;

    /// The `root` or `branch` of the repository that holds a workspace folder.
    fn repository(&mut self, folder: &str, name: &str) -> Option<String>;

    /// Whether every answer is `None`, so that none need be asked for or recorded.
    fn is_blind(&self) -> bool {
        false
    }
}

/// What a path leads to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// The path with links, `.` and `..` resolved.
    pub path: String,
    /// What is there.
    pub kind: Kind,
    /// Whether it lies in the workspace, one of its other worktrees or an added root.
    pub in_workspace: bool,
}

/// What is at a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Kind {
    /// Nothing.
    Missing,
    /// A regular file.
    File,
    /// A folder.
    Folder,
    /// A symbolic link that was not followed.
    Link,
    /// A disk or partition.
    BlockDevice,
    /// A pipe, socket, stream or character device.
    Other,
}

impl Kind {
    /// The spelling in the WIT contract.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::File => "file",
            Self::Folder => "folder",
            Self::Link => "link",
            Self::BlockDevice => "block-device",
            Self::Other => "other",
        }
    }
}

/// Why git could not restore something.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum State {
    /// The file differs from the index, is in conflict, or is only marked to be added.
    Modified,
    /// The index holds content that the last commit does not.
    Staged,
    /// Not in the index.
    Untracked,
    /// Not in the index, and matched by an ignore rule.
    Ignored,
    /// A `.git` folder, or part of one.
    Repository,
}

impl State {
    /// The spelling in the WIT contract.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Modified => "modified",
            Self::Staged => "staged",
            Self::Untracked => "untracked",
            Self::Ignored => "ignored",
            Self::Repository => "repository",
        }
    }
}

/// Facts for a call that was made on another machine: nothing can be told.
#[derive(Debug, Clone, Copy, Default)]
pub struct NoFacts;

impl Facts for NoFacts {
    fn is_blind(&self) -> bool {
        true
    }

    fn resolve(&mut self, _: &str, _: bool) -> Option<Entry> {
        None
    }

    fn children(&mut self, _: &str) -> Option<Vec<String>> {
        None
    }

    fn find(&mut self, _: &str, _: &[String], _: &[String]) -> Option<Vec<String>> {
        None
    }

    fn unsaved(&mut self, _: &str) -> Option<Vec<(String, State)>> {
        None
    }

    fn read_text(&mut self, _: &str) -> Option<String> {
        None
    }

    fn repository(&mut self, _: &str, _: &str) -> Option<String> {
        None
    }
}

/// Each path with its links resolved, and as it is written too: to replace a link on the way is
/// as good as to change its target.
pub(crate) fn spellings(
    facts: &mut dyn Facts,
    paths: impl IntoIterator<Item = impl AsRef<std::path::Path>>,
) -> Vec<String> {
    let mut found = Vec::new();
    for path in paths {
        let Some(path) = path.as_ref().to_str() else { continue };
        found.extend(facts.resolve(path, true).map(|entry| entry.path).filter(|real| real != path));
        found.push(path.to_owned());
    }
    found
}
