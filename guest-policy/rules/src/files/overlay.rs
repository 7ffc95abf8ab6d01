//! What earlier operations of the same call did to the disk, which the facts cannot show.
//! Any of them may have been skipped or may have failed, so an entry only ever adds a risk.

use super::{Disk, Place, loss::Loss};
use crate::path::{self, below};
use crate::shell::{Arg, Stream};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Made {
    Folder,
    /// By `mktemp`.
    Temporary,
    /// A file with its text, if that is known.
    File(Option<String>),
    /// A file that was created or edited in a way that the call does not show.
    Touched,
    /// A folder that got files of unknown names.
    Filled,
    Link(String),
    /// The only copy of something was moved here.
    Moved(Loss),
}

#[derive(Default)]
pub struct Overlay {
    made: BTreeMap<String, Made>,
    removed: BTreeSet<String>,
    links: bool,
}

impl Overlay {
    pub fn get(&self, real: &str) -> Option<&Made> {
        self.made.get(real)
    }

    pub fn put(&mut self, real: &str, made: Made) {
        self.links |= matches!(made, Made::Link(_));
        let kept = match self.made.get(real) {
            Some(Made::Moved(_) | Made::Link(_)) => true,
            Some(Made::Filled) => !matches!(made, Made::Moved(_) | Made::Link(_)),
            Some(_) => made == Made::Touched,
            None => false,
        };
        if !kept {
            self.made.insert(real.into(), made);
        }
    }

    pub fn remove(&mut self, real: &str) {
        self.removed.insert(real.into());
    }

    pub fn is_removed(&self, real: &str) -> bool {
        ancestors(real).any(|path| self.removed.contains(path))
    }

    pub fn is_filled(&self, real: &str) -> bool {
        ancestors(real).any(|path| self.made.get(path) == Some(&Made::Filled))
    }

    pub fn has_links(&self) -> bool {
        self.links
    }

    /// Where a path leads if it goes through links that the call made.
    pub fn through_link(&self, real: &str, follow: bool) -> Option<String> {
        ancestors(real).skip(usize::from(!follow)).find_map(|link| match self.made.get(link)? {
            Made::Link(target) => {
                Some(path::normalize(&format!("{target}/{}", below(real, link)?)))
            }
            _ => None,
        })
    }

    /// The only copy that was moved to this path, into it or around it.
    pub fn moved(&self, real: &str) -> Option<Loss> {
        let around = ancestors(real).filter_map(|path| self.made.get(path));
        around.chain(self.inside(real).map(|(_, made)| made)).find_map(|made| match made {
            Made::Moved(loss) => Some(loss.clone()),
            _ => None,
        })
    }

    /// The names that the call added to a folder.
    pub fn children(&self, folder: &str) -> impl Iterator<Item = String> {
        self.inside(folder).filter_map(|(rest, _)| rest.split('/').next().map(String::from))
    }

    fn inside(&self, folder: &str) -> impl Iterator<Item = (&str, &Made)> {
        let prefix = format!("{}/", folder.trim_end_matches('/'));
        let after = self.made.range(prefix.clone()..);
        after.map_while(move |(path, made)| Some((path.strip_prefix(&prefix)?, made)))
    }
}

fn ancestors(real: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(real), |path| (path.len() > 1).then(|| path::parent(path)))
}

impl Disk<'_> {
    /// Notes that a stream was written to a file.
    pub fn filled(&mut self, target: &Arg, content: &Stream, truncated: bool, cwd: Option<&str>) {
        let Some(place) = target.literal().and_then(|typed| self.locate(typed, cwd, true)) else {
            return;
        };
        let added = match content {
            Stream::Text(text) => text.code(),
            Stream::Empty => Some(String::new()),
            Stream::File(_) | Stream::Unknown => None,
        };
        let text = match self.overlay.get(&place.real) {
            // A truncation may have been skipped too, but what could not be read stays unread.
            Some(Made::File(old)) => old
                .clone()
                .zip(added)
                .map(|(old, new)| old + if truncated { "\n" } else { "" } + &new),
            _ => added,
        };
        if !self.remote {
            self.overlay.put(&place.real, Made::File(text));
        }
    }

    pub fn made_link(&mut self, link: &Place, target: &Place) {
        if !link.exists() || self.overlay.is_removed(&link.real) {
            self.overlay.put(&link.real, Made::Link(target.real.clone()));
        }
    }

    pub fn made_temporary(&mut self, real: &str) {
        self.overlay.put(real, Made::Temporary);
    }

    /// The names in a folder when the operation runs, if they can be known.
    pub fn names_in(&self, real: &str) -> Option<Vec<String>> {
        let moved = |path| matches!(self.overlay.get(path), Some(Made::Moved(_)));
        if ancestors(real).any(moved) {
            return None;
        }
        if self.overlay.is_filled(real) || self.built && self.is_regenerable(real, true, true) {
            return None;
        }
        let mut names = self.facts().children(real)?;
        names.extend(self.overlay.children(real));
        names.sort();
        names.dedup();
        Some(names)
    }

    /// Notes a tree that was copied, cloned or unpacked to a place.
    pub fn made_tree(&mut self, target: &Arg, cwd: Option<&str>) {
        if let Some(place) = target
            .literal()
            .and_then(|typed| self.locate(typed, cwd, true))
            .filter(|_| !self.remote)
        {
            self.overlay.put(&place.real, Made::Filled);
        }
    }

    /// Whether the call itself wrote the file.
    pub fn is_written(&self, place: &Place) -> bool {
        self.overlay.get(&place.real).is_some()
    }

    /// The texts that a file may hold when it is run: the call's, and with `from_disk` the disk's.
    /// `None` if the call filled it with something unknown, such as a download.
    pub fn texts(&self, place: &Place, from_disk: bool) -> Option<Vec<String>> {
        let written = match self.overlay.get(&place.real) {
            Some(Made::File(text)) => Some(text.clone()?),
            _ => None,
        };
        let readable = from_disk
            && place.zone == super::Zone::Workspace
            && place.exists()
            && self.secret(place).is_none();
        Some(
            written
                .into_iter()
                .chain(readable.then(|| self.facts().read_text(&place.real)).flatten())
                .collect(),
        )
    }
}
