//! A git repository as data: its index and last commit.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use cap_std::fs::{Dir, Metadata, MetadataExt};
use gix::ObjectId;
use gix::bstr::{BStr, BString, ByteSlice};
use gix::glob::pattern::Case;

use super::budget::{Budget, MAX_DEPTH, MAX_GIT_FILE};
use super::index::{Entry, Index};
use super::layout::{self, Layout};
use super::resolve::Resolver;
use super::{State, folder};

const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/v1\n";
const MAX_LFS_POINTER: u64 = 1 << 10;

/// For each folder, the id of each name in it, and whether that is a folder too.
type Trees = HashMap<BString, HashMap<BString, (ObjectId, bool)>>;

/// An open repository. Paths are relative to its work tree.
pub(super) struct Repository {
    git: gix::Repository,
    index: Index,
    /// The entries at or below the path that is being looked at.
    entries: Vec<Entry>,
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
    pub(crate) fn open(disk: &Resolver, layout: &Layout) -> Option<Self> {
        layout.is_readable(disk).then_some(())?;
        let git = gix::open::Options::isolated()
            .open_path_as_is(true)
            .config_overrides([format!("gitoxide.objects.allocLimit={MAX_GIT_FILE}")])
            .open(&layout.own)
            .ok()?;
        let head = match git.head().ok()? {
            head if head.is_unborn() => None,
            mut head => Some(head.peel_to_commit().ok()?.tree_id().ok()?.detach()),
        };
        let folds = git.config_snapshot().boolean("core.ignoreCase").unwrap_or(false);
        Some(Self {
            index: Index::open(&git.index_path(), git.object_hash())?,
            entries: Vec::new(),
            head,
            committed: HashMap::new(),
            excludes: layout::read(disk, &layout.common.join("info/exclude")).unwrap_or_default(),
            case: if folds { Case::Fold } else { Case::Sensitive },
            git,
        })
    }

    /// Reads the index at and below `path`. The other methods know of nothing else.
    pub(super) fn look_at(&mut self, path: &BStr, budget: &mut Budget) -> Option<()> {
        self.entries = self.index.within(path, budget)?;
        Some(())
    }

    /// The index entry of a path; for a conflict, one of them.
    pub(super) fn entry(&self, path: &BStr) -> Option<&Entry> {
        self.first_from(path).filter(|entry| entry.path == path)
    }

    pub(super) fn tracks_below(&self, folder: &BStr) -> bool {
        let prefix =
            if folder.is_empty() { Vec::new() } else { [folder.as_bytes(), b"/"].concat() };
        self.first_from(&prefix).is_some_and(|entry| entry.path.starts_with(&prefix))
    }

    /// The paths that the index alone shows to be unsaved.
    pub(super) fn uncommitted(&mut self, budget: &Budget) -> Option<Vec<(BString, State)>> {
        let mut committed = std::mem::take(&mut self.committed);
        let is_all_committed = self.head.is_some() && self.index.tree == self.head;
        let mut found = Vec::new();
        for entry in &self.entries {
            budget.in_time()?;
            // A sparse index spells a whole folder with a final slash.
            let path = entry.path.trim_end_with(|c| c == '/').as_bstr();
            if entry.in_conflict {
                found.push((path.to_owned(), State::Modified));
            } else if !(is_all_committed || entry.is_announced)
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
    pub(crate) fn is_modified(
        &self,
        entry: &Entry,
        dir: &Dir,
        name: &OsStr,
        budget: &mut Budget,
    ) -> Option<bool> {
        let file = dir.symlink_metadata(name).ok()?;
        if entry.is_announced {
            return Some(file.len() > 0);
        }
        if file.is_symlink() != entry.is_link {
            return Some(true);
        }
        // git writes a size of 0 where it could not trust the one that it saw.
        let has_the_size_seen = entry.stat.size == file.len() as u32;
        if entry.stat.size != 0 && !has_the_size_seen {
            return Some(true);
        }
        let Some(blob) = self.git.try_find_header(entry.id).ok()? else { return Some(true) };
        // What git saw is not always what it stored: a filter may have left something out.
        let is_converted = blob.size() != file.len();
        if self.is_untouched(entry, &file)
            && (!is_converted || self.is_lfs_pointer(entry.id, blob.size(), file.len())?)
        {
            return Some(false);
        }
        if is_converted && !(has_the_size_seen && blob.size() < file.len()) {
            return Some(true);
        }
        budget.bytes(file.len())?;
        let id = if file.is_symlink() {
            let target = dir.read_link_contents(name).ok()?;
            self.blob_id(target.as_os_str().as_bytes(), blob.size(), false, budget)?
        } else {
            let (content, _) = folder::open_file(dir, Path::new(name))?;
            self.blob_id(content.take(file.len() + 1), blob.size(), is_converted, budget)?
        };
        Some(id != entry.id)
    }

    /// Whether a blob of `size` bytes stands for content of `length` bytes that Git LFS keeps.
    fn is_lfs_pointer(&self, id: ObjectId, size: u64, length: u64) -> Option<bool> {
        if size >= MAX_LFS_POINTER {
            return Some(false);
        }
        let text = &self.git.find_blob(id).ok()?.data;
        Some(text.starts_with(LFS_POINTER) && text.contains_str(format!("\nsize {length}\n")))
    }

    /// Whether the file is as git last saw it. The index keeps the low 32 bits of each number.
    fn is_untouched(&self, entry: &Entry, file: &Metadata) -> bool {
        let stat = &entry.stat;
        // A write in the second in which the index was saved may have left the same times.
        let racy = file.mtime().max(file.ctime()) >= self.index.saved;
        !racy
            && (stat.mtime.secs, stat.mtime.nsecs)
                == (file.mtime() as u32, file.mtime_nsec() as u32)
            && (stat.ctime.secs, stat.ctime.nsecs)
                == (file.ctime() as u32, file.ctime_nsec() as u32)
            && (stat.size, stat.ino) == (file.len() as u32, file.ino() as u32)
    }

    /// The id of content as a blob of `size` bytes, with no filter. Line ends are the one conversion
    /// that can be seen to lose nothing.
    fn blob_id(
        &self,
        mut content: impl Read,
        size: u64,
        drops_returns: bool,
        budget: &Budget,
    ) -> Option<ObjectId> {
        let mut hasher = gix::hash::hasher(self.git.object_hash());
        hasher.update(&gix::objs::encode::loose_header(gix::objs::Kind::Blob, size));
        let mut buffer = [0; 16 << 10];
        loop {
            budget.in_time()?;
            match content.read(&mut buffer).ok()? {
                0 => return hasher.try_finalize().ok(),
                count if drops_returns => {
                    buffer[..count].split_str("\r").for_each(|part| hasher.update(part));
                }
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

    /// The first entry that does not sort before `path`.
    fn first_from(&self, path: &[u8]) -> Option<&Entry> {
        self.entries.get(self.entries.partition_point(|entry| entry.path.as_slice() < path))
    }
}
