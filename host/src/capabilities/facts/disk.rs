//! Facts from this machine's disk.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread;
use std::time::Instant;

use super::budget::{Budget, MAX_ANSWER};
use super::folder::{self, Search};
use super::layout::Layout;
use super::resolve::Resolver;
use super::roots::{Roots, workspace_on};
use super::unsaved::{Repositories, unsaved};
use super::{Entry, Facts, Kind, State};

/// The disk, for one decision. It reads nothing until asked, and only `unsaved` opens a repository.
/// It remembers what it found at a path, and does not look again.
pub(crate) struct DiskFacts {
    workspace: Option<PathBuf>,
    extra_roots: Vec<PathBuf>,
    user_home: Option<PathBuf>,
    /// When walks give up.
    deadline: Instant,
    resolver: Resolver,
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
    pub(crate) fn new(
        workspace: Option<PathBuf>,
        extra_roots: Vec<PathBuf>,
        user_home: Option<PathBuf>,
        deadline: Instant,
    ) -> Self {
        // A slow disk should end in the ruleset's worse case, which needs time of its own.
        let deadline = deadline - deadline.saturating_duration_since(Instant::now()) / 4;
        let (resolver, roots, repositories) = Default::default();
        Self { workspace, extra_roots, user_home, deadline, resolver, roots, repositories }
    }

    /// [`workspace_of`](super::workspace_of), without a second look at the same paths.
    pub(crate) fn workspace_of(&self, cwd: &Path, user_home: Option<&Path>) -> Option<PathBuf> {
        workspace_on(&self.resolver, cwd, user_home)
    }

    fn budget(&self) -> Budget {
        Budget::until(self.deadline)
    }

    fn root_of(&self, path: &Path) -> Option<&Path> {
        let Self { resolver, workspace, extra_roots, user_home, .. } = self;
        let find = || Roots::new(resolver, workspace.as_deref(), extra_roots, user_home.as_deref());
        self.roots.get_or_init(find).holding(resolver, path)
    }

    fn locate(&self, path: &str, follow: bool) -> Option<(PathBuf, Kind)> {
        self.budget().in_time()?;
        self.resolver.resolve(Path::new(path), follow)
    }

    fn inside(&self, path: &str, follow: bool) -> Option<Inside> {
        let (path, kind) = self.locate(path, follow)?;
        Some(Inside { root: self.root_of(&path)?.to_owned(), path, kind })
    }
}

impl Facts for DiskFacts {
    /// This never gives up for time: a path would then go by its spelling, and a link unseen.
    fn resolve(&mut self, path: &str, follow: bool) -> Option<Entry> {
        let (path, kind) = self.resolver.resolve(Path::new(path), follow)?;
        let in_workspace = self.root_of(&path).is_some();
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
        let resolver = std::mem::take(&mut self.resolver);
        // gix opens object files in a way that can wait for ever, and may panic on damaged ones. On
        // a thread of its own, either is only a missing answer.
        let (sender, receiver) = mpsc::channel();
        let work = move || {
            let answer = unsaved(&resolver, &mut repositories, &root, &path, kind, budget);
            let _ = sender.send((resolver, repositories, answer));
        };
        thread::Builder::new().name("facts".to_owned()).spawn(work).ok()?;
        let time_left = self.deadline.saturating_duration_since(Instant::now());
        let (resolver, repositories, answer) = receiver.recv_timeout(time_left).ok()?;
        (self.resolver, self.repositories) = (resolver, repositories);
        answer
    }

    fn read_text(&mut self, path: &str) -> Option<String> {
        let Inside { root, path, .. } = self.inside(path, true).filter(|i| i.kind == Kind::File)?;
        let dir = folder::open(&root, path.parent()?)?;
        String::from_utf8(folder::read(&dir, Path::new(path.file_name()?))?).ok()
    }

    fn repository(&mut self, folder: &str, name: &str) -> Option<String> {
        let folder = self.inside(folder, true)?.path;
        let (root, layout) = Layout::around(&self.resolver, &folder)?;
        match name {
            "root" => root.to_str().map(str::to_owned),
            "branch" => layout.branch(&self.resolver),
            _ => None,
        }
    }
}
