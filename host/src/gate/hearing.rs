//! One run of triage and its model. What comes of it is for the caller to use, or not.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use super::{Case, Parts, rules};
use crate::base::deadline::{Deadline, isolated};
use crate::base::decision::Intent;
use crate::base::mask::Masker;
use crate::base::request::{Request, Site};
use crate::base::verdict::Verdict;
use crate::capabilities::model::Model;
use crate::sandbox::{Brief, Call, Opinion, Policy, Run, Tape, Triage};
use crate::stores::audit::{Exchange, Judgement};
use crate::stores::cohorts::Candidate;
use crate::stores::config::Config;

/// A call, masked and ready for triage.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Hearing {
    tool: String,
    input: String,
    site: Site,
    intents: Vec<Intent>,
    user_messages: Vec<String>,
}

/// A config's triage component, loaded.
pub(super) struct Judge {
    pub(super) candidate: Candidate,
    config: Arc<Config>,
    name: String,
    policy: Arc<Policy<Triage>>,
}

/// What came of a hearing. Without an opinion, `judgement` has the fault.
pub(super) struct Heard {
    pub(super) opinion: Option<Opinion>,
    pub(super) judgement: Judgement,
}

impl Hearing {
    /// Fails where the judge could not be shown what the call does.
    pub(super) fn prepare(request: &Request, case: &Case) -> Result<Self> {
        let mut masker = Masker::default();
        let mut input = request.input.clone();
        let mut intents: Vec<_> = case.operations.iter().map(|op| op.intent.clone()).collect();
        ensure!(
            masker.call(&mut input, &mut intents),
            "masking a credential would hide what the call does"
        );

        let mut user_messages = request.user_messages.clone();
        masker.texts(&mut user_messages);
        let site = case.site.clone().context("the call's folder is not known")?;
        Ok(Self {
            tool: request.tool.clone(),
            input: input.to_string(),
            site,
            intents,
            user_messages,
        })
    }
}

impl Judge {
    pub(super) async fn load(parts: &Arc<Parts>, config: &Arc<Config>) -> Result<Self> {
        let name =
            config.triage().map_or("triage".into(), |entry| entry.path.display().to_string());
        let deadline = Deadline::after(parts.limits.deadline);
        let load = {
            let (parts, config, deadline) = (parts.clone(), config.clone(), deadline.clone());
            move || parts.triage(config.triage(), &deadline)
        };
        let policy = deadline.blocking(load).await?.map_err(|error| anyhow!("{name} {error}"))?;
        Ok(Self {
            candidate: Candidate::of(config, &policy.digest),
            config: config.clone(),
            name,
            policy,
        })
    }

    /// The embedder's model, or else the one that the config names.
    pub(super) fn model(&self, parts: &Parts) -> Arc<dyn Model> {
        parts.model.clone().unwrap_or_else(|| parts.connections.model(self.config.judge()))
    }

    /// Runs triage. Whatever fails in it, or in the model, ends here as a fault.
    pub(super) async fn hear(
        &self,
        hearing: Hearing,
        model: Arc<dyn Model>,
        parts: &Parts,
        tape: &Tape,
    ) -> Heard {
        let start = Instant::now();
        let result = self.run(hearing, model, parts, tape).await;
        let (user_messages, exchanges) = tape.hearing();
        let mut judgement = Judgement {
            identity: self.candidate.identity.clone(),
            millis: u64::try_from(start.elapsed().as_millis()).unwrap_or(u64::MAX),
            user_messages,
            exchanges,
            ..Judgement::fault(
                result.as_ref().map_or_else(|it| format!("{it:#}"), |it| it.reason.clone()),
            )
        };
        if let Ok(Opinion { verdict, model, notes, .. }) = &result {
            (judgement.verdict, judgement.model, judgement.notes) =
                (Some(*verdict), model.clone(), notes.clone());
        }
        Heard { opinion: result.ok(), judgement }
    }

    async fn run(
        &self,
        hearing: Hearing,
        model: Arc<dyn Model>,
        parts: &Parts,
        tape: &Tape,
    ) -> Result<Opinion> {
        let Hearing { tool, input, site, intents, user_messages } = hearing;
        let (settings, name, policy) = (self.config.judge(), &self.name, self.policy.clone());
        let config = self.config.triage().and_then(rules::setting);
        let brief = Brief { model, judge: settings.guest_setting(), config };
        let run = Run {
            call: Arc::new(Call { tool, input, site, user_messages, links: None }),
            limits: parts.limits,
            deadline: Instant::now() + parts.limits.hearing.unwrap_or(settings.timeout()),
            tape: tape.clone(),
        };
        let _room = parts.lane.as_ref().map(|lane| lane.hearing()).transpose()?;
        let hear = async move { policy.judge(&run, intents, brief).await };
        let result = match &parts.lane {
            Some(lane) => lane.hear(hear).await?,
            None => isolated(hear).await?,
        };
        match (result, tape.last_exchange()) {
            (Ok(opinion), _) if opinion.verdict != Verdict::Ask && opinion.model.is_some() => {
                Ok(opinion)
            }
            // The guest was not told why the model failed, so its own account would say little.
            (_, Some(Exchange::Error(cause))) => Err(anyhow!(cause)),
            (Ok(Opinion { verdict: Verdict::Allow, .. }), _) => {
                Err(anyhow!("{name} allowed the call with no model reply behind it"))
            }
            (result, _) => result.map_err(|error| anyhow!("{name} {error}")),
        }
    }
}

impl Heard {
    /// For a judge that would not load.
    pub(super) fn fault(error: &anyhow::Error) -> Self {
        Self { opinion: None, judgement: Judgement::fault(format!("{error:#}")) }
    }
}
