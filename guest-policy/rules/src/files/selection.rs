//! Sets of paths that are described rather than named: what `find` or `git ls-files` prints, and
//! globs that cannot be expanded.

use super::secrets::is_secret_name;
use super::{Disk, Place, Use, Zone, is_temp_root};
use crate::effect::effects;
use crate::intent::Operation;
use crate::path::{self, below};
use crate::shell::Arg;
use crate::tables::lists;
use toolgate_policy::{Access, wildcard};

/// With more matches than this, the whole folder is judged in their place.
const MAX_MATCHES: usize = 1_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    #[default]
    All,
    /// Neither hidden nor ignored.
    Visible,
    Tracked,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// The folder that the paths are relative to.
    pub base: Option<String>,
    pub roots: Vec<String>,
    /// Wildcards, one of which each last name matches. Empty for any name.
    pub names: Vec<String>,
    pub scope: Scope,
    pub max_depth: Option<usize>,
    /// More narrows it than these fields say, so it is not everything.
    pub narrowed: bool,
    pub skips_git: bool,
}

impl Selection {
    pub fn below(roots: Vec<String>, cwd: Option<&str>) -> Self {
        Self { base: cwd.map(String::from), roots, ..Self::default() }
    }

    /// At least what a pattern of `*` and `?` matches. `None` if that could be anywhere.
    pub fn of_pattern(pattern: &str, cwd: Option<&str>) -> Option<Self> {
        let wild = pattern.find(['*', '?'])?;
        let (root, rest) = pattern.split_at(pattern[..wild].rfind('/').map_or(0, |at| at + 1));
        let (name, depth) = (path::name(rest), rest.trim_end_matches('/').split('/').count());
        let roots = vec![if root.is_empty() { ".".into() } else { root.into() }];
        (!rest.split('/').any(|part| part == "..")).then(|| Self {
            names: if name.chars().all(|c| c == '*') { Vec::new() } else { vec![name.into()] },
            max_depth: (!rest.contains("**")).then_some(depth),
            narrowed: !rest.chars().all(|c| "*/".contains(c)),
            skips_git: !rest.split('/').any(|part| part.starts_with('.')),
            ..Self::below(roots, cwd)
        })
    }

    fn admits(&self, path: &str, root: &str) -> bool {
        let depth = below(path, root).map_or(0, |rest| rest.split('/').count());
        self.max_depth.is_none_or(|most| depth <= most)
            && !(self.skips_git && path.contains("/.git/"))
    }
}

