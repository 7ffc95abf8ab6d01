//! Recorded calls, and the rules that each would need.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{Left, Rule};
use crate::base::decision::{Decision, Hold, Operation, Source};
use crate::base::verdict::Verdict;
use crate::stores::audit::{Fate, Record};
use crate::stores::config::edit::pattern::includes;
use crate::stores::grants::{Entry, Grant};

/// Records that no config can tell apart.
pub(super) struct Call {
    /// The first of them.
    pub(super) record: Record,
    pub(super) count: u64,
    pub(super) approved: u64,
    pub(super) state: State,
}

pub(super) enum State {
    /// Beyond the rules that are chosen already.
    Needs(BTreeSet<Rule>),
    Left(Left),
    Saved,
}

#[derive(Default)]
pub(super) struct Calls(IndexMap<Vec<u8>, Call>);

impl Calls {
    pub(super) fn add(&mut self, record: &Record) {
        let Record { tool, input, site, facts, client, agent, .. } = record;
        let key = Sha256::digest(json!([tool, input, site, facts, client, agent]).to_string());
        let call = self.0.entry(key.to_vec()).or_insert_with(|| Call {
            record: Record { judge: None, logs: Vec::new(), ..record.clone() },
            count: 0,
            approved: 0,
            state: State::Left(Left::Undecided),
        });
        call.count += 1;
        call.approved += u64::from(Fate::of(record) == Fate::Approved);
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Call> {
        self.0.values()
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Call> {
        self.0.values_mut()
    }

    pub(super) fn needs(&self) -> impl Iterator<Item = (&BTreeSet<Rule>, u64)> {
        self.iter().filter_map(|call| match &call.state {
            State::Needs(rules) => Some((rules, call.count)),
            _ => None,
        })
    }

    /// Notes that these rules are chosen.
    pub(super) fn grant(&mut self, rules: &[Rule]) {
        for call in self.iter_mut() {
            if let State::Needs(needs) = &mut call.state {
                needs.retain(|rule| !rules.contains(rule));
            }
        }
    }

    /// Gives up on the calls that need all these rules, and counts them.
    pub(super) fn withhold(&mut self, rules: &[Rule]) -> u64 {
        let needy = self.iter_mut().filter(|call| rules.iter().all(|rule| call.needs(rule)));
        let counts = needy.map(|call| {
            call.state = State::Left(Left::Withheld);
            call.count
        });
        counts.sum()
    }
}

impl Call {
    /// Takes the answer of the config as it is now.
    pub(super) fn start(&mut self, decision: Decision) {
        self.state = wants(&self.record, &decision, &[]).map_or_else(State::Left, State::Needs);
        self.record.operations = decision.operations;
    }

    /// Takes the answer under rules that were to save it, and did not. One ask can hide another.
    pub(super) fn revise(&mut self, decision: Option<Decision>, tried: &[Rule]) {
        let more = decision.ok_or(Left::Undecided).and_then(|it| wants(&self.record, &it, tried));
        match (more, &mut self.state) {
            (Ok(more), State::Needs(needs)) if more.iter().all(|rule| !tried.contains(rule)) => {
                needs.extend(more);
            }
            (Ok(_), state) => *state = State::Left(Left::NoPattern),
            (Err(cause), state) => *state = State::Left(cause),
        }
    }

    pub(super) fn needs(&self, rule: &Rule) -> bool {
        matches!(&self.state, State::Needs(needs) if needs.contains(rule))
    }

    pub(super) fn needs_only(&self, rules: &[Rule]) -> bool {
        matches!(&self.state, State::Needs(needs) if needs.iter().all(|it| rules.contains(it)))
    }

    pub(super) fn may_be_saved_by(&self, rules: &[Rule]) -> bool {
        matches!(self.state, State::Needs(_) | State::Left(Left::NoPattern | Left::Withheld))
            && rules.iter().any(|rule| self.needs(rule) || may_touch(rule, &self.record))
    }
}

/// False only where a rule cannot change a call's answer, which saves deciding it.
pub(super) fn may_touch(rule: &Rule, record: &Record) -> bool {
    let mut intents = record.operations.iter().map(|op| &op.intent);
    match rule.surface.as_str() {
        "bash" => record.truncated || intents.any(|it| includes(&rule.pattern, &it.text)),
        gate if gate.starts_with("external_directory") => true,
        _ => record.tool != "bash",
    }
}

/// The rules that would answer one operation's ask.
pub(super) fn rules_for(record: &Record, op: &Operation) -> Vec<Rule> {
    let site = record.site.as_ref();
    let grant = site.and_then(|site| Grant::for_operation(&record.tool, &record.input, op, site));
    let entries = grant.iter().flat_map(Grant::rules);
    entries.map(|Entry { surface, pattern }| Rule { surface, pattern }).collect()
}

/// The rules that would answer all the asks that `tried` has left of a call. It is never empty.
fn wants(record: &Record, decision: &Decision, tried: &[Rule]) -> Result<BTreeSet<Rule>, Left> {
    match decision.verdict {
        Verdict::Allow => return Err(Left::AllowedNow),
        Verdict::Deny => return Err(Left::DeniedNow),
        Verdict::Ask if decision.asked().any(|op| op.ruling.hold >= Some(Hold::Floor)) => {
            return Err(Left::Floor);
        }
        Verdict::Ask if decision.asked().any(is_wanted) => return Err(Left::OwnRule),
        Verdict::Ask => {}
    }
    let (mut needs, mut outer): (_, &[_]) = (BTreeSet::new(), &[]);
    for op in decision.asked() {
        // An allow for a wrapper mostly covers what it runs. If not, a trial shows it.
        let words = op.intent.words.as_slice();
        if !words.is_empty() && outer.ends_with(words) {
            continue;
        }
        let mut rules = rules_for(record, op);
        if !rules.is_empty() && rules.iter().all(|rule| tried.contains(rule)) {
            // It may leave the workspace now, so the ask is about what it does there.
            let mut op = op.clone();
            op.intent.effects.retain(|name| !name.starts_with("external."));
            rules = rules_for(record, &op);
        }
        if rules.is_empty() {
            return Err(Left::NoPattern);
        }
        needs.extend(rules);
        outer = words;
    }
    if needs.is_empty() { Err(Left::NoPattern) } else { Ok(needs) }
}

/// Whether somebody wrote this very ask, rather than one for everything else.
fn is_wanted(op: &Operation) -> bool {
    match &op.ruling.source {
        Source::Rule { pattern, .. } => pattern != "*",
        Source::Component { .. } | Source::Parent => true,
        Source::Preset | Source::Floor | Source::Baseline => false,
    }
}
