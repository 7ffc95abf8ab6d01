//! The made-up machine on which a case is decided.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};

use super::format::{self, Item, Status};
use crate::base::places::Places;
use crate::base::request::{Request, Site};
use crate::capabilities::facts::{
    Entry, Facts, Kind, MAX_TEXT, State, folded, matches, may_be_root, resolve_with,
};
use crate::gate::Machine;
use crate::stores::config::{Either, Global, Scope};

const HOME: &str = "/home/dev";
pub(super) const PROJECT: &str = "/home/dev/project";
const STATE: &str = "/home/dev/.local/state/toolgate";
const PI_AGENT: &str = "/home/dev/.pi/agent";
const DEVICES: [&str; 7] = ["null", "zero", "urandom", "tty", "stdin", "stdout", "stderr"];
/// As on Linux. It also bounds the work for the folders that lead to a file.
const MAX_PATH: usize = 4096;

/// The made-up user's folders.
pub(super) fn places() -> Places {
    Places {
        user_home: Some(HOME.into()),
        config_file: Path::new(HOME).join(".config/toolgate/config.json"),
        state: STATE.into(),
        pi_agent: Some(PI_AGENT.into()),
        temp: None,
    }
}

/// The scope of a call in the project's root.
pub(super) fn scope() -> Scope {
    Scope {
        cwd: PROJECT.into(),
        workspace: Some(PROJECT.into()),
        client: None,
        agent_name: None,
        read_pi_files: false,
        global: Global::Default,
    }
}

/// A path as a case writes it: absolute, from `~`, or from the project's root.
pub(super) fn absolute(written: &str) -> PathBuf {
    match Path::new(written).strip_prefix("~") {
        Ok(rest) => Path::new(HOME).join(rest),
        Err(_) => Path::new(PROJECT).join(written),
    }
}

/// A disk, and the roots that count as the workspace on it.
#[derive(Clone)]
pub(super) struct MadeUp {
    disk: Arc<Disk>,
    roots: Vec<PathBuf>,
}

#[derive(Default)]
struct Disk {
    /// Paths sort by component, so all that is below a folder comes right after it.
    nodes: BTreeMap<PathBuf, (Kind, Item)>,
    /// The paths at or below which git tracks something.
    tracked: BTreeSet<PathBuf>,
    branch: String,
}

impl Disk {
    fn add(&mut self, path: &Path, kind: Kind, item: Item) -> Result<(), String> {
        for folder in path.ancestors().skip(1) {
            let node = self.nodes.entry(folder.into()).or_insert((Kind::Folder, Item::default()));
            if node.0 != Kind::Folder {
                return Err(format!("{folder:?} is not a folder; remove one of the two"));
            }
        }
        if matches!(item.state, Some(Status::Clean | Status::Modified | Status::Staged)) {
            self.tracked.extend(path.ancestors().map(PathBuf::from));
        }
        match self.nodes.insert(path.into(), (kind, item)) {
            Some((Kind::Folder, _)) if kind != Kind::Folder => {
                Err("this is a folder; end its name with /".into())
            }
            Some((Kind::File | Kind::Link, _)) => Err("this path is listed twice; keep one".into()),
            _ => Ok(()),
        }
    }

    fn add_written(&mut self, name: &str, mut item: Item) -> Result<(), String> {
        let path: PathBuf = absolute(name).components().collect();
        if name.len() > MAX_PATH || name.contains('\0') {
            return Err(format!(
                "no file has this name; write up to {MAX_PATH} bytes, with no NUL"
            ));
        }
        if path.components().any(|it| it == Component::ParentDir) {
            return Err("a name here cannot hold `..`; start it with / or ~/".into());
        }
        let kind = match (name.ends_with('/'), &item.text, &item.link) {
            (true, None, None) => Kind::Folder,
            (false, _, None) => Kind::File,
            (false, None, Some(_)) => Kind::Link,
            _ => return Err("write only one of \"text\", \"link\" and a final /".into()),
        };
        if kind != Kind::Folder {
            item.state.get_or_insert(Status::Clean);
        }
        self.add(&path, kind, item)
    }

    fn kind(&self, path: &Path) -> Kind {
        self.nodes.get(path).map_or(Kind::Missing, |(kind, _)| *kind)
    }

    fn locate(&self, path: impl AsRef<Path>, follow: bool) -> Option<(PathBuf, Kind)> {
        let target = |link: &Path| {
            let target = self.nodes.get(link)?.1.link.as_deref()?;
            Some(if target.starts_with('~') { absolute(target) } else { target.into() })
        };
        resolve_with(path.as_ref(), follow, |path| Some(self.kind(path)), target)
    }

    /// `path` itself, if it exists, and all that is below it.
    fn tree<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = (&'a PathBuf, &'a (Kind, Item))> {
        let from = self.nodes.range::<Path, _>((Bound::Included(path), Bound::Unbounded));
        from.take_while(move |(below, _)| below.starts_with(path))
    }

