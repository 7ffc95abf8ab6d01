//! Glob expansion against the facts.

use super::{Disk, Place, Selection, is_temp_root, loss::Loss};
use crate::effect::effects;
use crate::glob::Glob;
use crate::intent::Operation;
use crate::path;
use crate::shell::{Arg, Doubt, HOLE};

/// With more matches than this, a glob is judged as a selection.
const MAX_MATCHES: usize = 512;

impl Disk<'_> {
    /// The arguments that a glob gives. `word` is the same text with its quotes removed.
    pub fn glob(&self, pattern: &str, word: Arg, cwd: Option<&str>) -> Vec<Arg> {
        let globs: Vec<_> = pattern.split('/').map(Glob::new).collect();
        if word.is_unknown() || globs.iter().all(|glob| glob.literal().is_some()) {
            return vec![word];
        }
        let folder =
            self.locate(path::parent(&word.text), cwd, true).filter(|_| word.doubt.is_none());
        let all = folder.filter(|_| path::name(pattern).chars().all(|c| c == '*'));
        let sweeps = all
            .as_ref()
            .is_some_and(|folder| self.is_everything(&folder.real) && !is_temp_root(&folder.real));
        // zsh, and bash with globstar, let `**` cross folders. And `/tmp/*` is others' files too.
        let exact = word.doubt.is_none()
            && !pattern.contains("**")
            && !all.is_some_and(|it| is_temp_root(&it.real));
        let matches = exact.then(|| self.walk(pattern, &globs, cwd)).flatten();
        if let Some(matches) = matches.as_ref().filter(|it| it.is_empty() || self.stirred) {
            let (first, name) = (matches.first().unwrap_or(&word.text), path::name(pattern));
            let mut open = self.open_globs.borrow_mut();
            let kept = open.entry(first.clone()).or_insert_with(|| name.into());
            if kept != name {
                *kept = "*".into();
            }
        }
        match matches {
            Some(matches) if matches.is_empty() => vec![Arg { sweeps, ..word }],
            Some(matches) => {
                matches.into_iter().map(|text| Arg { text, doubt: None, sweeps }).collect()
            }
            None => {
                let widened: Vec<_> = globs.iter().map(Glob::widened).collect();
                let selection = Selection::of_pattern(&widened.join("/").replace(HOLE, "*"), cwd);
                let doubt =
                    selection.map_or(Doubt::Words, |selection| Doubt::Paths(selection.into()));
                vec![Arg { doubt: Some(doubt), sweeps, ..word }]
            }
        }
    }

    /// The last name of the glob that gave this word, if it may match more than the facts show.
    pub fn open_glob(&self, word: &Arg) -> Option<String> {
        self.open_globs.borrow().get(&word.text).cloned()
    }

    /// Judges the arrival in a folder of files that are only known to fit a glob.
    pub fn receive(&mut self, op: &mut Operation, folder: &Place, glob: &str, replaces: bool) {
        self.guard(op, folder, true);
        if let Some(loss) = replaces.then(|| self.loss_among(folder, glob)).flatten() {
            op.add(&effects::FILE_OVERWRITE_UNSAVED, self.describe(&loss));
        }
    }

    /// A glob without matches stays in the names that are made from it, as by `${file##*/}`.
    pub(super) fn loss_behind_glob(&self, place: &Place) -> Option<Loss> {
        let name = path::name(&place.real);
        if !self.stirred || self.open_globs.borrow().is_empty() || !name.contains(['*', '?', '[']) {
            return None;
        }
        self.loss_among(&self.locate(path::parent(&place.real), None, true)?, name)
    }

    fn loss_among(&self, folder: &Place, glob: &str) -> Option<Loss> {
        let Some(names) = self.names_in(&folder.real) else { return self.loss(folder) };
        let (hidden, glob) = (self.dotglob || glob.starts_with('.'), Glob::new(glob));
        let fits = |name: &&String| (hidden || !name.starts_with('.')) && glob.matches(name);
        let mut names = names.iter().filter(fits);
        names.find_map(|name| self.loss(&self.locate(name, Some(&folder.real), true)?))
    }

    fn walk(&self, pattern: &str, globs: &[Glob], cwd: Option<&str>) -> Option<Vec<String>> {
        let (mut found, mut wild) = (vec![String::new()], false);
        for (nth, (glob, spelt)) in globs.iter().zip(pattern.split('/')).enumerate() {
            let separator = if nth == 0 { "" } else { "/" };
            let literal = glob.literal();
            let mut next = Vec::new();
            for folder in found.iter().map(|folder| format!("{folder}{separator}")) {
                match &literal {
                    Some(name) if !wild => next.push(folder + name),
                    Some(name) => {
                        let place = self.locate(&(folder + name), cwd, false)?;
                        let fits =
                            if name.is_empty() { place.is_folder() } else { place.may_exist() };
                        if fits
                            || self.is_written(&place)
                            || self.overlay.moved(&place.real).is_some()
                        {
                            next.push(place.typed);
                        }
                    }
                    None => {
                        let real = self
                            .locate(if folder.is_empty() { "." } else { &folder }, cwd, true)?
                            .real;
                        let mut names = self.names_in(&real)?;
                        let hidden = self.dotglob || spelt.starts_with('.');
                        names.retain(|name| {
                            (hidden || !name.starts_with('.')) && glob.matches(name)
                        });
                        next.extend(names.iter().map(|name| format!("{folder}{name}")));
                    }
                }
                if next.len() > MAX_MATCHES {
                    return None;
                }
            }
            wild |= literal.is_none();
            found = next;
        }
        Some(found)
    }
}
