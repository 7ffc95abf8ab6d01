//! Where a new rule goes. The last match wins, so it goes just after the rules that it is meant to
//! beat, and is refused if a stricter rule of the user's would then come before it.
//!
//! Pi's file is merged before the user's own for Pi, and not at all for the other agents. A place
//! must be right for both.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::HashMap;
use std::fmt;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use indexmap::IndexMap;

use super::NewRule;
use super::pattern::{has_paths, includes, overlap};
use crate::base::verdict::Verdict;
use crate::base::wildcard::covers;
use crate::stores::config::document::{Action, Map};
use crate::stores::config::error::{printable, quote};
use crate::stores::config::layer::Layer;
use crate::stores::config::values::Either;

type Surfaces = IndexMap<String, Surface>;

#[derive(Debug, Clone, Default)]
struct Surface {
    /// Written as an action, which replaces and is replaced where maps would merge.
    bare: bool,
    rules: IndexMap<String, Verdict>,
}

/// A rule in the merged config.
#[derive(Clone, Copy)]
struct Link<'a> {
    surface: &'a str,
    pattern: &'a str,
    verdict: Verdict,
}

/// An edit of the user's `permission`.
pub(super) struct Step {
    /// Where the surface goes, if it is new.
    pub surface_at: Option<usize>,
    /// A bare action, which the new map must start with.
    pub first: Option<Verdict>,
    /// The rule's index in the map.
    pub at: usize,
}

/// The rules of the user's file and Pi's.
pub(super) struct Order {
    own: Surfaces,
    pi: Surfaces,
    pi_file: String,
    home: Option<String>,
    /// The rules given so far, and whether a later one may override each. It may not where the user
    /// had an ask or a deny with that pattern.
    given: HashMap<NewRule, bool>,
}

impl Order {
    pub(crate) fn new(own: Option<&Layer>, pi: Option<&Layer>, home: Option<&Path>) -> Self {
        Self {
            own: surfaces(own),
            pi: surfaces(pi),
            pi_file: pi.and_then(|it| it.source.path.as_deref()).map(printable).unwrap_or_default(),
            home: home.and_then(Path::to_str).map(|it| it.trim_end_matches('/').into()),
            given: HashMap::new(),
        }
    }

    /// Whether `layer` has exactly these rules, in this order.
    pub(crate) fn is_that_of(&self, layer: Option<&Layer>) -> bool {
        let other = surfaces(layer);
        self.own.keys().eq(other.keys())
            && self.own.values().zip(other.values()).all(|(a, b)| a.rules.iter().eq(&b.rules))
    }

    /// `None` if the rule is in force already.
    pub(crate) fn add(&mut self, new: &NewRule, later: &[NewRule]) -> Result<Option<Step>> {
        let none = Surfaces::new();
        let views = &[&none, &self.pi][..1 + usize::from(!self.pi.is_empty())];
        let chains: Vec<_> = views.iter().map(|pi| chain(pi, &self.own, &new.surface)).collect();
        let rivals: Vec<_> =
            chains.iter().map(|it| it.iter().rfind(|it| self.yields(it, new, later))).collect();
        if rivals.iter().all(|it| it.is_some_and(|it| self.settles(it, new))) {
            self.given.entry(new.clone()).or_default();
            return Ok(None);
        }
        for cover in chains.iter().filter_map(|it| self.cover(it, new)) {
            if cover.verdict == Verdict::Deny && new.verdict != Verdict::Deny {
                return Err(self.refusal(new, "would override", &cover, "change that rule first"));
            }
        }

        let (step, own) = self.insert(new, rivals[0].copied())?;
        for pi in views {
            self.check(&chain(pi, &own, &new.surface), new, later)?;
        }
        let is_users = chains.iter().flatten().any(|it| {
            (it.surface, it.pattern) == (&new.surface, &new.pattern)
                && it.verdict > Verdict::Allow
                && !self.is_new(it)
        });
        self.own = own;
        self.given.insert(new.clone(), !is_users);
        Ok(Some(step))
    }

    /// The user's rule that is stricter than `new` wherever that matches, unless it is only an ask
    /// for all else.
    pub(crate) fn stricter_than(&self, new: &NewRule) -> Option<String> {
        let none = Surfaces::new();
        let cover = self.cover(&chain(&none, &self.own, &new.surface), new)?;
        let for_all_else =
            cover.verdict == Verdict::Ask && cover.pattern == "*" && new.pattern != "*";
        (cover.verdict > new.verdict && !for_all_else).then(|| cover.to_string())
    }

