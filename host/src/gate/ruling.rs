//! How the answers of several rulesets, to several operations, become one.

use crate::base::decision::{Hold, Ruling, Source};
use crate::base::verdict::{Origin, Verdict};
use crate::sandbox::{Answer, Finding};

/// The order of strictness: by verdict, then by who may settle an ask.
pub(super) fn strictness(ruling: &Ruling) -> (Verdict, Option<Hold>) {
    (ruling.verdict, ruling.hold)
}

/// The answers to one operation.
pub(super) struct Ballot {
    finding: Finding,
    custom: Option<Ruling>,
}

impl Ballot {
    pub(super) fn new(finding: Finding) -> Self {
        Self { finding, custom: None }
    }

    /// Adds the answer of the custom ruleset at `path`.
    pub(super) fn add(&mut self, answer: Answer, path: &str) {
        let Finding { binding, fallback, .. } = &self.finding;
        let hold = (answer.verdict == Verdict::Ask).then(|| {
            let wanted = if answer.needs_person { Hold::Person } else { Hold::Judge };
            // Otherwise a ruleset could hand the judge an ask of the preset's by repeating it.
            binding.as_ref().unwrap_or(fallback).hold.map_or(wanted, |held| held.max(wanted))
        });
        let ruling = Ruling {
            verdict: answer.verdict,
            hold,
            origin: Origin::Component,
            source: Source::Component { path: path.into() },
            reason: answer.reason,
        };
        self.custom = strictest(self.custom.take().into_iter().chain([ruling]));
    }

    /// The strictest binding or custom answer, or else the fallback.
    pub(super) fn close(self) -> Ruling {
        let Finding { delegable, binding, fallback } = self.finding;
        let mut ruling = strictest(binding.into_iter().chain(self.custom)).unwrap_or(fallback);
        if !delegable {
            ruling.hold = ruling.hold.map(|hold| hold.max(Hold::Person));
        }
        ruling
    }
}

/// The first of the strictest.
fn strictest(rulings: impl Iterator<Item = Ruling>) -> Option<Ruling> {
    rulings.reduce(|best, next| if strictness(&next) > strictness(&best) { next } else { best })
}

/// The ruling that speaks for the call. Among allows, that is one that somebody chose to write.
pub(super) fn deciding<'a>(rulings: impl Iterator<Item = &'a Ruling>) -> Option<&'a Ruling> {
    let rank = |ruling: &Ruling| {
        (strictness(ruling), ruling.verdict == Verdict::Allow && ruling.origin != Origin::Builtin)
    };
    rulings.reduce(|best, next| if rank(next) > rank(best) { next } else { best })
}

#[cfg(test)]
mod tests {
    use super::*;

    type Strictness = (Verdict, Option<Hold>);

    const ALL: [Strictness; 6] = [
        (Verdict::Allow, None),
        (Verdict::Ask, Some(Hold::Judge)),
        (Verdict::Ask, Some(Hold::Person)),
        (Verdict::Ask, Some(Hold::Floor)),
        (Verdict::Ask, Some(Hold::Exact)),
        (Verdict::Deny, None),
    ];

    fn ruling((verdict, hold): Strictness) -> Ruling {
        Ruling { verdict, hold, origin: Origin::Builtin, source: Source::Preset, reason: "".into() }
    }

    fn close(finding: Finding, answers: &[(Verdict, bool)]) -> Strictness {
        let mut ballot = Ballot::new(finding);
        for &(verdict, needs_person) in answers {
            ballot.add(Answer { operation: 0, verdict, reason: "".into(), needs_person }, "a.wasm");
        }
        strictness(&ballot.close())
    }

    fn finding(binding: Option<Strictness>, fallback: Strictness) -> Finding {
        Finding { delegable: true, binding: binding.map(ruling), fallback: ruling(fallback) }
    }

    #[test]
    fn no_custom_answer_loosens_a_binding_one() {
        for (binding, fallback) in ALL.into_iter().flat_map(|a| ALL.map(|b| (a, b))) {
            assert_eq!(close(finding(Some(binding), fallback), &[]), binding);
            for verdict in [Verdict::Allow, Verdict::Ask, Verdict::Deny] {
                let result = close(finding(Some(binding), fallback), &[(verdict, false)]);
                assert!(result >= binding && result.0 >= verdict, "{binding:?} {verdict}");
            }
        }
    }

    #[test]
    fn a_custom_answer_replaces_the_fallback_but_cannot_make_it_delegable() {
        for fallback in ALL {
            assert_eq!(close(finding(None, fallback), &[]), fallback);
            assert_eq!(close(finding(None, fallback), &[(Verdict::Allow, false)]), ALL[0]);
            let asked = close(finding(None, fallback), &[(Verdict::Ask, false)]);
            assert_eq!(asked, (Verdict::Ask, fallback.1.or(Some(Hold::Judge))));
        }
    }

    #[test]
    fn either_side_can_keep_an_ask_from_the_judge() {
        let answers = [(Verdict::Ask, false), (Verdict::Ask, true), (Verdict::Allow, false)];
        assert_eq!(close(finding(None, ALL[0]), &answers), ALL[2]);
        let reserved = Finding { delegable: false, ..finding(None, ALL[0]) };
        assert_eq!(close(reserved, &[(Verdict::Ask, false)]), ALL[2]);
    }
}
