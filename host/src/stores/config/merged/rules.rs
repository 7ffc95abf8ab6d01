//! The entries of `permission` and `effects`, and their order over all layers.

use std::ops::Range;
use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Config;
use crate::base::verdict::{Origin, Verdict};
use crate::stores::config::document::{Action, Map};
use crate::stores::config::error::printable;
use crate::stores::config::layer::Layer;
use crate::stores::config::values::Either;

/// One entry of `permission` or `effects`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Rule {
    /// The handle that a guest names it by.
    pub id: u32,
    /// Its key in `permission`, or `effects`.
    pub surface: String,
    /// The pattern or effect name. A bare action has `*`.
    pub pattern: String,
    /// Its action.
    pub verdict: Verdict,
    /// The reason given with a deny.
    pub reason: Option<String>,
    /// Its layer.
    pub origin: Origin,
    /// The file that it is written in. `None` for inline config.
    pub file: Option<PathBuf>,
    /// Its line in that file, counted from 1.
    pub line: Option<u32>,
}

impl Rule {
    /// Where it is written, as `FILE:LINE` or `inline config`.
    pub(crate) fn location(&self) -> String {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => format!("{}:{line}", printable(file)),
            _ => "inline config".to_owned(),
        }
    }

    /// Text that all it matches starts with. A final ` *` is optional, and the home folder's
    /// spellings expand.
    pub(super) fn literal_start(&self) -> &str {
        if self.pattern.starts_with(['~', '$']) {
            return "";
        }
        self.pattern.split(['*', '?']).next().unwrap_or_default().trim_end_matches(' ')
    }
}

impl Config {
    /// `last` ends its surface, so that no other rule overrides it.
    pub(super) fn add_rules(&mut self, layers: &[&Layer], mut last: Option<Rule>) {
        let mut surfaces: IndexMap<&str, Either<Rule, IndexMap<&str, Rule>>> = IndexMap::new();
        let mut effects = IndexMap::new();
        for layer in layers {
            for (surface, written) in &layer.document.permission {
                let surface = surface.0.as_str();
                let key = ["permission", surface];
                let later = match written {
                    Either::Short(verdict) => {
                        Either::Short(rule(layer, &key, "*", &Either::Short(*verdict)))
                    }
                    Either::Long(map) => Either::Long(rules(layer, &key, map).collect()),
                };
                match (surfaces.get_mut(surface), later) {
                    (Some(Either::Long(earlier)), Either::Long(later)) => earlier.extend(later),
                    (_, later) => drop(surfaces.insert(surface, later)),
                }
            }
            effects.extend(rules(layer, &["effects"], &layer.document.effects));
        }
        let name = last.as_ref().map(|rule| rule.surface.clone());
        if let Some(name) = &name {
            surfaces.entry(name).or_insert(Either::Long(IndexMap::new()));
        }
        for (surface, rules) in surfaces {
            let last = last.take_if(|rule| rule.surface == surface);
            let range = match rules {
                Either::Short(rule) => self.number([rule].into_iter().chain(last)),
                Either::Long(rules) => self.number(rules.into_values().chain(last)),
            };
            self.surfaces.push(surface.to_owned());
            self.surface_rules.push(range);
        }
        self.effect_rules = self.number(effects.into_values());
    }

    /// Stores rules under the next ids.
    fn number(&mut self, rules: impl IntoIterator<Item = Rule>) -> Range<usize> {
        let start = self.rules.len();
        let rules = rules.into_iter().zip(start as u32..);
        self.rules.extend(rules.map(|(rule, id)| Rule { id, ..rule }));
        start..self.rules.len()
    }
}

fn rules<'a>(
    layer: &Layer,
    key: &[&str],
    map: &'a Map<Action>,
) -> impl Iterator<Item = (&'a str, Rule)> {
    map.iter().map(move |(pattern, action)| (&*pattern.0, rule(layer, key, &pattern.0, action)))
}

/// `key` leads to the surface.
pub(super) fn rule(layer: &Layer, key: &[&str], pattern: &str, action: &Action) -> Rule {
    let (verdict, reason) = match action {
        Either::Short(verdict) => (*verdict, None),
        Either::Long(denial) => (Verdict::Deny, denial.reason.clone()),
    };
    Rule {
        id: 0,
        surface: key.last().copied().unwrap_or_default().to_owned(),
        pattern: pattern.to_owned(),
        verdict,
        reason,
        origin: layer.source.origin,
        file: layer.source.path.clone(),
        line: layer.line(&[key, &[pattern]].concat()),
    }
}
