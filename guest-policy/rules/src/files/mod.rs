//! Where a path leads, and what it would cost to touch it.

mod expand;
mod guard;
mod loss;
mod overlay;
mod secrets;
mod selection;
mod touch;

use crate::config::Config;
use crate::path::{self, below, within};
use crate::tables::lists;
use overlay::{Made, Overlay};
pub use secrets::is_credential_word;
pub use selection::{Scope, Selection};
use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use toolgate_policy::{Call, Entry, Facts, Kind, NoFacts};
pub use touch::Use;

/// The working folder of a command on another machine or in a container.
pub const REMOTE_FOLDER: &str = "/(remote)";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zone {
    Workspace,
    /// Temporary folders and the agent's own.
    Scratch,
    /// Outside, but fine to read: package caches, system headers, skills.
    Readable,
    /// `/dev/null` and the standard streams.
    Stream,
    External,
}

#[derive(Clone, Debug)]
pub struct Place {
    /// As the call spells it.
    pub typed: String,
    /// Absolute, by spelling alone.
    pub absolute: String,
    /// With links resolved.
    pub real: String,
    /// `None` where there are no facts.
    pub kind: Option<Kind>,
    pub zone: Zone,
}

impl Place {
    pub fn exists(&self) -> bool {
        self.kind.is_some_and(|kind| kind != Kind::Missing)
    }

    pub fn may_exist(&self) -> bool {
        self.kind != Some(Kind::Missing)
    }

    pub fn is_folder(&self) -> bool {
        self.kind == Some(Kind::Folder)
    }
}

/// A list from the host, fetched on first use, since most calls need none of them.
struct Lazy<'a> {
    config: &'a dyn Config,
    name: &'static str,
    /// In lower case.
    folded: bool,
    list: OnceCell<Vec<String>>,
}

impl std::ops::Deref for Lazy<'_> {
    type Target = [String];

    fn deref(&self) -> &[String] {
        let fold = |item: String| if self.folded { item.to_lowercase() } else { item };
        self.list.get_or_init(|| self.config.context(self.name).into_iter().map(fold).collect())
    }
}

/// The disk as the call would find it: the host's facts, and what its earlier operations did.
pub struct Disk<'a> {
    call: &'a Call,
    facts: &'a dyn Facts,
    scratch: Lazy<'a>,
    own: Lazy<'a>,
    state: Lazy<'a>,
    config_files: Lazy<'a>,
    resolved: RefCell<BTreeMap<(String, bool), Option<Entry>>>,
    overlay: Overlay,
    /// Globs that may match more when they run: the first word of each, and its last name.
    open_globs: RefCell<BTreeMap<String, String>>,
    /// Paths are on another machine, of which nothing is known.
    pub remote: bool,
    /// `*` matches hidden names.
    pub dotglob: bool,
    /// The call has brought uncommitted content into files that the facts still show as clean.
    pub unsettled: bool,
    /// The call has taken commits off the branch, so a clean file may be the only copy.
    pub rewound: bool,
    /// The call has taken committed content out of git's index.
    pub unstaged: bool,
    /// A program has run that may have made files anywhere.
    pub stirred: bool,
    /// A build has run, so build folders hold files that the facts do not show.
    pub built: bool,
}

impl<'a> Disk<'a> {
    pub fn new(call: &'a Call, config: &'a dyn Config, facts: &'a dyn Facts) -> Self {
        let list = |name| Lazy { config, name, folded: false, list: OnceCell::new() };
        Self {
            call,
            facts,
            scratch: list("scratch"),
            own: list("own-files"),
            state: Lazy { folded: true, ..list("state") },
            config_files: Lazy { folded: true, ..list("config-files") },
            resolved: RefCell::default(),
            overlay: Overlay::default(),
            open_globs: RefCell::default(),
            remote: false,
            dotglob: false,
            unsettled: false,
            rewound: false,
            unstaged: false,
            stirred: false,
            built: false,
        }
    }