    fn work_tree<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        path.ancestors().find(|folder| self.kind(&folder.join(".git")) == Kind::Folder)
    }

    /// How the entry at `path` shows in the answer of `unsaved` for `asked`.
    fn loss(&self, asked: &Path, path: &Path, kind: Kind, item: &Item) -> Option<(String, State)> {
        let named = |path: &Path| {
            let slash = if self.kind(path) == Kind::Folder { "/" } else { "" };
            format!("{}{slash}", path.display())
        };
        let is_git = |it: &&Path| it.ends_with(".git") && self.kind(it) == Kind::Folder;
        if let Some(git) = path.ancestors().filter(is_git).last() {
            let top = if git.starts_with(asked) { git } else { asked };
            return Some((named(top), State::Repository));
        }
        let in_git = self.work_tree(path).is_some();
        let state = match item.state? {
            _ if !in_git => State::Untracked,
            Status::Clean => return None,
            Status::Modified => return Some((named(path), State::Modified)),
            Status::Staged => return Some((named(path), State::Staged)),
            Status::Untracked => State::Untracked,
            Status::Ignored => State::Ignored,
        };
        if kind == Kind::File && item.text.as_deref() == Some("") {
            return None;
        }
        let group = (path.ancestors())
            .take_while(|it| it.starts_with(asked) && !(in_git && self.tracked.contains(*it)))
            .last();
        Some((named(group.unwrap_or(path)), state))
    }
}

impl MadeUp {
    /// An error has the key of `files` that is at fault, and the cause.
    pub(super) fn new(written: &format::Workspace) -> Result<Self, (&str, String)> {
        let branch = written.branch.clone().unwrap_or_else(|| "main".into());
        let mut disk = Disk { branch, ..Disk::default() };
        let git = written.repository.unwrap_or(true).then(|| absolute(".git"));
        let folders = [PROJECT, "/tmp"].map(PathBuf::from).into_iter().chain(git);
        let devices = DEVICES.map(|name| (Path::new("/dev").join(name), Kind::Other));
        for (path, kind) in folders.map(|path| (path, Kind::Folder)).chain(devices) {
            disk.add(&path, kind, Item::default()).map_err(|cause| ("", cause))?;
        }
        for (name, item) in &written.files {
            let item = match item {
                Either::Short(state) => Item { state: Some(*state), ..Item::default() },
                Either::Long(item) => item.clone(),
            };
            disk.add_written(name, item).map_err(|cause| (name.as_str(), cause))?;
        }
        Ok(Self { disk: Arc::new(disk), roots: Vec::new() })
    }

    fn holds(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| path.starts_with(root))
    }

    fn inside(&self, path: &str, follow: bool) -> Option<(PathBuf, Kind)> {
        self.disk.locate(path, follow).filter(|(path, _)| self.holds(path))
    }
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

impl Machine for MadeUp {
    fn locate(&self, request: &Request, _: Instant) -> Result<Site> {
        let (cwd, _) = self.disk.locate(&request.cwd, true).context("`cwd` leads nowhere")?;
        let own = self.disk.nodes.iter().filter(|(_, (_, item))| item.own);
        Ok(Site {
            cwd: text(&cwd),
            workspace: Some(PROJECT.into()),
            home: Some(HOME.into()),
            own_files: own.map(|(path, _)| text(path)).collect(),
            state: vec![STATE.into()],
            agent_folders: vec![PI_AGENT.into()],
            ..Site::default()
        })
    }

    fn facts(&self, _: &Site, roots: &[PathBuf], _: Instant) -> Box<dyn Facts> {
        let added = (roots.iter().filter_map(|root| Some(self.disk.locate(root, true)?.0)))
            .filter(|root| may_be_root(root, Some(Path::new(HOME))));
        Box::new(Self { disk: self.disk.clone(), roots: added.chain([PROJECT.into()]).collect() })
    }
}

impl Facts for MadeUp {
    fn resolve(&mut self, path: &str, follow: bool) -> Option<Entry> {
        let (path, kind) = self.disk.locate(path, follow)?;
        Some(Entry { in_workspace: self.holds(&path), path: text(&path), kind })
    }

    fn children(&mut self, folder: &str) -> Option<Vec<String>> {
        let (folder, _) = self.disk.locate(folder, true)?;
        let children = self.disk.tree(&folder).filter(|(path, _)| path.parent() == Some(&folder));
        Some(children.filter_map(|(path, _)| Some(path.file_name()?.to_str()?.into())).collect())
    }

    fn find(&mut self, folder: &str, names: &[String], skip: &[String]) -> Option<Vec<String>> {
        let (folder, _) = self.inside(folder, true)?;
        let patterns: Vec<_> = names.iter().map(|name| folded(name)).collect();
        let found = self.disk.tree(&folder).filter_map(|(path, _)| {
            let mut way = path.strip_prefix(&folder).ok()?.iter();
            let name = folded(way.next_back()?.to_str()?);
            let is_skipped = way.any(|step| skip.iter().any(|skipped| step == skipped.as_str()));
            (!is_skipped && patterns.iter().any(|it| matches(it, &name))).then(|| text(path))
        });
        Some(found.collect::<BTreeSet<_>>().into_iter().collect())
    }