    /// The last of the user's rules that matches all that `new` does.
    fn cover<'a>(&self, chain: &[Link<'a>], new: &NewRule) -> Option<Link<'a>> {
        chain.iter().rfind(|it| self.includes(it, new) && !self.is_new(it)).copied()
    }

    /// Whether `new` must come after `old`.
    fn yields(&self, old: &Link, new: &NewRule, later: &[NewRule]) -> bool {
        let clashes = || match old.verdict.cmp(&new.verdict) {
            Ordering::Less => self.overlaps(old, new),
            Ordering::Equal => false,
            Ordering::Greater => self.overlaps(old, new) && self.given(old).is_some(),
        };
        let both_allow = old.verdict.max(new.verdict) == Verdict::Allow;
        (self.includes(old, new) || clashes())
            && (both_allow || old.is(new) || !later.iter().any(|it| old.is(it)))
    }

    /// Whether `old`, the last rule that `new` must beat, does its job.
    fn settles(&self, old: &Link, new: &NewRule) -> bool {
        // An ask or a deny of its own also catches other spellings, which a wider one may not.
        let allows = new.verdict == Verdict::Allow && old.verdict == Verdict::Allow;
        old.is(new) || allows && old.surface == new.surface && self.includes(old, new)
    }

    fn insert(&self, new: &NewRule, after: Option<Link>) -> Result<(Step, Surfaces)> {
        let mut own = self.own.clone();
        let (name, pi) = (&new.surface, self.pi.get(&new.surface));
        let fix = format!("write it as a map in {}, with \"*\" first", self.pi_file);
        let (surface_at, first) = match own.get(name) {
            Some(Surface { bare: true, rules }) => {
                ensure!(
                    pi.is_none_or(|it| it.rules.keys().all(|it| it == "*")),
                    "a rule for {} would bring back those in {}, which its bare action now replaces; remove one or the other",
                    quote(name),
                    self.pi_file
                );
                (None, rules.get("*").copied())
            }
            Some(_) => (None, None),
            None => {
                let first = pi.filter(|it| it.bare).and_then(|it| it.rules.get("*").copied());
                // To copy it here would allow the same for every other agent.
                ensure!(
                    first != Some(Verdict::Allow),
                    "a rule for {} would replace Pi's bare \"allow\"; {fix}",
                    quote(name)
                );
                let from = after.and_then(|it| own.get_index_of(it.surface)).map_or(0, |it| it + 1);
                let wider = own.keys().skip(from).position(|it| it != "*" && covers(it, name));
                let at = wider.map_or(own.len(), |it| from + it);
                own.shift_insert(at, name.clone(), Surface::default());
                (Some(at), first)
            }
        };

        let surface = own.entry(name.clone()).or_default();
        surface.bare = false;
        let rules = &mut surface.rules;
        rules.extend(first.map(|it| ("*".to_owned(), it)));
        let after = after.filter(|it| it.surface == name).map(|it| it.pattern);
        let mut at = after
            .or(first.map(|_| "*"))
            .and_then(|it| rules.get_index_of(it))
            .map_or(0, |it| it + 1);
        // Rules that are no stricter, and do not yield, cannot be affected.
        at += rules.values().skip(at).take_while(|it| **it <= new.verdict).count();
        if let Some((same, ..)) = rules.shift_remove_full(&new.pattern) {
            at -= usize::from(same < at);
        }
        rules.shift_insert(at, new.pattern.clone(), new.verdict);
        Ok((Step { surface_at, first, at }, own))
    }

    fn check(&self, chain: &[Link], new: &NewRule, later: &[NewRule]) -> Result<()> {
        let Some(at) = chain.iter().rposition(|it| it.is(new)) else {
            bail!("{} is not a surface that a rule can be added to", quote(&new.surface));
        };
        let wins = |it: &&Link| it.verdict != new.verdict && self.yields(it, new, later);
        if let Some(winner) = chain[at + 1..].iter().rfind(wins) {
            return Err(self.refusal(new, "would lose to", winner, "add it by hand, below that"));
        }
        let is_lost = |it: &&Link| {
            it.verdict > new.verdict
                && !self.includes(it, new)
                && self.overlaps(it, new)
                && !self.is_new(it)
        };
        match chain[..at].iter().rfind(is_lost) {
            Some(lost) => {
                Err(self.refusal(new, "would override", lost, "add it by hand, above that"))
            }
            None => Ok(()),
        }
    }

    fn refusal(&self, new: &NewRule, what: &str, old: &Link, fix: &str) -> anyhow::Error {
        let is_own = self.own.get(old.surface).is_some_and(|it| it.rules.contains_key(old.pattern));
        anyhow::anyhow!(
            "the {} of {} {what} {old} in {}; {fix}",
            new.verdict,
            quote(&new.pattern),
            if is_own { "your config" } else { &self.pi_file },
        )
    }

    fn is_new(&self, it: &Link) -> bool {
        self.given(it) == Some(true)
    }

    fn given(&self, it: &Link) -> Option<bool> {
        let (surface, pattern) = (it.surface.into(), it.pattern.into());
        self.given.get(&NewRule { surface, pattern, verdict: it.verdict }).copied()
    }

    fn includes(&self, old: &Link, new: &NewRule) -> bool {
        includes(&self.expand(new, old.pattern), &self.expand(new, &new.pattern))
    }

    fn overlaps(&self, old: &Link, new: &NewRule) -> bool {
        let (old, pattern) = (self.expand(new, old.pattern), self.expand(new, &new.pattern));
        overlap(&new.surface, &old, &pattern)
    }

    fn expand<'a>(&self, new: &NewRule, pattern: &'a str) -> Cow<'a, str> {
        if !pattern.starts_with(['~', '$']) {
            return pattern.into();
        }
        let rest = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|it| pattern.strip_prefix(it));
        match (rest, &self.home) {
            (Some(rest), Some(home)) => format!("{home}/{rest}").into(),
            (Some(rest), None) if has_paths(&new.surface) => format!("~/{rest}").into(),
            _ => pattern.into(),
        }
    }
}