impl Disk<'_> {
    pub fn touch_selection(&mut self, op: &mut Operation, selection: &Selection, how: Use) {
        for root in &selection.roots {
            let Some(root) = self.locate(root, selection.base.as_deref(), true) else {
                self.touch_unresolved(op, &Arg::unknown(), how);
                continue;
            };
            if how.access() != Access::Read {
                self.change_selection(op, selection, root, how);
                continue;
            }
            if how != Use::Stat {
                self.expose(op, selection, &root, how != Use::Measure);
            }
            self.record(op, root, Access::Read);
        }
    }

    /// Reads a selection. It exposes a credential if it asks for one by name, or if `shows_all`
    /// and one lies in it.
    pub fn expose(&self, op: &mut Operation, selection: &Selection, root: &Place, shows_all: bool) {
        let asks = |name: &&String| {
            is_secret_name(&name.replace(['*', '?'], ""))
                || name.starts_with('.') && wildcard(name, ".env")
        };
        let named = selection.names.iter().find(asks).cloned();
        let below = || {
            shows_all
                .then(|| self.credential_below(root, &selection.names, selection.scope))
                .flatten()
        };
        if let Some(secret) = self.secret(root).or(named).or_else(below) {
            op.add(&effects::SECRET_FILE, secret);
        }
    }

    /// A credential file below a folder, among those that `names` and `scope` let through.
    pub(super) fn credential_below(
        &self,
        root: &Place,
        names: &[String],
        scope: Scope,
    ) -> Option<String> {
        let named = |path: &str| {
            names.is_empty() || names.iter().any(|name| wildcard(name, path::name(path)))
        };
        let assumed = || {
            (scope == Scope::All && named(".env"))
                .then(|| format!("credentials in {}", self.show(&root.real)))
        };
        if scope == Scope::Tracked
            || !root.may_exist()
            || root.kind == Some(toolgate_policy::Kind::File)
        {
            return None;
        }
        if root.zone != Zone::Workspace {
            let holds = self.is_everything(&root.real) || lists::HOLD_SECRETS.matches(&root.real);
            return assumed().filter(|_| holds);
        }
        let wanted = [&lists::SECRET_NAMES, &lists::SECRET_UNLESS_COMMITTED]
            .map(|list| list.to_vec())
            .concat();
        let skip = [lists::CACHE_FOLDERS.to_vec(), vec![".git".into(), "target".into()]].concat();
        let Some(found) = self.facts().find(&root.real, &wanted, &skip) else { return assumed() };
        let visible = |path: &str| {
            let hidden = below(path, &root.real)
                .is_some_and(|rest| rest.split('/').any(|it| it.starts_with('.')));
            !hidden
                && self
                    .facts()
                    .unsaved(path)
                    .is_none_or(|it| it.iter().all(|it| it.state != "ignored"))
        };
        let mut found =
            found.iter().filter(|path| named(path) && (scope == Scope::All || visible(path)));
        found.find_map(|path| self.secret(&self.locate(path, None, true)?))
    }

    fn change_selection(
        &mut self,
        op: &mut Operation,
        selection: &Selection,
        root: Place,
        how: Use,
    ) {
        let everything = selection.names.is_empty() && !selection.narrowed;
        match (root.zone, self.matches(selection, &root)) {
            (Zone::Workspace, Some(matches)) => {
                let replaceable = |path: &&String| {
                    how.access() == Access::Delete && self.is_regenerable(path, false, false)
                };
                let places = matches
                    .iter()
                    .filter(|path| !replaceable(path))
                    .map(|path| self.locate(path, None, how < Use::Delete));
                for place in places.collect::<Vec<_>>().into_iter().flatten() {
                    self.touch_place(op, place, how);
                }
                if let Some(loss) = self.overlay.moved(&root.real).filter(|_| how >= Use::Write) {
                    op.add(&effects::FILE_DELETE_UNSAVED, self.describe(&loss));
                }
                // The folder itself stays. Each match that matters is among the paths already.
                let effect = if how.access() == Access::Delete {
                    &effects::FILE_DELETE
                } else {
                    &effects::FILE_WRITE
                };
                op.add(effect, format!("what matches in {}", self.show(&root.real)));
                self.record(op, root, Access::Read);
            }
            (Zone::Scratch, _)
                if !everything && is_temp_root(&root.real) && self.loss(&root).is_none() =>
            {
                self.record(op, root, Access::Write);
            }
            _ => {
                let git = self.locate(".git", Some(&root.real), false).filter(Place::exists);
                if let Some(git) = git.filter(|_| {
                    !selection.skips_git
                        && selection.scope == Scope::All
                        && root.zone == Zone::Workspace
                }) {
                    self.guard(op, &git, false);
                }
                match how {
                    Use::Delete | Use::DeleteTree if everything => {
                        self.touch_place(op, root, Use::DeleteTree)
                    }
                    // Some of a folder is not all of it: neither a wipe nor surely toolgate's state.
                    Use::Delete | Use::DeleteTree | Use::Write => {
                        self.guard(op, &root, false);
                        if let Some(loss) = self.loss_where(&root, |state| {
                            selection.scope != Scope::Tracked
                                || !matches!(state, "untracked" | "ignored" | "repository")
                        }) {
                            op.add(&effects::FILE_DELETE_UNSAVED, self.describe(&loss));
                        }
                        self.record(op, root, how.access());
                    }
                    _ => self.touch_place(op, root, how),
                }
            }
        }
    }

    /// The paths in a workspace selection, if names narrow it and they are few.
    pub fn matches(&self, selection: &Selection, root: &Place) -> Option<Vec<String>> {
        if selection.names.is_empty() || root.zone != Zone::Workspace {
            return None;
        }
        let named = |name: &str| {
            selection.names.iter().any(|it| wildcard(&it.to_lowercase(), &name.to_lowercase()))
        };
        let mut found = if selection.max_depth == Some(1) {
            let names = self.facts().children(&root.real)?;
            names
                .iter()
                .filter(|name| named(name))
                .map(|name| path::join(&root.real, name))
                .collect()
        } else {
            let skip = lists::CACHE_FOLDERS.to_vec();
            self.facts().find(&root.real, &selection.names, &skip)?
        };
        found.retain(|path| selection.admits(path, &root.real));
        found.extend(named(path::name(&root.typed)).then(|| root.real.clone()));
        (found.len() <= MAX_MATCHES).then_some(found)
    }
}