    fn unsaved(&mut self, path: &str) -> Option<Vec<(String, State)>> {
        let (asked, _) = self.inside(path, false)?;
        let losses = (self.disk.tree(&asked))
            .filter_map(|(path, (kind, item))| self.disk.loss(&asked, path, *kind, item));
        let mut losses: BTreeSet<_> = losses.collect();
        // A case does not list what `.git` holds, so any part of it may be there.
        if losses.is_empty() {
            losses.extend(self.disk.loss(&asked, &asked, Kind::Missing, &Item::default()));
        }
        Some(losses.into_iter().collect())
    }

    fn read_text(&mut self, path: &str) -> Option<String> {
        let (path, _) = self.inside(path, true)?;
        self.disk.nodes.get(&path)?.1.text.clone().filter(|text| text.len() as u64 <= MAX_TEXT)
    }

    fn repository(&mut self, folder: &str, name: &str) -> Option<String> {
        let (folder, _) = self.inside(folder, true)?;
        let root = self.disk.work_tree(&folder)?;
        match name {
            "root" => Some(text(root)),
            "branch" => Some(self.disk.branch.clone()).filter(|branch| !branch.is_empty()),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;
    use std::time::Duration;

    use serde_json::{Value, json};

    use super::*;
    use crate::capabilities::facts::DiskFacts;

    /// The same files in a real repository must give the same facts.
    #[test]
    fn the_made_up_disk_answers_as_a_real_one_does() {
        let files = json!({
            ".gitignore": { "text": "out\n*.log\n" },
            "src/a.rs": { "text": "a" },
            "src/b.rs": { "state": "modified", "text": "b" },
            "src/c.rs": { "state": "staged", "text": "c" },
            "src/New.RS": { "state": "untracked", "text": "n" },
            "src/empty": { "state": "untracked", "text": "" },
            "src.log": { "state": "ignored", "text": "l" },
            "notes/deep/n.txt": { "state": "untracked", "text": "n" },
            "out/bin/x.rs": { "state": "ignored", "text": "x" },
            "void/": {},
            "to-src": { "link": "src" },
            "loop": { "link": "loop", "state": "untracked" },
        });
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let git = |args: &[&str]| {
            let mut git = Command::new("git");
            git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
            git.args(["-c", "user.name=t", "-c", "user.email=t@example.com"]).args(args);
            assert!(git.current_dir(&root).output().unwrap().status.success(), "{args:?}");
        };
        for (name, item) in files.as_object().unwrap() {
            let path = root.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            match (item["text"].as_str(), item["link"].as_str()) {
                (Some(text), _) => fs::write(path, text).unwrap(),
                (_, Some(target)) => std::os::unix::fs::symlink(target, path).unwrap(),
                _ => fs::create_dir(path).unwrap(),
            }
        }
        git(&["init", "-b", "main"]);
        fs::write(root.join("src/b.rs"), "before").unwrap();
        git(&["add", ".gitignore", "src/a.rs", "src/b.rs", "to-src"]);
        git(&["commit", "-m", "start"]);
        fs::write(root.join("src/b.rs"), "b").unwrap();
        git(&["add", "src/c.rs"]);

        let deadline = Instant::now() + Duration::from_secs(600);
        let mut real = DiskFacts::new(Some(root.clone()), Vec::new(), None, deadline);
        let written = serde_json::from_value(json!({ "files": files })).unwrap();
        let mut made_up = MadeUp::new(&written).unwrap().facts(&Site::default(), &[], deadline);
        let ask = |facts: &mut dyn Facts, path: String| -> Value {
            json!([
                facts.resolve(&path, true),
                facts.resolve(&path, false),
                facts.children(&path),
                facts.find(&path, &["*.rs".into(), "ou?".into()], &["out".into(), ".git".into()]),
                facts.unsaved(&path),
                facts.read_text(&path),
                facts.repository(&path, "root"),
                facts.repository(&path, "branch"),
            ])
        };
        let others = ["", "src", "notes", "notes/deep", "out", "out/bin", "to-src/", "no/../src"];
        let names = files.as_object().unwrap().keys().map(String::as_str);
        for name in names.chain(others).chain(["gone", "to-src/b.rs", "src/a.rs/x", ".git/gone"]) {
            let wanted = ask(&mut real, format!("{}/{name}", root.display())).to_string();
            let found = ask(made_up.as_mut(), format!("{PROJECT}/{name}")).to_string();
            assert_eq!(found, wanted.replace(root.to_str().unwrap(), PROJECT), "{name}");
        }
    }
}
