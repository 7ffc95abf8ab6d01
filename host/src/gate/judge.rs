//! Triage as a decorator: it settles what it may and can, and all else goes inward.

use std::sync::Arc;

use super::Trial;
use super::hearing::{Heard, Hearing, Judge};
use super::ledger::Turn;
use super::outcome::{Delegable, Outcome};
use crate::base::decision::Decision;
use crate::base::verdict::Verdict;
use crate::stores::audit::Exchange;
use crate::stores::config::{Config, JudgeMode};

/// Denials in a row after which the judge rests until the user's next turn.
const BREAKER: u32 = 3;

pub(super) const UNPROVEN: &str = "this judge has passed no cohort, so `enforce` acts as `shadow`; qualify it with \
                        `toolgate cohort run` (on a service, `POST /v1/cohorts`), or set `judge.allowUnproven`";

/// What triage did with a delegable ask.
pub(super) enum Triaged {
    Settled(Box<Decision>),
    /// The inner authorizer answers.
    Inward,
    /// The inner authorizer answers, and the judge hears the call afterwards.
    Shadow(Box<Hearing>),
}

impl Trial<'_> {
    pub(super) async fn triage(&mut self, proof: Delegable) -> Triaged {
        // The first config is the trusted one: no repository chooses its own judge.
        let config = self.case.configs.first().filter(|it| it.judge().mode != JudgeMode::Off);
        let Some(config) = config.cloned() else { return Triaged::Inward };
        self.gather_evidence().await;
        match Hearing::prepare(&self.request, &self.case) {
            Ok(hearing) if config.judge().mode == JudgeMode::Shadow => {
                Triaged::Shadow(hearing.into())
            }
            Ok(hearing) => self.enforce(proof, &config, hearing).await,
            Err(error) => self.inward(format!("the judge was not asked, since {error}")),
        }
    }

    async fn enforce(
        &mut self,
        proof: Delegable,
        config: &Arc<Config>,
        hearing: Hearing,
    ) -> Triaged {
        let (parts, ledger) = (self.parts, &self.parts.ledger);
        let judge = match Judge::load(parts, config).await {
            Ok(judge) => judge,
            Err(error) => return self.conclude_hearing(proof, Heard::fault(&error)).await,
        };
        let mut qualified = None;
        if !config.judge().allow_unproven {
            let passed = ledger.passed(&judge.candidate.identity).await;
            qualified = passed.unwrap_or_else(|error| {
                self.case.warnings.push(format!("{error:#}"));
                None
            });
            if qualified.is_none() {
                self.case.warnings.push(UNPROVEN.into());
                return Triaged::Shadow(hearing.into());
            }
        }
        let turn = Turn::of(&self.request);
        if let Some(turn) = &turn {
            match ledger.denials(turn).await {
                Ok(0..BREAKER) => {}
                Ok(_) => return self.inward(format!("the judge denied {BREAKER} calls in a row, so it rests until the user's next turn")),
                Err(error) => return self.inward(format!("the judge was not asked: {error:#}")),
            }
        }

        let mut heard = judge.hear(hearing, judge.model(parts), parts, &self.tape).await;
        let unqualified =
            heard.judgement.exchanges.iter().find_map(|exchange| match (exchange, &qualified) {
                (Exchange::Reply(reply), Some(versions)) if !versions.contains(&reply.model) => {
                    Some(reply.model.clone())
                }
                _ => None,
            });
        if let Some(served) = unqualified {
            heard.judgement.reason = format!(
                "the server answered with {served}, which its cohort never saw; name that version in `judge.model`, and run `toolgate cohort run`"
            );
            (heard.opinion, heard.judgement.verdict) = (None, None);
        }
        if let (Some(turn), Some(opinion)) = (&turn, &heard.opinion)
            && let Err(error) = ledger.count(turn, opinion.verdict == Verdict::Deny).await
        {
            self.case.warnings.push(format!("{error:#}"));
        }
        self.conclude_hearing(proof, heard).await
    }

    async fn conclude_hearing(&mut self, proof: Delegable, heard: Heard) -> Triaged {
        let judgement = self.case.judgement.insert(heard.judgement);
        judgement.enforced = true;
        let Some(opinion) = heard.opinion else {
            let warning = format!("the judge gave no answer: {}", judgement.reason);
            return self.inward(warning);
        };
        let Some(outcome) = Outcome::by_model(proof, &opinion) else { return Triaged::Inward };
        let decision = self.conclude(&outcome).await;
        if decision.verdict == Verdict::Deny || decision.record.is_some() {
            return Triaged::Settled(decision.into());
        }
        self.inward("the judge's allow was withheld, since it could not be recorded".into())
    }

    fn inward(&mut self, warning: String) -> Triaged {
        self.case.warnings.push(warning);
        Triaged::Inward
    }
}
