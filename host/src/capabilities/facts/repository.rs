//! A git repository as data: its layout, index and last commit.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, Metadata, MetadataExt};
use gix::ObjectId;
use gix::bstr::{BStr, BString, ByteSlice};
use gix::glob::pattern::Case;
use gix::index::entry::{Flags, Mode, Stage};
use gix::index::{self, Entry};

use super::State;
use super::budget::{Budget, MAX_DEPTH};
use super::folder;
use super::resolve::real;

/// Bytes in one of git's own files, or in one object.
const MAX_GIT_FILE: u64 = 256 << 20;

/// Where a work tree's repository is, found without starting gix.
pub(super) struct Layout {
    /// The folder with this work tree's `HEAD` and index.
    pub own: PathBuf,
    /// The folder that all the repository's work trees share.
    pub common: PathBuf,
}

impl Layout {
    /// `None` unless `folder` is the root of a work tree.
    pub fn of(folder: &Path) -> Option<Self> {
        let mut own = folder.join(".git");
        if !own.metadata().ok()?.is_dir() {
            own = folder.join(read_line(&own)?.strip_prefix("gitdir: ")?);
        }
        let own = real(&own).filter(|own| own.join("HEAD").symlink_metadata().is_ok())?;
        let common = match read_line(&own.join("commondir")) {
            Some(common) => real(&own.join(common))?,
            None => own.clone(),
        };
        Some(Self { own, common })
    }

    /// The root and layout of the nearest work tree at or above a real path.
    pub fn around(path: &Path) -> Option<(&Path, Self)> {
        path.ancestors().find_map(|folder| Some((folder, Self::of(folder)?)))
    }

    /// `None` on a detached head.
    pub fn branch(&self) -> Option<String> {
        let head = read_line(&self.own.join("HEAD"))?;
        // With reftable, the file holds this placeholder and the branch is elsewhere.
        head.strip_prefix("ref: refs/heads/").filter(|name| *name != ".invalid").map(str::to_owned)
    }

    /// Whether gix can read the files that it always reads without waiting on a pipe, or filling
    /// the memory.
    fn is_readable(&self) -> bool {
        let own = ["HEAD", "index", "commondir", "gitdir", "config.worktree"];
        let common = ["config", "packed-refs", "objects/info/alternates"];
        let branch = self.branch().map(|name| self.common.join("refs/heads").join(name));
        (own.iter().map(|name| self.own.join(name)))
            .chain(common.iter().map(|name| self.common.join(name)))
            .chain(branch)
            .filter_map(|path| path.metadata().ok())
            .all(|file| file.is_file() && file.len() <= MAX_GIT_FILE)
    }
}

/// One of git's small files.
fn read(path: &Path) -> Option<Vec<u8>> {
    let path = real(path).filter(|path| path.is_file())?;
    folder::read(&folder::open_root(path.parent()?)?, Path::new(path.file_name()?))
}

/// One of git's one-line files.
pub(super) fn read_line(path: &Path) -> Option<String> {
    Some(String::from_utf8(read(path)?).ok()?.trim_end_matches(['\r', '\n']).to_owned())
}

/// For each folder, the id of each name in it, and whether that is a folder too.
type Trees = HashMap<BString, HashMap<BString, (ObjectId, bool)>>;

/// An open repository. Paths are relative to its work tree.
pub(super) struct Repository {
    git: gix::Repository,
    index: index::File,
    /// `None` before the first commit.
    head: Option<ObjectId>,
    /// The folders of the last commit that have been read.
    committed: Trees,
    /// The content of `info/exclude`.
    pub excludes: Vec<u8>,
    /// How ignore rules treat case.
    pub case: Case,
}

impl Repository {
    pub fn open(layout: &Layout) -> Option<Self> {
        layout.is_readable().then_some(())?;
        let git = gix::open::Options::isolated()
            .open_path_as_is(true)
            .config_overrides([format!("gitoxide.objects.allocLimit={MAX_GIT_FILE}")])
            .open(&layout.own)
            .ok()?;
        let options = index::decode::Options {
            thread_limit: Some(1),
            alloc_limit_bytes: usize::try_from(MAX_GIT_FILE).ok(),
            ..Default::default()
        };
        // The checksum is skipped: a damaged entry matches no file, and so reads as unsaved.
        let index = index::File::at_or_default(git.index_path(), git.object_hash(), true, options);
        let head = if git.head().ok()?.is_unborn() {
            None
        } else {
            Some(git.head_tree_id().ok()?.detach())
        };
        let folds = git.config_snapshot().boolean("core.ignoreCase").unwrap_or(false);
        Some(Self {
            index: index.ok()?,
            head,
            committed: HashMap::new(),
            excludes: read(&layout.common.join("info/exclude")).unwrap_or_default(),
            case: if folds { Case::Fold } else { Case::Sensitive },
            git,
        })
    }

    /// The index entry of a path; for a conflict, one of them.
    pub fn entry(&self, path: &BStr) -> Option<&Entry> {
        self.entries_from(path).first().filter(|entry| entry.path(&self.index) == path)
    }

    pub fn tracks_below(&self, folder: &BStr) -> bool {
        self.entries_below(folder).next().is_some()
    }

