//! The `path` and `external_directory` gates. Their allow lifts no other answer.

use super::commands::no_rule;
use super::patterns::Match;
use super::{Policy, Ruling, pi, strictest};
use crate::effect::Hold;
use crate::files::{Place, Zone};
use crate::intent::{Form, Operation};
use crate::path::{self, within};
use crate::shell::HOLE;
use toolgate_policy::{Access, Verdict};

pub const EXTERNAL: &str = "external_directory";

impl Policy<'_> {
    /// The ways to spell a path, in groups. A rule matches a group if it matches any spelling in
    /// it, and every group must pass: the first is Pi's, and the others keep `src/../x` and a link
    /// out of `src` from riding an allow for `src/*`.
    pub(super) fn forms(&self, place: &Place) -> Vec<Vec<String>> {
        let cwd = &self.call.cwd;
        let inside =
            path::below(&place.absolute, cwd).map(|rest| if rest.is_empty() { "." } else { rest });
        let all = [Some(&*place.typed), Some(&place.absolute), inside, Some(&place.real)];
        let mut groups = vec![all.into_iter().flatten().map(String::from).collect()];
        let both = |path: &String| vec![path.clone(), path::relative(path, cwd)];
        if place.typed.contains("..") {
            groups.push(both(&place.absolute));
        }
        if place.real != place.absolute && (inside.is_some() || place.typed.contains("..")) {
            groups.push(both(&place.real));
        }
        groups
    }

    /// The rules of a gate for one direction: the bare key's, then those of its `_read` or `_write`.
    fn gate(&self, gate: &str, write: bool, forms: &[String]) -> Option<Match> {
        let directed = format!("{gate}_{}", if write { "write" } else { "read" });
        self.patterns.explicit(&directed, forms).or_else(|| self.patterns.explicit(gate, forms))
    }

    fn has_gate(&self, gate: &str) -> bool {
        !self.patterns.is_empty()
            && ["", "_read", "_write"].iter().any(|end| self.patterns.has(&format!("{gate}{end}")))
    }

    /// What `external_directory` says of a path, if its rules cover every way to spell it.
    pub(super) fn external_rule(&self, place: &Place, write: bool) -> Option<Ruling> {
        if !self.has_gate(EXTERNAL) {
            return None;
        }
        let shown = self.disk.show(&place.real);
        let rulings = self
            .forms(place)
            .into_iter()
            .map(|forms| Some(self.gate(EXTERNAL, write, &forms)?.ruling(&shown, Hold::Person)));
        strictest(rulings.collect::<Option<Vec<_>>>()?)
    }

    /// The asks and denies of both gates.
    pub(super) fn gates(&self, op: &Operation) -> Vec<Ruling> {
        if !self.is_pi() && self.patterns.is_empty() {
            return Vec::new();
        }
        let mut rulings = Vec::new();
        for (place, (read, write), written) in self.gated_paths(op) {
            let shown = self.disk.show(&place.absolute);
            let outside = if self.is_pi() {
                !within(&place.real, &self.call.cwd)
            } else {
                place.zone != Zone::Workspace
            };
            let outside = outside && (write || !self.is_infrastructure(op, &place));
            let directions = [read.then_some(false), write.then_some(true)].into_iter().flatten();
            for (write, forms) in directions
                .flat_map(|write| self.forms(&place).into_iter().map(move |it| (write, it)))
            {
                // `*` is about the paths that a call names, not the folder that it runs in.
                let named = written || !self.is_pi() && place.typed != ".";
                let by_path =
                    self.gate("path", write, &forms).filter(|it| named || it.is_specific());
                rulings.extend(by_path.map(|it| it.ruling(&shown, Hold::Person)));
                if outside {
                    let default = || {
                        self.patterns
                            .default(&forms)
                            .filter(|_| self.is_pi() || place.zone == Zone::External)
                    };
                    let external = self
                        .gate(EXTERNAL, write, &forms)
                        .or_else(default)
                        .map(|it| it.ruling(&shown, Hold::Person));
                    let unmatched = || Ruling {
                        reason: format!("{shown} is outside the working folder"),
                        ..no_rule("", Hold::Person)
                    };
                    rulings.extend(external.or_else(|| self.is_pi().then(unmatched)));
                }
            }
            rulings.retain(|it| it.verdict != Verdict::Allow);
            rulings = strictest(rulings).into_iter().collect();
        }
        rulings
    }

    /// Each path with its directions, and whether Pi would see it: Pi's tokens, then the paths that
    /// only the analysis finds.
    fn gated_paths(&self, op: &Operation) -> Vec<(Place, (bool, bool), bool)> {
        let mut paths = Vec::new();
        let directions = pi::directions(op, &self.settings.command_effects);
        if op.parent.is_none() && (self.is_pi() || self.has_gate("path") || self.has_gate(EXTERNAL))
        {
            for word in pi::path_words(op) {
                let place = self.disk.locate(
                    &word.replace(HOLE, "$"),
                    op.cwd.as_deref().or(Some(&self.call.cwd)),
                    true,
                );
                let place = place.filter(|it| {
                    it.zone != Zone::Stream && (path::looks_like_path(word) || it.exists())
                });
                paths.extend(place.map(|place| (place, directions, true)));
            }
        }
        // Pi knows the direction of its own file tools alone, and `edit` has both.
        let one_way = op.form != Form::Tool
            || ["read", "grep", "find", "ls", "write"].contains(&op.name.as_str());
        for it in op.paths.iter().filter(|it| it.direct || directions != (false, false)) {
            let read = it.access == Access::Read;
            paths.push((
                it.place.clone(),
                (read || !one_way, !read || !one_way),
                it.direct && op.parent.is_none(),
            ));
        }
        paths
    }

    /// The reading tools reach Pi's own folders without the external gate.
    pub(super) fn is_infrastructure(&self, op: &Operation, place: &Place) -> bool {
        let home = self.call.home.as_deref();
        let listed = |entry: &String| {
            let entry = path::expand_home(entry, home);
            within(&place.real, &entry) || toolgate_policy::wildcard(&entry, &place.real)
        };
        op.form == Form::Tool
            && ["read", "grep", "find", "ls"].contains(&op.name.as_str())
            && (self.settings.infrastructure.iter().any(listed)
                || self.is_pi() && self.config.context("agent-folders").iter().any(listed))
    }
}
