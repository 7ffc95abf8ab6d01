//! Where a work tree's repository is, found without starting gix.

use std::path::{Path, PathBuf};

use super::budget::MAX_GIT_FILE;
use super::resolve::Resolver;
use super::{Kind, folder};

pub(super) struct Layout {
    /// The folder with this work tree's `HEAD` and index.
    pub own: PathBuf,
    /// The folder that all the repository's work trees share.
    pub common: PathBuf,
}

impl Layout {
    /// `None` unless `folder` is the root of a work tree.
    pub(super) fn of(disk: &Resolver, folder: &Path) -> Option<Self> {
        let own = match disk.resolve(&folder.join(".git"), true)? {
            (own, Kind::Folder) => own,
            (pointer, Kind::File) => {
                disk.real(&folder.join(read_line(disk, &pointer)?.strip_prefix("gitdir: ")?))?
            }
            _ => return None,
        };
        (disk.kind_at(&own.join("HEAD"))? != Kind::Missing).then_some(())?;
        let common = match read_line(disk, &own.join("commondir")) {
            Some(common) => disk.real(&own.join(common))?,
            None => own.clone(),
        };
        Some(Self { own, common })
    }

    /// The root and layout of the nearest work tree at or above a real path.
    pub(super) fn around<'a>(disk: &Resolver, path: &'a Path) -> Option<(&'a Path, Self)> {
        path.ancestors().find_map(|folder| Some((folder, Self::of(disk, folder)?)))
    }

    /// `None` on a detached head.
    pub(super) fn branch(&self, disk: &Resolver) -> Option<String> {
        let head = read_line(disk, &self.own.join("HEAD"))?;
        // With reftable, the file holds this placeholder and the branch is elsewhere.
        head.strip_prefix("ref: refs/heads/").filter(|name| *name != ".invalid").map(str::to_owned)
    }

    /// Whether gix can read the files that it always reads without waiting on a pipe, or filling
    /// the memory.
    pub(super) fn is_readable(&self, disk: &Resolver) -> bool {
        let own = ["HEAD", "index", "commondir", "gitdir", "config.worktree"];
        let common = ["config", "packed-refs", "objects/info/alternates"];
        let branch = self.branch(disk).map(|name| self.common.join("refs/heads").join(name));
        (own.iter().map(|name| self.own.join(name)))
            .chain(common.iter().map(|name| self.common.join(name)))
            .chain(branch)
            .filter_map(|path| path.metadata().ok())
            .all(|file| file.is_file() && file.len() <= MAX_GIT_FILE)
    }
}

/// One of git's small files.
pub(super) fn read(disk: &Resolver, path: &Path) -> Option<Vec<u8>> {
    let (path, Kind::File) = disk.resolve(path, true)? else { return None };
    folder::read(&folder::open_root(path.parent()?)?, Path::new(path.file_name()?))
}

/// One of git's one-line files.
pub(super) fn read_line(disk: &Resolver, path: &Path) -> Option<String> {
    Some(String::from_utf8(read(disk, path)?).ok()?.trim_end_matches(['\r', '\n']).to_owned())
}
