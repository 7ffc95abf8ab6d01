//! The few rules that would have saved the most prompts. `docs/log.md` is the manual.
//!
//! The patterns that grants would give only steer the search. What a rule saves is counted by
//! deciding the recorded calls again, under the config that adding it would make.

mod advice;
mod bench;
mod calls;
mod cover;
mod vet;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use jiff::Timestamp;

pub(crate) use self::advice::{Advice, Left, Rule, Suggestion};
use self::advice::{Example, Withheld};
use self::bench::{Bench, Configs};
use self::calls::{Call, Calls, State};
use self::vet::Bounds;
use crate::base::places::Places;
use crate::base::verdict::Verdict;
use crate::stores::audit::{Fate, Record};

/// Sets of rules that may be tried and dropped, so that no log makes the search endless.
const MISSES: usize = 500;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Wishes {
    /// The most rules.
    pub(crate) limit: usize,
    /// The fewest calls that a suggestion must save.
    pub(crate) min: u64,
    /// Earlier asks are not counted. Earlier refusals still hold.
    pub(crate) since: Option<Timestamp>,
}

impl Wishes {
    pub(crate) const DEFAULT: Self = Self { limit: 10, min: 2, since: None };
}

/// Takes records one by one, and then advises. It blocks, and writes no record.
pub(crate) struct Advisor {
    wishes: Wishes,
    bench: Bench,
    current: Configs,
    bounds: Bounds,
    calls: Calls,
    advice: Advice,
}

impl Advisor {
    /// Fails if the user's config does not load.
    pub(crate) fn new(places: &Places, wishes: Wishes) -> Result<Self> {
        let (bench, current) = (Bench::new(places)?, Configs::current(places)?);
        let (bounds, calls, advice) = Default::default();
        Ok(Self { wishes, bench, current, bounds, calls, advice })
    }

    pub(crate) fn add(&mut self, record: &Record) {
        self.bounds.add(record);
        let fate = Fate::of(record);
        if !fate.was_asked() || self.wishes.since.is_some_and(|since| record.time < since) {
            return;
        }
        self.advice.asked += 1;
        match fate {
            Fate::Refused => self.advice.leave(Left::Refused, 1),
            _ if record.masked || record.truncated => self.advice.leave(Left::Altered, 1),
            _ => self.calls.add(record),
        }
    }

    pub(crate) fn finish(mut self) -> Result<Advice> {
        let mut faults = BTreeSet::new();
        for call in self.calls.iter_mut() {
            match self.bench.decide(&self.current, &call.record) {
                Ok(decision) => call.start(decision),
                Err(error) => drop(faults.insert(format!("{error:#}"))),
            }
        }
        let cannot = |fault| format!("some calls cannot be decided again: {fault}");
        self.advice.warnings.extend(faults.into_iter().take(3).map(cannot));

        self.search()?;
        for call in self.calls.iter() {
            match call.state {
                State::Needs(_) => self.advice.leave(Left::Rare, call.count),
                State::Left(cause) => self.advice.leave(cause, call.count),
                State::Saved => self.advice.saved += call.count,
            }
        }
        self.advice.config = self.current.fragment(&self.advice.rules())?;
        Ok(self.advice)
    }

    fn search(&mut self) -> Result<()> {
        let Wishes { limit, min, .. } = self.wishes;
        let mut misses = 0;
        while let Some(rules) = cover::best(self.calls.needs(), limit - self.chosen(), min) {
            if misses == MISSES {
                let warning =
                    format!("the search stopped after {MISSES} rules that were of no use");
                self.advice.warnings.push(warning);
                break;
            }
            let is_taken = match self.vet(&rules)? {
                Some(configs) => self.verify(rules, &configs),
                None => false,
            };
            misses += usize::from(!is_taken);
        }
        Ok(())
    }

    fn chosen(&self) -> usize {
        self.advice.suggestions.iter().map(|it| it.rules.len()).sum()
    }

    /// The config with these rules too, unless one of them, or all together, must be withheld.
    fn vet(&mut self, rules: &[Rule]) -> Result<Option<Configs>> {
        let mut passed = None;
        for part in rules.chunks(1).chain((rules.len() > 1).then_some(rules)) {
            let wants = |call: &&Call| part.iter().all(|rule| call.needs(rule));
            let Some(example) = self.calls.iter().find(wants) else { return Ok(None) };
            let trial = vet::Trial { bench: &self.bench, current: &self.current, rules: part };
            match trial.run(&self.advice.rules(), &example.record, &self.bounds)? {
                Ok(configs) => passed = Some(configs),
                Err(reason) => {
                    let calls = self.calls.withhold(part);
                    self.advice.withheld.push(Withheld { rules: part.into(), calls, reason });
                    return Ok(None);
                }
            }
        }
        Ok(passed)
    }

    /// Takes the rules if they save every call that was to need no others. Otherwise those calls
    /// learn what else they need, and the search goes on.
    fn verify(&mut self, rules: Vec<Rule>, configs: &Configs) -> bool {
        let tried = [self.advice.rules(), rules.clone()].concat();
        let (mut saved, mut holds) = (Vec::new(), true);
        for call in self.calls.iter_mut().filter(|call| call.may_be_saved_by(&rules)) {
            match self.bench.decide(configs, &call.record) {
                Ok(decision) if decision.verdict == Verdict::Allow => saved.push(call),
                _ if !call.needs_only(&rules) => {}
                decision => {
                    call.revise(decision.ok(), &tried);
                    holds = false;
                }
            }
        }
        if !holds {
            return false;
        }
        saved.iter_mut().for_each(|call| call.state = State::Saved);
        let suggestion = Suggestion {
            saved: saved.iter().map(|call| call.count).sum(),
            approved: saved.iter().map(|call| call.approved).sum(),
            examples: examples(&saved),
            rules,
        };
        self.calls.grant(&suggestion.rules);
        self.advice.suggestions.push(suggestion);
        true
    }
}

/// The most frequent calls. The same call in two folders is one.
fn examples(calls: &[&mut Call]) -> Vec<Example> {
    const SHOWN: usize = 3;
    let mut distinct = BTreeMap::new();
    for Call { record, count, .. } in calls.iter().map(|call| &**call) {
        let key = (&record.tool, record.input.to_string());
        distinct.entry(key).or_insert((0, record)).0 += count;
    }
    let mut distinct: Vec<_> = distinct.into_iter().collect();
    distinct.sort_by_key(|((_, input), (count, _))| (std::cmp::Reverse(*count), input.len()));
    let shown = distinct.into_iter().take(SHOWN);
    shown.map(|(_, (count, record))| Example::new(record, count)).collect()
}
