//! Facts from this machine's disk.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread;
use std::time::Instant;

use super::budget::{Budget, MAX_ANSWER};
use super::folder::{self, Search};
use super::repository::Layout;
use super::resolve::resolve;
use super::roots::Roots;
use super::unsaved::{Repositories, unsaved};
use super::{Entry, Facts, Kind, State};

/// The disk, for one decision. It reads nothing until asked, and only `unsaved` opens a repository.
pub struct DiskFacts {
    workspace: Option<PathBuf>,
    extra_roots: Vec<PathBuf>,
    user_home: Option<PathBuf>,
    /// When walks give up.
    deadline: Instant,
    roots: OnceCell<Roots>,
    repositories: Repositories,
}

/// A real path in the workspace.
struct Inside {
    root: PathBuf,
    path: PathBuf,
    kind: Kind,
}

impl DiskFacts {
    /// Facts about `workspace`, its other worktrees and `extra_roots`. Any of those that is
    /// `user_home`, or above it, is left out.
    pub fn new(
        workspace: Option<PathBuf>,
        extra_roots: Vec<PathBuf>,
        user_home: Option<PathBuf>,
        deadline: Instant,
    ) -> Self {
        // A slow disk should end in the ruleset's worse case, which needs time of its own.
        let deadline = deadline - deadline.saturating_duration_since(Instant::now()) / 4;
        let (roots, repositories) = Default::default();
        Self { workspace, extra_roots, user_home, deadline, roots, repositories }
    }

    fn budget(&self) -> Budget {
        Budget::until(self.deadline)
    }

    fn roots(&self) -> &Roots {
        self.roots.get_or_init(|| {
            Roots::new(self.workspace.as_deref(), &self.extra_roots, self.user_home.as_deref())
        })
    }

    fn locate(&self, path: &str, follow: bool) -> Option<(PathBuf, Kind)> {
        self.budget().in_time()?;
        resolve(Path::new(path), follow)
    }

    fn inside(&self, path: &str, follow: bool) -> Option<Inside> {
        let (path, kind) = self.locate(path, follow)?;
        Some(Inside { root: self.roots().holding(&path)?.to_owned(), path, kind })
    }
}

impl Facts for DiskFacts {
    fn resolve(&mut self, path: &str, follow: bool) -> Option<Entry> {
        let (path, kind) = self.locate(path, follow)?;
        let in_workspace = self.roots().holding(&path).is_some();
        Some(Entry { path: path.into_os_string().into_string().ok()?, kind, in_workspace })
    }

    fn children(&mut self, folder: &str) -> Option<Vec<String>> {
        let (path, Kind::Folder) = self.locate(folder, true)? else { return Some(Vec::new()) };
        let budget = self.budget();
        let names = path.read_dir().ok()?.enumerate().map(|(count, entry)| {
            budget.in_time().filter(|()| count < MAX_ANSWER)?;
            // A name that is not UTF-8 spoils the answer: under another name it would look missing.
            entry.ok()?.file_name().into_string().ok()
        });
        let mut names: Vec<_> = names.collect::<Option<_>>()?;
        names.sort_unstable();
        Some(names)
    }

    fn find(&mut self, folder: &str, names: &[String], skip: &[String]) -> Option<Vec<String>> {
        let Inside { root, path, kind } = self.inside(folder, true)?;
        if kind != Kind::Folder {
            return Some(Vec::new());
        }
        Search::new(names, skip, self.budget()).run(&folder::open(&root, &path)?, &path)
    }

    fn unsaved(&mut self, path: &str) -> Option<Vec<(String, State)>> {
        let Inside { root, path, kind } = self.inside(path, false)?;
        let (mut repositories, budget) = (std::mem::take(&mut self.repositories), self.budget());
        // gix opens object files in a way that can wait for ever, and may panic on damaged ones. On
        // a thread of its own, either is only a missing answer.
        let (sender, receiver) = mpsc::channel();
        let work = move || {
            let answer = unsaved(&mut repositories, &root, &path, kind, budget);
            let _ = sender.send((repositories, answer));
        };
        thread::Builder::new().name("facts".to_owned()).spawn(work).ok()?;
        let time_left = self.deadline.saturating_duration_since(Instant::now());
        let (repositories, answer) = receiver.recv_timeout(time_left).ok()?;
        self.repositories = repositories;
        answer
    }

    fn read_text(&mut self, path: &str) -> Option<String> {
        let Inside { root, path, .. } = self.inside(path, true).filter(|i| i.kind == Kind::File)?;
        let dir = folder::open(&root, path.parent()?)?;
        String::from_utf8(folder::read(&dir, Path::new(path.file_name()?))?).ok()
    }

    fn repository(&mut self, folder: &str, name: &str) -> Option<String> {
        let folder = self.inside(folder, true)?.path;
        let (root, layout) = Layout::around(&folder)?;
        match name {
            "root" => root.to_str().map(str::to_owned),
            "branch" => layout.branch(),
            _ => None,
        }
    }
}
