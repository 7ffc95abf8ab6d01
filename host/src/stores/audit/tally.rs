//! Summing up records, in constant memory.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

use super::{Fate, Record};
use crate::base::agent::Agent;
use crate::base::decision::Intent;
use crate::base::limits::clip;
use crate::base::verdict::Verdict;

/// Kinds of ask that are counted at once.
const KINDS: usize = 4096;
const MOST_ASKED: usize = 10;
const LABEL_BYTES: usize = 80;
/// Stands for `check` and any other caller that is not a known agent.
const OTHER: &str = "other";

/// Calls by what became of them. The last four add up to the first.
#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct Counts {
    pub(crate) calls: u64,
    /// With no prompt of toolgate's.
    pub(crate) allowed: u64,
    pub(crate) asked: u64,
    pub(crate) left_to_agent: u64,
    /// With no prompt.
    pub(crate) denied: u64,
}

/// What came of the calls that count as `asked`.
#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct Answers {
    pub(crate) approved: u64,
    pub(crate) refused: u64,
    pub(crate) unattended: u64,
    pub(crate) passed_on: u64,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct Frequent {
    pub(crate) calls: u64,
    /// A program and its subcommand, or a tool.
    pub(crate) what: String,
    /// Its heaviest effect class.
    pub(crate) class: String,
}

#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct Summary {
    pub(crate) first: Option<Timestamp>,
    pub(crate) last: Option<Timestamp>,
    #[serde(flatten)]
    pub(crate) all: Counts,
    /// The allows on agents where an allow is the last word. Which of them the agent would have
    /// prompted for cannot be known.
    pub(crate) prompts_saved_at_most: u64,
    /// The allows on agents that may prompt all the same.
    pub(crate) allowed_but_agent_may_prompt: u64,
    pub(crate) allowed_by: BTreeMap<&'static str, u64>,
    pub(crate) answers: Answers,
    pub(crate) denied_by: BTreeMap<&'static str, u64>,
    pub(crate) agents: BTreeMap<&'static str, Counts>,
    /// Among calls that were asked or left to the agent.
    pub(crate) most_asked: Vec<Frequent>,
    /// By how much each of those counts may fall short.
    pub(crate) most_asked_error: u64,
}

#[derive(Default)]
pub(crate) struct Tally {
    summary: Summary,
    kinds: BTreeMap<(String, String), u64>,
}

impl Tally {
    pub(crate) fn add(&mut self, record: &Record) {
        let (summary, fate, time) = (&mut self.summary, Fate::of(record), record.time);
        summary.first = Some(summary.first.map_or(time, |first| first.min(time)));
        summary.last = summary.last.max(Some(time));
        let agent = Agent::ALL.into_iter().find(|it| record.client.as_deref() == Some(it.name()));
        summary.all.add(fate);
        summary.agents.entry(agent.map_or(OTHER, |it| it.name())).or_default().add(fate);
        match fate {
            Fate::Allowed => {
                *summary.allowed_by.entry(record.origin.as_str()).or_default() += 1;
                match agent {
                    Some(Agent::Pi | Agent::Claude) => summary.prompts_saved_at_most += 1,
                    // A record does not say whether the agent's own rules were widened.
                    Some(Agent::Codex | Agent::Gemini) => summary.allowed_but_agent_may_prompt += 1,
                    None => {}
                }
            }
            Fate::Approved => summary.answers.approved += 1,
            Fate::Refused => summary.answers.refused += 1,
            Fate::Unattended => summary.answers.unattended += 1,
            Fate::PassedOn => summary.answers.passed_on += 1,
            Fate::LeftToAgent => {}
            Fate::Denied => *summary.denied_by.entry(record.origin.as_str()).or_default() += 1,
        }
        if fate.was_asked() {
            let asks = record.operations.iter().filter(|op| op.ruling.verdict == Verdict::Ask);
            let kinds: BTreeSet<_> = asks.map(|op| kind(record, &op.intent)).collect();
            kinds.into_iter().for_each(|kind| self.count(kind));
        }
    }

    /// Misra and Gries: with no room for a new kind, every count gives up one.
    fn count(&mut self, kind: (String, String)) {
        if self.kinds.len() < KINDS || self.kinds.contains_key(&kind) {
            *self.kinds.entry(kind).or_default() += 1;
            return;
        }
        self.summary.most_asked_error += 1;
        self.kinds.retain(|_, count| {
            *count -= 1;
            *count > 0
        });
    }

    pub(crate) fn finish(self) -> Summary {
        let kinds = self.kinds.into_iter();
        let mut most_asked: Vec<_> =
            kinds.map(|((what, class), calls)| Frequent { calls, what, class }).collect();
        most_asked.sort_by_key(|it| Reverse(it.calls));
        most_asked.truncate(MOST_ASKED);
        Summary { most_asked, ..self.summary }
    }
}

impl Counts {
    fn add(&mut self, fate: Fate) {
        self.calls += 1;
        *match fate {
            Fate::Allowed => &mut self.allowed,
            Fate::Approved | Fate::Refused | Fate::Unattended | Fate::PassedOn => &mut self.asked,
            Fate::LeftToAgent => &mut self.left_to_agent,
            Fate::Denied => &mut self.denied,
        } += 1;
    }
}

/// What an ask is about, less the details that differ from call to call, and its class.
fn kind(record: &Record, intent: &Intent) -> (String, String) {
    let is_name = |word: &&str| {
        word.starts_with(char::is_alphabetic)
            && word.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c))
    };
    let mut words = intent.words.iter().map_while(Option::as_deref);
    let (first, second) = match words.next() {
        Some(program) => (program, words.next().filter(is_name)),
        None if record.tool == "bash" => (intent.text.as_str(), None),
        None => (record.tool.as_str(), record.input["tool"].as_str()),
    };
    let what = second.map_or_else(|| first.to_owned(), |second| format!("{first} {second}"));
    let class = intent.classes().next().unwrap_or_default();
    (clip(what, LABEL_BYTES), clip(class.into(), LABEL_BYTES))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frequent_ask_outlasts_more_kinds_than_are_kept() {
        let mut tally = Tally::default();
        for number in 0..3 * KINDS {
            tally.count((number.to_string(), String::new()));
            if number % 128 == 0 {
                tally.count(("often".into(), String::new()));
            }
            assert!(tally.kinds.len() <= KINDS);
        }
        let Summary { most_asked, most_asked_error, .. } = tally.finish();
        assert_eq!(most_asked[0].what, "often");
        assert!(
            most_asked_error > 0 && (96 - most_asked_error..=96).contains(&most_asked[0].calls)
        );
    }
}
