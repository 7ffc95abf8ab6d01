//! The `bash` surface. Patterns match the text that Pi would match. Other spellings, and the
//! commands inside wrappers, only add an ask or a deny, from a rule other than `*`.

use super::patterns::Match;
use super::{Policy, Ruling, Source, pi, strictest};
use crate::effect::{Hold, brief};
use crate::intent::{Form, Operation};
use crate::path;
use crate::shell::Arg;
use std::collections::BTreeMap;
use toolgate_policy::Verdict;

/// The same command without quotes, extra spaces, the program's folder, or global options; and
/// with absolute paths.
pub fn spellings(op: &Operation) -> Vec<String> {
    let Some((program, args)) = op.args.split_first() else { return Vec::new() };
    let spell = |word: &dyn Fn(&Arg) -> String| {
        args.iter().fold(path::name(&program.text).to_owned(), |text, arg| text + " " + &word(arg))
    };
    let absolute: BTreeMap<_, _> =
        op.paths.iter().map(|it| (&it.place.typed, &it.place.absolute)).collect();
    let mut all = vec![
        spell(&|arg| arg.text.clone()),
        spell(&|arg| (*absolute.get(&arg.text).unwrap_or(&&arg.text)).clone()),
    ];
    all.extend(op.canonical.clone());
    all.extend(program.text.contains('/').then(|| Arg::joined(&op.args, " ").text));
    all.sort();
    all.dedup();
    all.retain(|text| *text != op.text);
    all
}

/// The command with `dir/..` taken out of its paths, if it has any.
fn without_detours(op: &Operation) -> Option<String> {
    let has_detour = |word: &&str| {
        let mut parts = word.split('/').skip_while(|part| matches!(*part, "." | ".."));
        parts.any(|part| part == "..") && !word.contains("://")
    };
    let words = op.args.iter().map(|arg| arg.text.as_str());
    let straight = |word: &str| if has_detour(&word) { path::normalize(word) } else { word.into() };
    words
        .clone()
        .any(|word| has_detour(&word))
        .then(|| words.map(straight).collect::<Vec<_>>().join(" "))
}

impl Policy<'_> {
    /// The patterns' answer for each operation, in order.
    pub(super) fn commands(&self, operations: &[Operation]) -> Vec<Option<Ruling>> {
        if self.patterns.is_empty() {
            return vec![None; operations.len()];
        }
        let index: BTreeMap<_, _> =
            operations.iter().enumerate().map(|(at, op)| (op.id, at)).collect();
        let parent_of = |op: &Operation| index.get(&op.parent?).copied();
        let written: Vec<_> = operations
            .iter()
            .map(|op| self.patterns.find("bash", std::slice::from_ref(&op.text)))
            .collect();

        // Inside out: whether a wrapper is harmless and rules allow all that it runs.
        let mut inner_allowed: Vec<Option<bool>> = vec![None; operations.len()];
        let mut takes_inner = vec![false; operations.len()];
        for (at, op) in operations.iter().enumerate().rev() {
            let unnamed = written[at].as_ref().is_none_or(|it| !it.is_specific() || it.allows());
            takes_inner[at] =
                !self.is_pi() && op.only_reads() && unnamed && inner_allowed[at] == Some(true);
            if let Some(parent) = parent_of(op).filter(|_| op.form == Form::Command) {
                let allowed = takes_inner[at] || written[at].as_ref().is_some_and(Match::allows);
                inner_allowed[parent] = Some(allowed && inner_allowed[parent] != Some(false));
            }
        }

        // Outside in: an allow for a wrapper covers what it runs, unless Pi distrusts that wrapper.
        let mut covers: Vec<Option<Ruling>> = vec![None; operations.len()];
        let mut transparent = vec![false; operations.len()];
        let mut rulings = Vec::new();
        for (at, op) in operations.iter().enumerate() {
            let (parent, matched) = (parent_of(op), written[at].as_ref());
            let reachable = parent.is_none_or(|it| transparent[it]);
            transparent[at] = reachable && !self.is_pi() && op.only_reads();
            let own = matched.filter(|it| match (op.form, parent) {
                (Form::Tool | Form::Setup, _) => false,
                (Form::Compound, None) if self.is_pi() => !it.allows(),
                (Form::Compound, _) => it.is_specific() && !it.allows(),
                (Form::Command, None) => it.allows() || !takes_inner[at],
                (Form::Command, Some(_)) if it.allows() => reachable,
                (Form::Command, Some(_)) => it.is_specific(),
            });
            let mut own = own.map(|it| it.ruling(&op.text, Hold::Judge));
            if pi::is_wrapper(op)
                && let Some(allow) = own.take_if(|it| it.verdict == Verdict::Allow)
            {
                let reason = format!(
                    "`{}` runs another command, which a rule for the wrapper cannot allow",
                    brief(&op.text)
                );
                own = self.is_pi().then_some(Ruling { verdict: Verdict::Ask, reason, ..allow });
            }
            let inherited = parent.and_then(|it| covers[it].clone());
            let detour = own
                .as_ref()
                .and(without_detours(op))
                .map(|text| self.strictly("bash", &[text], Hold::Judge));
            if detour
                .as_ref()
                .is_some_and(|it| it.as_ref().is_none_or(|it| it.verdict != Verdict::Allow))
            {
                own = own.filter(|it| it.verdict != Verdict::Allow);
            }
            let respelt = spellings(op).into_iter().filter_map(|text| {
                let matched = self.patterns.explicit("bash", std::slice::from_ref(&text))?;
                (matched.is_specific() && !matched.allows())
                    .then(|| matched.ruling(&text, Hold::Judge))
            });
            let detour = detour.flatten().filter(|it| it.verdict != Verdict::Allow);
            let ruling = strictest(own.into_iter().chain(inherited).chain(detour).chain(respelt));
            covers[at] = ruling.clone().filter(|it| it.verdict == Verdict::Allow);
            // Pi asks about a compound that no rule matches as a whole.
            let unmatched =
                self.is_pi() && parent.is_none() && matched.is_none() && op.form == Form::Compound;
            rulings.push(ruling.or_else(|| unmatched.then(|| no_rule(&op.text, Hold::Judge))));
        }
        rulings
    }

    /// A surface's answer, where no match is Pi's default ask, or under a preset no answer.
    pub(super) fn strictly(
        &self,
        surface: &str,
        subjects: &[String],
        hold: Hold,
    ) -> Option<Ruling> {
        let subject = subjects.first().map_or("", String::as_str);
        let ruling = self.patterns.find(surface, subjects).map(|it| it.ruling(subject, hold));
        ruling.or_else(|| self.is_pi().then(|| no_rule(subject, hold)))
    }
}

pub fn no_rule(subject: &str, hold: Hold) -> Ruling {
    Ruling {
        verdict: Verdict::Ask,
        hold,
        source: Source::Preset,
        reason: format!("no rule matches `{}`", brief(subject)),
    }
}
