//! The production path as far as the judge's verdict, for probes and cohorts. It grants nothing,
//! writes no record, and neither reads nor moves the breaker.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;

use super::Gate;
use super::hearing::{Hearing, Judge};
use super::judge::UNPROVEN;
use super::outcome::Open;
use crate::base::decision::Decision;
use crate::base::request::Request;
use crate::base::verdict::{Origin, Verdict};
use crate::capabilities::model::{Model, Prompt, Reply};
use crate::stores::audit::Judgement;
use crate::stores::cohorts::Candidate;
use crate::stores::config::{Config, JudgeMode};

/// How far [`Gate::examine`] goes. None of them heeds `judge.mode`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Inquiry {
    /// Builds the prompt, and calls nothing.
    Dry,
    /// Calls the model, also where the gate would not.
    Call,
    /// Calls the model only where the gate would.
    Production,
}

/// What the rulesets and the judge make of a call.
#[derive(Debug, Clone)]
pub(crate) struct Examination {
    /// The rulesets' answer.
    pub rules: Decision,
    /// Why the gate would not consult the judge on this call, whatever its mode.
    pub not_consulted: Option<String>,
    /// Exactly what was, or would be, sent to the model.
    pub prompts: Vec<Prompt>,
    /// What the judge said, if it was asked.
    pub judgement: Option<Judgement>,
    /// Why no prompt could be built.
    pub problem: Option<String>,
    /// The judge, if the config and its component load.
    pub candidate: Option<Candidate>,
    /// The trusted config, if it loads.
    pub config: Option<Arc<Config>>,
}

struct Silent;

#[async_trait]
impl Model for Silent {
    async fn complete(&self, _: &Prompt, _: Instant) -> Result<Reply> {
        bail!("a dry run calls no model")
    }
}

impl Gate {
    /// Puts a call to the rulesets and to the judge, without deciding it.
    pub(crate) async fn examine(&self, request: Request, inquiry: Inquiry) -> Examination {
        let mut trial = self.trial(request);
        let outcome = trial.apply_rules().await;
        let rules = trial.explain(&outcome);
        let not_consulted = match (rules.verdict, rules.origin) {
            _ if outcome.open().and_then(Open::delegable).is_some() => None,
            (_, Origin::Fault) => Some("the rulesets failed, which denies it"),
            (Verdict::Allow, _) => Some("it is allowed without a judge"),
            (Verdict::Ask, _) => Some("only a person may settle it"),
            (Verdict::Deny, _) => Some("a deny is final"),
        };
        let mut found = Examination {
            not_consulted: not_consulted.map(String::from),
            prompts: Vec::new(),
            judgement: None,
            problem: None,
            candidate: None,
            config: trial.case.configs.first().cloned(),
            rules,
        };
        let inquire = async {
            let judge = Judge::load(
                &self.parts,
                found.config.as_ref().context(found.rules.reason.clone())?,
            )
            .await?;
            found.candidate = Some(judge.candidate.clone());
            let settings = found.config.as_ref().map(|it| it.judge());
            if settings.is_some_and(|it| it.mode == JudgeMode::Enforce && !it.allow_unproven)
                && inquiry != Inquiry::Production
                && !matches!(self.parts.ledger.passed(&judge.candidate.identity).await, Ok(Some(_)))
            {
                found.rules.warnings.push(UNPROVEN.into());
            }
            if found.rules.origin == Origin::Fault {
                bail!("{}", found.rules.reason);
            }
            if inquiry == Inquiry::Production && not_consulted.is_some() {
                return Ok(());
            }
            let hearing = Hearing::prepare(&trial.request, &trial.case).inspect_err(|error| {
                found.not_consulted.get_or_insert_with(|| error.to_string());
            })?;
            let model =
                if inquiry == Inquiry::Dry { Arc::new(Silent) } else { judge.model(&self.parts) };
            let heard = judge.hear(hearing, model, &self.parts, &trial.tape).await;
            found.prompts = trial.tape.prompts();
            found.problem = found.prompts.is_empty().then(|| heard.judgement.reason.clone());
            found.not_consulted = found.not_consulted.take().or(found.problem.clone());
            found.judgement = (inquiry != Inquiry::Dry).then_some(heard.judgement);
            Ok(())
        };
        if let Err(error) = inquire.await {
            found.problem = Some(format!("{error:#}"));
        }
        found
    }

    /// The judge that would hear requests with this folder and config.
    pub(crate) async fn candidate(&self, request: Request) -> Result<Candidate> {
        let found = self.examine(request, Inquiry::Dry).await;
        found.candidate.with_context(|| found.problem.unwrap_or_default())
    }
}