    pub fn facts(&self) -> &'a dyn Facts {
        if self.remote { &NoFacts } else { self.facts }
    }

    pub fn home(&self) -> Option<&'a str> {
        self.call.home.as_deref()
    }

    /// The folder that `~user` stands for, by the usual layout.
    pub fn home_of(&self, user: &str) -> Option<String> {
        let home = self.home()?;
        Some(match (user, path::parent(home)) {
            _ if path::name(home) == user => home.into(),
            ("root", _) => "/root".into(),
            (_, "/") => format!("/home/{user}"),
            (_, homes) => format!("{homes}/{user}"),
        })
    }

    pub fn temp(&self) -> Option<&str> {
        self.scratch.first().map(String::as_str).filter(|folder| is_temporary(folder))
    }

    /// Finds a path. `None` if it is relative to an unknown folder.
    pub fn locate(&self, typed: &str, cwd: Option<&str>, follow: bool) -> Option<Place> {
        let joined = if typed.starts_with('/') { typed.into() } else { path::join(cwd?, typed) };
        let absolute = path::normalize(&joined);
        let mut place = Place {
            typed: typed.into(),
            real: absolute.clone(),
            absolute,
            kind: None,
            zone: Zone::Stream,
        };
        if place.absolute.starts_with("/dev/")
            && lists::STREAMS.matches(&joined)
            && !joined.contains("..")
        {
            return Some(Place { kind: Some(Kind::Other), ..place });
        }
        // These lead elsewhere for the agent's shell than for the host.
        if joined.starts_with("/proc/") && (joined.contains("/cwd") || joined.contains("/root/")) {
            return None;
        }
        let follow = follow || typed.ends_with('/') || typed.ends_with("/.");
        let mut entry = self.resolve(&joined, follow);
        if self.overlay.has_links() && !self.remote {
            if joined.contains("/..") {
                return None;
            }
            let real = entry.as_ref().map_or(&place.absolute, |entry| &entry.path);
            if let Some(target) = self.overlay.through_link(real, follow) {
                entry = self.resolve(&target, follow);
                place.real = target;
            }
        }
        let workspace = self.call.workspace.as_deref().filter(|_| !self.remote);
        let mut in_workspace = workspace.is_some_and(|root| within(&place.real, root));
        if let Some(entry) = entry {
            (place.real, place.kind, in_workspace) =
                (entry.path, Some(entry.kind), entry.in_workspace);
        }
        place.zone = if in_workspace { Zone::Workspace } else { self.zone_outside(&place.real) };
        Some(place)
    }

    fn resolve(&self, path: &str, follow: bool) -> Option<Entry> {
        if self.remote {
            return None;
        }
        let mut resolved = self.resolved.borrow_mut();
        resolved
            .entry((path.into(), follow))
            .or_insert_with(|| self.facts.resolve(path, follow))
            .clone()
    }

    fn zone_outside(&self, real: &str) -> Zone {
        let in_home = self.home().filter(|home| *home != "/").and_then(|home| below(real, home));
        let spelt = in_home.map_or_else(|| format!("{real}/"), |rest| format!("~/{rest}/"));
        // A temporary folder that holds the home folder does not make it scratch.
        let holds_home = |folder: &str| self.home().is_some_and(|home| within(home, folder));
        let lent =
            |folder: &String| within(real, folder) && !(in_home.is_some() && holds_home(folder));
        let shelters = holds_home(real)
            || self.call.workspace.as_deref().is_some_and(|root| within(root, real));
        if (lists::SCRATCH.matches(&spelt) || self.scratch.iter().any(lent))
            && (!shelters || is_temp_root(real))
        {
            Zone::Scratch
        } else if lists::READABLE.matches(&spelt) {
            Zone::Readable
        } else {
            Zone::External
        }
    }

    /// Whether removing this folder would wipe the root or the home folder.
    fn is_everything(&self, real: &str) -> bool {
        real == "/" || self.home().is_some_and(|home| within(home, real))
    }

    /// A path as a reason names it.
    pub fn show(&self, real: &str) -> String {
        let inside = |folder: Option<&str>| below(real, folder?).filter(|rest| !rest.is_empty());
        match (
            inside(self.call.workspace.as_deref()).or(inside(Some(REMOTE_FOLDER))),
            inside(self.home()),
        ) {
            (Some(rest), _) => rest.into(),
            (None, Some(rest)) => format!("~/{rest}"),
            (None, None) if self.home() == Some(real) => "the home folder".into(),
            (None, None) => real.into(),
        }
    }

    /// Whether `cd` there cannot fail.
    pub fn is_certain_folder(&self, place: &Place) -> bool {
        let fresh = self.overlay.get(&place.real) == Some(&Made::Temporary);
        (fresh || place.is_folder()) && !self.overlay.is_removed(&place.real)
    }

    /// Whether it is a folder, or will be when the operation runs.
    pub fn will_be_folder(&self, place: &Place) -> bool {
        place.is_folder()
            || matches!(
                self.overlay.get(&place.real),
                Some(Made::Folder | Made::Temporary | Made::Filled)
            )
    }
}

fn is_temporary(folder: &str) -> bool {
    lists::SCRATCH.matches(&format!("{}/", folder.trim_end_matches('/')))
}

/// A temporary folder that every program shares.
fn is_temp_root(real: &str) -> bool {
    real.starts_with('/') && is_temporary(real) && !is_temporary(path::parent(real))
}
