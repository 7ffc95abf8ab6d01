//! The world `ruleset`: a team's own rules, which can neither read the config nor reach the model.

use std::sync::Arc;

use wasmtime::Result;
use wasmtime::component::{HasSelf, InstancePre, Linker, Resource};

use super::bindings::ruleset_world::RulesetPre;
use super::bindings::{answers, facts, request};
use super::guest::{self, Guest, Role, Run, item, push};
use super::inquiry::{Inquires, Inquiry, SharedFacts};
use super::load::{self, World};
use super::meter::{Exhausted, RunError, spend};
use super::shelf::{Linked, Policy};
use crate::base::decision::Intent;
use crate::base::limits;
use crate::base::verdict::Verdict;

pub(crate) type Ruleset = RulesetPre<Guest<Evaluating>>;

pub(crate) struct Evaluating {
    config: Option<String>,
    inquiry: Inquiry,
    answers: Vec<Answer>,
    answers_left: usize,
}

/// A custom ruleset's answer to one operation.
pub(crate) struct Answer {
    /// An index into the intents.
    pub(crate) operation: usize,
    pub(crate) verdict: Verdict,
    pub(crate) reason: String,
    pub(crate) needs_person: bool,
}

impl Policy<Ruleset> {
    /// `config` is the JSON of that key in the component's entry.
    pub(crate) fn evaluate(
        &self,
        run: &Run,
        intents: &Arc<Vec<Intent>>,
        config: Option<String>,
        facts: &SharedFacts,
    ) -> Result<Vec<Answer>, RunError> {
        run.tape.component(&self.digest);
        let role = Evaluating {
            config,
            inquiry: Inquiry::new(facts, run.call.size()),
            answers: Vec::new(),
            answers_left: limits::ANSWERS.of(intents.len()),
        };
        let mut store = guest::store(self.pre.engine(), run, intents.clone(), role)?;
        let result = self.pre.instantiate(&mut store).and_then(|instance| {
            guest::refuel(&mut store, run)?;
            instance.call_evaluate(&mut store, Resource::new_own(0))
        });
        guest::conclude(&store, run, result)?;
        Ok(store.into_data().role.answers)
    }
}

impl Linked for Ruleset {
    type State = Guest<Evaluating>;
    const WORLD: World = load::RULESET;

    fn define_imports(linker: &mut Linker<Self::State>) -> Result<()> {
        guest::define_imports(linker)?;
        facts::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
        answers::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
    }

    fn check_exports(pre: InstancePre<Self::State>) -> Result<Self> {
        Self::new(pre)
    }
}

impl Role for Evaluating {
    fn setting(&self, name: &str) -> Option<&str> {
        self.config.as_deref().filter(|_| name == "config")
    }
}

impl Inquires for Evaluating {
    fn inquiry(&mut self) -> &mut Inquiry {
        &mut self.inquiry
    }
}

impl answers::Host for Guest<Evaluating> {
    fn give(
        &mut self,
        operation: Resource<request::Operation>,
        verdict: request::Verdict,
        reason: String,
    ) -> Result<Resource<answers::Answer>> {
        spend(&mut self.role.answers_left, 1, Exhausted::Answers)?;
        let answer = Answer {
            operation: operation.rep() as usize,
            verdict: verdict.into(),
            reason: limits::clip(self.meter.pass(reason)?, limits::MESSAGE),
            needs_person: false,
        };
        push(&mut self.role.answers, answer)
    }
}

impl answers::HostAnswer for Guest<Evaluating> {
    fn require_person(&mut self, handle: Resource<answers::Answer>) -> Result<()> {
        item(&mut self.role.answers, &handle)?.needs_person = true;
        self.meter.pass(())
    }

    fn drop(&mut self, _: Resource<answers::Answer>) -> Result<()> {
        Ok(())
    }
}