impl Link<'_> {
    fn is(&self, rule: &NewRule) -> bool {
        (self.pattern, self.surface, self.verdict) == (&rule.pattern, &rule.surface, rule.verdict)
    }
}

impl fmt::Display for Link<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} of {} under {}", self.verdict, quote(self.pattern), quote(self.surface))
    }
}

/// The merged rules that a call on `surface` consults, the weakest first.
fn chain<'a>(pi: &'a Surfaces, own: &'a Surfaces, surface: &str) -> Vec<Link<'a>> {
    let names = || pi.keys().chain(own.keys().filter(|it| !pi.contains_key(*it)));
    let named = |surface| names().filter(move |it| *it != "*" && covers(it, surface));
    // A gate's `_read` and `_write` rules come after the bare key's.
    let gate = ["_read", "_write"].iter().find_map(|it| surface.strip_suffix(it));
    let gate = gate.filter(|it| ["path", "external_directory"].contains(it));
    let default = names().filter(|it| *it == "*" && !surface.starts_with("path"));
    let names = default.chain(gate.into_iter().flat_map(named)).chain(named(surface));

    let mut chain = Vec::new();
    for name in names {
        let link = |(pattern, verdict): (&'a String, &Verdict)| Link {
            surface: name,
            pattern,
            verdict: *verdict,
        };
        match (pi.get(name), own.get(name)) {
            (Some(pi), Some(own)) if !pi.bare && !own.bare => {
                let merged: IndexMap<_, _> = pi.rules.iter().chain(&own.rules).collect();
                chain.extend(merged.into_iter().map(link));
            }
            (pi, own) => chain.extend(own.or(pi).iter().flat_map(|it| &it.rules).map(link)),
        }
    }
    chain
}

fn surfaces(layer: Option<&Layer>) -> Surfaces {
    let surface = |written: &Either<Verdict, Map<Action>>| match written {
        Either::Short(verdict) => Surface { bare: true, rules: [("*".into(), *verdict)].into() },
        Either::Long(map) => {
            let rules = map.iter().map(|(pattern, action)| match action {
                Either::Short(verdict) => (pattern.0.clone(), *verdict),
                Either::Long(_) => (pattern.0.clone(), Verdict::Deny),
            });
            Surface { bare: false, rules: rules.collect() }
        }
    };
    let written = layer.into_iter().flat_map(|it| &it.document.permission);
    written.map(|(name, written)| (name.0.clone(), surface(written))).collect()
}
