//! What keeps a rule from being suggested, however much it would save.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::json;

use super::Rule;
use super::bench::{Bench, Configs, Setting};
use super::calls::{Calls, may_touch, rules_for};
use crate::base::decision::{Decision, Hold, Operation};
use crate::base::verdict::{Origin, Verdict};
use crate::stores::audit::{Fate, Record, short_id};
use crate::stores::config::Config;
use crate::stores::config::edit::pattern::{includes, overlap};

/// A program that no table knows.
const PROBE: &str = "toolgate-probe";

/// What the whole log says that new rules must respect.
#[derive(Default)]
pub(super) struct Bounds {
    /// By a person.
    refused: Calls,
    /// By the judge.
    rejected: Calls,
    settings: BTreeSet<Setting>,
}

impl Bounds {
    pub(super) fn add(&mut self, record: &Record) {
        self.settings.extend(Setting::of(record));
        match Fate::of(record) {
            Fate::Refused => self.refused.add(record),
            Fate::Denied if record.origin == Origin::AuthorizerModel => self.rejected.add(record),
            _ => {}
        }
    }
}

pub(super) struct Trial<'a> {
    pub(super) bench: &'a Bench,
    pub(super) current: &'a Configs,
    pub(super) rules: &'a [Rule],
}

impl Trial<'_> {
    /// The config with these rules after those `chosen`, or the reason against them. `example` is a
    /// call that needs them.
    pub(super) fn run(
        &self,
        chosen: &[Rule],
        example: &Record,
        bounds: &Bounds,
    ) -> Result<Result<Configs, String>> {
        if let Some(reason) = self.rules.iter().find_map(|rule| self.excess(rule, example)) {
            return Ok(Err(reason.into()));
        }
        // The editor keeps the user's own denies in force, or refuses.
        let configs = match self.current.preview(&[chosen, self.rules].concat()) {
            Ok(text) => self.current.with_text(&text)?,
            Err(refusal) => return Ok(Err(format!("{refusal:#}"))),
        };
        let against = |calls: &Calls, who: &str| {
            let call = calls.iter().find(|call| self.loosens(&call.record, &configs))?;
            Some(format!("{who} such a call; see `toolgate log {}`", short_id(&call.record.id)))
        };
        let reason = against(&bounds.refused, "a person refused")
            .or_else(|| against(&bounds.rejected, "the judge denied"))
            .or_else(|| bounds.settings.iter().find_map(|it| self.side_effect(&configs, it)));
        Ok(reason.map_or(Ok(configs), Err))
    }

    /// How a rule says far more than the calls that it came from.
    fn excess(&self, rule: &Rule, example: &Record) -> Option<&'static str> {
        let Rule { surface, pattern } = rule;
        let is_odd = |c: char| !"\"'\\".contains(c) && c.escape_debug().len() > 1;
        if surface.chars().chain(pattern.chars()).any(is_odd) {
            return Some("it holds characters that cannot be shown as they are");
        }
        (surface == "bash" && self.runs_anything(pattern, example)).then_some(
            "it would allow any code or command that this interpreter or wrapper is given",
        )
    }

    /// The host knows no command, so it asks the ruleset. With no more words, an interpreter reads
    /// its code from standard input, which no pattern sees. With more, a wrapper runs them.
    fn runs_anything(&self, pattern: &str, example: &Record) -> bool {
        let start = pattern.strip_suffix(" *");
        let mut commands = vec![start.unwrap_or(pattern).to_owned()];
        for between in [" ", " -- "] {
            commands.extend(start.map(|start| format!("{start} {PROBE}{between}{PROBE}")));
        }
        let is_open = |Operation { intent, .. }: &Operation| {
            intent.effects.iter().any(|name| name == "shell.interactive")
                || intent.words.first().is_some_and(|word| word.as_deref() == Some(PROBE))
        };
        commands.into_iter().any(|command| {
            let input = json!({ "command": command });
            let probe = Record { tool: "bash".into(), input, ..example.clone() };
            let decision = self.bench.decide(self.current, &probe);
            decision.ok().is_none_or(|it| it.operations.iter().any(is_open))
        })
    }

    /// Whether the rules answer any of a call's asks, even if another would still stop it.
    fn loosens(&self, record: &Record, configs: &Configs) -> bool {
        if !self.rules.iter().any(|rule| may_touch(rule, record)) {
            return false;
        }
        // What the record shows holds also where it cannot be decided again.
        let names = |op: &Operation| {
            let text = Rule { surface: "bash".into(), pattern: op.intent.text.clone() };
            rules_for(record, op).into_iter().chain([text]).any(|own| {
                let mut rules = self.rules.iter();
                rules.any(|it| it.surface == own.surface && includes(&it.pattern, &own.pattern))
            })
        };
        let below_floor = |op: &&Operation| op.ruling.hold.is_some_and(|it| it < Hold::Floor);
        let asks = |configs| {
            let Decision { operations, .. } = self.bench.decide(configs, record).ok()?;
            Some(operations.iter().filter(|op| op.ruling.verdict != Verdict::Allow).count())
        };
        record.operations.iter().filter(below_floor).any(names)
            || asks(configs) < asks(self.current)
    }

    /// What else the rules would change for one project and agent.
    fn side_effect(&self, configs: &Configs, setting: &Setting) -> Option<String> {
        let (before, after) = (self.current.load(setting).ok()?, configs.load(setting).ok()?);
        // Which preset is the default depends on whose files exist.
        if before.trusted.preset() != after.trusted.preset() {
            let reason = "to create your config would change the preset for an agent or project \
                          in the log; create it with a `preset` first";
            return Some(reason.into());
        }
        let mut all = [after.trusted].into_iter().chain(after.with_untrusted);
        all.find_map(|config| self.rules.iter().find_map(|new| overridden_in(&config, new)))
    }
}

/// A project's or an agent's rule mostly comes later, and wins. It does not if it repeats an earlier
/// key, or is on a wider surface.
fn overridden_in(config: &Config, new: &Rule) -> Option<String> {
    let rules = || (0..config.surfaces().len()).flat_map(|at| config.rules(at, &[]));
    let own = rules().find(|it| it.surface == new.surface && it.pattern == new.pattern)?;
    let old = rules().find(|old| {
        let is_meant = old.verdict == Verdict::Deny || old.pattern != "*";
        let is_fallback =
            old.surface == "*" || new.surface.starts_with(&format!("{}_", old.surface));
        let loses = is_fallback || old.id < own.id && includes(&old.surface, &new.surface);
        (old.origin != Origin::Global && old.verdict != Verdict::Allow && is_meant && loses)
            && overlap(&new.surface, &old.pattern, &new.pattern)
    })?;
    let (verdict, pattern) = (old.verdict, &old.pattern);
    Some(format!("it would override the {verdict} of \"{pattern}\" at {}", old.location()))
}
