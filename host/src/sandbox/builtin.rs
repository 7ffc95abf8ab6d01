//! The world `builtin-ruleset`: the one guest that reads the user's rules.

use std::sync::Arc;

use wasmtime::Result;
use wasmtime::component::{HasSelf, InstancePre, Linker, Resource};

use super::bindings::builtin_world::BuiltinRulesetPre;
use super::bindings::{builtin, facts};
use super::guest::{self, Guest, Role, Run};
use super::inquiry::{Inquires, Inquiry, SharedFacts};
use super::load::{self, World};
use super::meter::{RunError, Size};
use super::shelf::{Linked, Policy};
use crate::base::decision::{Hold, Intent, Ruling, Source};
use crate::base::verdict::{Origin, Verdict};
use crate::stores::config::{Config, Rule};

pub(crate) type Analyser = BuiltinRulesetPre<Guest<Analysing>>;

pub(crate) struct Analysing {
    config: Arc<Config>,
    inquiry: Inquiry,
}

/// The built-in ruleset's answers to one operation.
pub(crate) struct Finding {
    /// False if no ask on the operation may go to the judge.
    pub(crate) delegable: bool,
    pub(crate) binding: Option<Ruling>,
    pub(crate) fallback: Ruling,
}

impl Policy<Analyser> {
    /// Splits the call into operations. The two lists are of one length.
    pub(crate) fn analyse(
        &self,
        run: &Run,
        config: &Arc<Config>,
        facts: &SharedFacts,
    ) -> Result<(Vec<Intent>, Vec<Finding>), RunError> {
        run.tape.component(&self.digest);
        let role =
            Analysing { config: config.clone(), inquiry: Inquiry::new(facts, run.call.size()) };
        let mut store = guest::store(self.pre.engine(), run, Arc::default(), role)?;
        let result = self.pre.instantiate(&mut store).and_then(|instance| {
            guest::refuel(&mut store, run)?;
            instance.call_analyse(&mut store, Resource::new_own(0))
        });
        let findings = guest::conclude(&store, run, result)?;
        findings.into_iter().map(|finding| split(finding, config)).collect()
    }
}

fn split(finding: builtin::Finding, config: &Config) -> Result<(Intent, Finding), RunError> {
    let builtin::Finding { text, words, cwd, effects, paths, delegable, binding, fallback } =
        finding;
    let binding = binding.map(|binding| locate(binding, config)).transpose()?;
    let fallback = locate(fallback, config)?;
    Ok((Intent { text, words, cwd, effects, paths }, Finding { delegable, binding, fallback }))
}

/// The guest knows a rule by its number. Its layer and place are the host's to tell.
fn locate(ruling: builtin::Ruling, config: &Config) -> Result<Ruling, RunError> {
    let (origin, source) = match ruling.source {
        builtin::Source::Rule(id) => {
            let rule = (config.rule(id))
                .ok_or_else(|| RunError::Failed(format!("it cited the unknown rule {id}")))?;
            let (surface, pattern) = (rule.surface.clone(), rule.pattern.clone());
            (rule.origin, Source::Rule { surface, pattern, location: rule.location() })
        }
        builtin::Source::Preset => (Origin::Builtin, Source::Preset),
        builtin::Source::Floor => (Origin::Builtin, Source::Floor),
        builtin::Source::Baseline => (Origin::Baseline, Source::Baseline),
    };
    let verdict = Verdict::from(ruling.verdict);
    let hold = (verdict == Verdict::Ask).then_some(Hold::from(ruling.hold));
    Ok(Ruling { verdict, hold, origin, source, reason: ruling.reason })
}

impl Linked for Analyser {
    type State = Guest<Analysing>;
    const WORLD: World = load::BUILTIN;

    fn define_imports(linker: &mut Linker<Self::State>) -> Result<()> {
        guest::define_imports(linker)?;
        facts::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
        builtin::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
    }

    fn check_exports(pre: InstancePre<Self::State>) -> Result<Self> {
        Self::new(pre)
    }
}

impl Role for Analysing {
    fn setting(&self, name: &str) -> Option<&str> {
        self.config.setting(name)
    }
}

impl Inquires for Analysing {
    fn inquiry(&mut self) -> &mut Inquiry {
        &mut self.inquiry
    }
}

impl Size for builtin::Rule {
    fn size(&self) -> usize {
        self.pattern.size() + self.reason.size()
    }
}

fn lend(rule: &Rule) -> builtin::Rule {
    builtin::Rule {
        id: rule.id,
        pattern: rule.pattern.clone(),
        verdict: rule.verdict.into(),
        reason: rule.reason.clone(),
    }
}

impl builtin::Host for Guest<Analysing> {
    fn surfaces(&mut self) -> Result<Vec<String>> {
        self.meter.pass(self.role.config.surfaces().to_vec())
    }

    fn rules(&mut self, surface: u32, subjects: Vec<String>) -> Result<Vec<builtin::Rule>> {
        self.meter.charge(subjects.size())?;
        self.meter.pass(self.role.config.rules(surface as usize, &subjects).map(lend).collect())
    }

    fn effect_rules(&mut self) -> Result<Vec<builtin::Rule>> {
        self.meter.pass(self.role.config.effect_rules().map(lend).collect())
    }
}
