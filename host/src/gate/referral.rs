//! Another gate's say in a call: a hook's service, or to a service, the hook that sent it.
//!
//! It comes right after the rules. It may tighten any answer but never sees a deny, and what it may
//! allow depends on who answered there.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde::Deserialize;

use super::outcome::Outcome;
use super::{Consent, Trial};
use crate::base::decision::{Decision, Hold, Operation, Source};
use crate::base::request::{Request, Site};
use crate::base::verdict::{Origin, Verdict};
use crate::stores::audit::{Fact, Referral};
use crate::stores::config::Config;

#[async_trait]
pub(crate) trait Referee: Send + Sync {
    /// Whether it has a say in a call that the rules answer so. `config` is the trusted one.
    fn hears(&self, config: &Config, verdict: Verdict) -> bool;

    /// An error denies the call. The gate sets no deadline.
    async fn review(&self, matter: Matter<'_>) -> Result<Review>;
}

/// A call that the rules do not deny.
pub(crate) struct Matter<'a> {
    pub(crate) request: &'a Request,
    pub(crate) site: &'a Site,
    pub(crate) config: &'a Arc<Config>,
    pub(crate) rules: Decision,
    /// The asks that no other gate's rules may lift.
    pub(crate) binding: Vec<Operation>,
    pub(crate) facts: Vec<Fact>,
    /// Only where the rules left the call to a judge.
    pub(crate) user_messages: Vec<String>,
}

/// The other gate's decision.
#[derive(Deserialize)]
pub(crate) struct Review {
    pub(crate) decision: Verdict,
    pub(crate) origin: Origin,
    pub(crate) reason: String,
    pub(crate) record: Option<String>,
    #[serde(default)]
    pub(crate) strict: bool,
    /// For an ask, those that it asks about.
    pub(crate) operations: Vec<Operation>,
}

impl Trial<'_> {
    pub(super) fn referee(&self, outcome: &Outcome) -> Option<Arc<dyn Referee>> {
        let (referee, verdict) = (self.parts.referee.as_ref()?, outcome.verdict());
        let hears = verdict != Verdict::Deny && referee.hears(self.case.configs.first()?, verdict);
        hears.then(|| referee.clone())
    }

    pub(super) async fn refer(&mut self, referee: Arc<dyn Referee>, outcome: Outcome) -> Outcome {
        let rules = self.explain(&outcome);
        let hold = rules.asked().filter_map(|it| it.ruling.hold).max();
        let referral = Referral {
            rules_decision: rules.verdict,
            rules_hold: hold.filter(|_| rules.verdict == Verdict::Ask),
            rules_origin: rules.origin,
            decision: None,
            origin: None,
            record: None,
        };
        let binding = self.binding(&rules);
        // As for a custom ruleset, then as for a judge. An approver may allow any ask.
        let (by_rules, by_model) =
            (binding.is_empty(), rules.delegable || rules.verdict == Verdict::Allow);
        let review = self.consult_referee(referee.as_ref(), rules, binding).await;
        let referral = self.case.referral.insert(referral);
        let Review { decision, origin, reason, record, operations, .. } = match review {
            Ok(review) => review,
            Err(error) => return self.authorizer_failed(&error),
        };
        (referral.decision, referral.origin, referral.record) =
            (Some(decision), Some(origin), record);

        match (decision, origin) {
            (Verdict::Deny, _) => outcome.by_referee(Consent::Refused(reason)),
            (Verdict::Ask, _) => {
                let said = operations.iter().map(|it| &it.ruling).max_by_key(|it| it.hold);
                let said = said.map(|it| (it.origin, it.reason.clone()));
                let (origin, reason) = said.unwrap_or((Origin::AuthorizerParent, reason));
                outcome.at_least_ask(
                    add_asks(&mut self.case.operations, operations),
                    origin,
                    reason,
                )
            }
            (Verdict::Allow, Origin::AuthorizerParent) => {
                outcome.by_referee(Consent::Given(reason))
            }
            (Verdict::Allow, Origin::AuthorizerModel) if by_model => {
                outcome.by_referee(Consent::Given(reason))
            }
            (Verdict::Allow, _) if by_rules && outcome.open().is_some() => {
                outcome.by_referee(Consent::Given(reason))
            }
            (Verdict::Allow, _) => outcome,
        }
    }

    /// All asks but the mildest of a preset that nobody chose for its strictness.
    fn binding(&self, rules: &Decision) -> Vec<Operation> {
        let is_fallback = |op: &Operation| {
            !rules.strict
                && op.ruling.source == Source::Preset
                && op.ruling.hold == Some(Hold::Judge)
        };
        let asked = rules.asked().filter(|_| rules.verdict == Verdict::Ask);
        asked.filter(|op| !is_fallback(op)).cloned().collect()
    }

    async fn consult_referee(
        &mut self,
        referee: &dyn Referee,
        rules: Decision,
        binding: Vec<Operation>,
    ) -> Result<Review> {
        let turns =
            if rules.delegable { self.consult(|it| it.user_messages()).await } else { None };
        let matter = Matter {
            request: &self.request,
            site: self.case.site.as_ref().context("the call's folder is not known")?,
            config: self.case.configs.first().context("there is no config")?,
            rules,
            binding,
            facts: self.tape.facts(),
            user_messages: turns.unwrap_or_default(),
        };
        referee.review(matter).await
    }
}

/// Adds the other gate's asks, so that a grant must cover them too. Gives the call's hold.
fn add_asks(operations: &mut Vec<Operation>, asks: Vec<Operation>) -> Hold {
    let key = |op: &Operation| (op.intent.text.clone(), op.intent.cwd.clone());
    let places: HashMap<_, _> = operations.iter().map(key).zip(0..).collect();
    for mut ask in asks {
        ask.ruling.verdict = Verdict::Ask;
        let hold = *ask.ruling.hold.get_or_insert(Hold::Person);
        let Some(Operation { ruling, .. }) =
            places.get(&key(&ask)).and_then(|at| operations.get_mut(*at))
        else {
            operations.push(ask);
            continue;
        };
        let held = ruling.hold.max(Some(hold));
        // An ask that somebody wrote says more than a built-in one.
        if ruling.hold.is_none() || !matches!(ask.ruling.source, Source::Preset | Source::Floor) {
            *ruling = ask.ruling;
        }
        ruling.hold = held;
    }
    operations.iter().filter_map(|it| it.ruling.hold).max().unwrap_or(Hold::Person)
}
