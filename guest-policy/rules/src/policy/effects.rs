//! What effects alone decide: the floor, `external`, the config's `effects` and the presets.

use super::commands::no_rule;
use super::patterns::Match;
use super::{Policy, Ruling, Source, strictest};
use crate::config::{Preset, Rule};
use crate::effect::{Cause, Class, Effect, Hold, effects};
use crate::intent::{Form, Operation};
use toolgate_policy::{Access, Verdict};

fn preset_allows(preset: Preset, class: Class) -> bool {
    match class {
        Class::Read => preset != Preset::None,
        Class::Runner | Class::Change | Class::Query => {
            matches!(preset, Preset::Balanced | Preset::HandsOff)
        }
        Class::Network | Class::Unknown | Class::ExternalRead => preset == Preset::HandsOff,
        _ => false,
    }
}

fn by_rule(rule: &Rule, hold: Hold, actor: &str) -> Ruling {
    Match { rule: rule.clone(), surface: "effects".into() }.ruling(actor, hold)
}

impl Policy<'_> {
    fn effect_rule(&self, name: &str) -> Option<&Rule> {
        self.effect_rules.iter().rfind(|rule| rule.pattern == name)
    }

    /// The rule for an effect: by its own name, by its command's, then by its class.
    fn rule_for(&self, op: &Operation, effect: &Effect) -> Option<&Rule> {
        if self.effect_rules.is_empty() || effect.definition == &effects::GUARD_STATE {
            return None;
        }
        let (name, class) = (effect.definition.name, effect.class().name());
        let own = self.effect_rule(name).filter(|_| name != class);
        // `git.push` names the plain push alone, and `git.stash` does not lower `git stash drop`.
        let names = op.command_names();
        let reach = if effect.class() > Class::Unknown { 1 } else { names.len() };
        let of_command = names.iter().rev().take(reach).find_map(|name| self.effect_rule(name));
        let of_command = of_command.filter(|_| effect.cause == Cause::Command);
        // And `git.force-push: allow` is about the push as well.
        let of_flags = || {
            let named = op
                .effects
                .iter()
                .filter(|it| it.cause == Cause::Flags && it.definition.name != it.class().name());
            let mut rules = named.filter_map(|it| self.effect_rule(it.definition.name));
            rules.find(|it| {
                it.verdict == Verdict::Allow
                    && effect.cause == Cause::Command
                    && !effect.class().is_floor()
            })
        };
        // What a person alone may settle is lowered only by its own name.
        let by_class = self.effect_rule(class).filter(|it| {
            it.verdict == Verdict::Deny || effect.definition.hold != Some(Hold::Exact)
        });
        own.or(of_command).or_else(of_flags).or(by_class)
    }

    /// The binding answers of an operation's effects, and its fallback.
    pub(super) fn effects(&self, op: &Operation) -> (Vec<Ruling>, Ruling) {
        let (mut binding, mut fallback) = (Vec::new(), Vec::new());
        let mut heaviest_first: Vec<_> = op.effects.iter().collect();
        heaviest_first.sort_by_key(|it| {
            std::cmp::Reverse((it.class(), it.definition.name != it.class().name()))
        });
        heaviest_first.dedup_by(|a, b| {
            a.definition == b.definition && a.cause == b.cause && !a.class().is_external()
        });
        let (actor, only_reads) = (op.actor(), op.only_reads());
        for effect in
            heaviest_first.into_iter().filter(|it| only_reads || it.class() != Class::Read)
        {
            let class = effect.class();
            let usual = if class.is_floor() {
                Hold::Floor
            } else if class.is_external() {
                Hold::Person
            } else {
                Hold::Judge
            };
            let hold = effect.definition.hold.unwrap_or(usual);
            let ruling =
                |verdict, source| Ruling { verdict, hold, source, reason: effect.reason(&actor) };
            let rule = self.rule_for(op, effect).map(|rule| match rule.verdict {
                Verdict::Allow => ruling(Verdict::Allow, Source::Rule(rule.id)),
                _ => by_rule(rule, hold, &actor),
            });
            let path = effect.path.and_then(|at| op.paths.get(at)).filter(|_| class.is_external());
            // With no preset, the gate only ever tightens, which `gates` sees to.
            let gated = path.filter(|_| !self.is_pi());
            let by_gate =
                gated.and_then(|it| self.external_rule(&it.place, it.access != Access::Read));
            // Past the gate, a write outside is a change like any other.
            if by_gate.is_some()
                && class == Class::ExternalWrite
                && !preset_allows(self.settings.preset, Class::Change)
            {
                fallback.push(Ruling { hold: Hold::Judge, ..ruling(Verdict::Ask, Source::Preset) });
            }
            let exempt = path.is_some_and(|it| self.is_infrastructure(op, &it.place));
            match strictest(rule.into_iter().chain(by_gate)) {
                Some(allow) if allow.verdict == Verdict::Allow => fallback.push(allow),
                Some(stricter) => binding.push(stricter),
                None if class == Class::Catastrophic => {
                    binding.push(ruling(Verdict::Deny, Source::Floor))
                }
                None if class.is_floor() => binding.push(ruling(Verdict::Ask, Source::Floor)),
                // A wrapper's inner command has no text that Pi would match.
                None if self.is_pi()
                    && (op.parent.is_some() || matches!(op.form, Form::Compound | Form::Setup)) => {
                }
                None if self.is_pi() => fallback.push(no_rule(&op.text, Hold::Judge)),
                None if exempt
                    || preset_allows(self.settings.preset, class)
                        && effect.definition.hold.is_none() =>
                {
                    fallback.push(ruling(Verdict::Allow, Source::Preset));
                }
                None if class.is_external() => binding.push(ruling(Verdict::Ask, Source::Preset)),
                None => fallback.push(ruling(Verdict::Ask, Source::Preset)),
            }
        }
        // An ask or deny for a subcommand holds whatever its flags and paths add.
        let of_command = op.command_names().iter().rev().find_map(|name| self.effect_rule(name));
        binding.extend(
            of_command
                .filter(|it| it.verdict != Verdict::Allow)
                .map(|it| by_rule(it, Hold::Judge, &actor)),
        );
        let neutral = || Ruling {
            verdict: Verdict::Allow,
            hold: Hold::Judge,
            source: Source::Preset,
            reason: format!("`{actor}` adds nothing to the other answers"),
        };
        let fallback =
            strictest(fallback.into_iter().chain(binding.iter().cloned())).unwrap_or_else(neutral);
        (binding, fallback)
    }
}