    /// The paths at or below `path` that the index alone shows to be unsaved.
    pub fn uncommitted(
        &mut self,
        path: &BStr,
        budget: &mut Budget,
    ) -> Option<Vec<(BString, State)>> {
        let mut committed = std::mem::take(&mut self.committed);
        let mut found = Vec::new();
        for entry in self.entry(path).into_iter().chain(self.entries_below(path)) {
            budget.entry()?;
            // A sparse index spells a whole folder with a final slash.
            let path = entry.path(&self.index).trim_end_with(|c| c == '/').as_bstr();
            if entry.stage() != Stage::Unconflicted {
                found.push((path.to_owned(), State::Modified));
            } else if !entry.flags.contains(Flags::INTENT_TO_ADD)
                && self.look_up(&mut committed, path, 0)?.map(|(id, _)| id) != Some(entry.id)
            {
                found.push((path.to_owned(), State::Staged));
            }
        }
        self.committed = committed;
        Some(found)
    }

    /// Whether the file or link `name` holds content that its index entry does not. Flags such as
    /// assume-unchanged only stop git from looking, so they count for nothing here.
    pub fn is_modified(
        &self,
        entry: &Entry,
        dir: &Dir,
        name: &OsStr,
        budget: &mut Budget,
    ) -> Option<bool> {
        let file = dir.symlink_metadata(name).ok()?;
        if entry.flags.contains(Flags::INTENT_TO_ADD) {
            return Some(file.len() > 0);
        }
        if file.is_symlink() != (entry.mode == Mode::SYMLINK) {
            return Some(true);
        }
        if self.is_untouched(entry, &file) {
            return Some(false);
        }
        // git writes a size of 0 where it could not trust the one that it saw.
        if entry.stat.size != 0 && entry.stat.size != file.len() as u32 {
            return Some(true);
        }
        let id = if file.is_symlink() {
            let target = dir.read_link_contents(name).ok()?;
            let target = target.as_os_str().as_bytes();
            self.blob_id(target, target.len() as u64, budget)?
        } else {
            let (content, length) = folder::open_file(dir, Path::new(name))?;
            self.blob_id(content, length, budget)?
        };
        Some(id != entry.id)
    }

    /// Whether the file is as git last saw it. The index keeps the low 32 bits of each number.
    fn is_untouched(&self, entry: &Entry, file: &Metadata) -> bool {
        let stat = &entry.stat;
        // A write in the second in which the index was saved may have left the same times.
        let racy = file.mtime().max(file.ctime()) >= self.index.timestamp().unix_seconds();
        !racy
            && (stat.mtime.secs, stat.mtime.nsecs)
                == (file.mtime() as u32, file.mtime_nsec() as u32)
            && (stat.ctime.secs, stat.ctime.nsecs)
                == (file.ctime() as u32, file.ctime_nsec() as u32)
            && (stat.size, stat.ino) == (file.len() as u32, file.ino() as u32)
    }

    /// The id of raw content, with no filter or line-end conversion.
    fn blob_id(&self, content: impl Read, length: u64, budget: &mut Budget) -> Option<ObjectId> {
        budget.bytes(length)?;
        let mut hasher = gix::hash::hasher(self.git.object_hash());
        hasher.update(&gix::objs::encode::loose_header(gix::objs::Kind::Blob, length));
        let (mut content, mut buffer) = (content.take(length + 1), [0; 16 << 10]);
        loop {
            budget.in_time()?;
            match content.read(&mut buffer).ok()? {
                0 => return hasher.try_finalize().ok(),
                count => hasher.update(&buffer[..count]),
            }
        }
    }

    /// The id that the last commit has for a path, and whether that is a folder.
    fn look_up(
        &self,
        committed: &mut Trees,
        path: &BStr,
        depth: usize,
    ) -> Option<Option<(ObjectId, bool)>> {
        if path.is_empty() {
            return Some(self.head.map(|id| (id, true)));
        }
        let (parent, name) = path.rsplit_once_str("/").unwrap_or((&[], path));
        let parent = parent.as_bstr();
        if !committed.contains_key(parent) {
            (depth < MAX_DEPTH).then_some(())?;
            let mut names = HashMap::new();
            if let Some((id, true)) = self.look_up(committed, parent, depth + 1)? {
                let tree = self.git.find_tree(id).ok()?;
                names.extend(tree.decode().ok()?.entries.iter().map(|entry| {
                    (entry.filename.to_owned(), (entry.oid.to_owned(), entry.mode.is_tree()))
                }));
            }
            committed.insert(parent.to_owned(), names);
        }
        Some(committed.get(parent)?.get(name.as_bstr()).copied())
    }

    fn entries_below(&self, folder: &BStr) -> impl Iterator<Item = &Entry> {
        let prefix =
            if folder.is_empty() { Vec::new() } else { [folder.as_bytes(), b"/"].concat() };
        let entries = self.entries_from(prefix.as_bstr()).iter();
        entries.take_while(move |entry| entry.path(&self.index).starts_with(&prefix))
    }

    /// The entries that do not sort before `path`.
    fn entries_from(&self, path: &BStr) -> &[Entry] {
        let entries = self.index.entries();
        &entries[entries.partition_point(|entry| entry.path(&self.index) < path)..]
    }
}
