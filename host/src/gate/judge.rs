//! Live authority, first part: triage and its model.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, anyhow};

use super::outcome::Delegable;
use super::{Case, Parts, rules};
use crate::audit::{Exchange, Judgement};
use crate::config::{Config, JudgeMode};
use crate::deadline::{Deadline, isolated};
use crate::decision::Intent;
use crate::mask::{MASK, Masker};
use crate::request::Request;
use crate::sandbox::{Brief, Call, Opinion, Run, Tape};
use crate::verdict::Verdict;

const UNPROVEN: &str = "this judge has not been qualified, so `enforce` acts as `shadow`; to \
                        enforce it anyway, set `judge.allowUnproven`";

const HIDDEN: &str =
    "the judge was not asked, since masking a credential would hide what the call does";

/// A delegable ask, masked and ready for triage.
pub(super) struct Hearing {
    /// False in shadow.
    pub(super) enforced: bool,
    config: Arc<Config>,
    call: Call,
    intents: Vec<Intent>,
}

impl Hearing {
    /// `None` if the judge is off, or could not be shown what the call does.
    pub(super) fn prepare(_: Delegable, request: &Request, case: &mut Case) -> Option<Self> {
        // The first config is the trusted one: no repository chooses its own judge.
        let config = case.configs.first()?.clone();
        let enforced = match config.judge().mode {
            JudgeMode::Off => return None,
            JudgeMode::Shadow => false,
            JudgeMode::Enforce if config.judge().allow_unproven => true,
            JudgeMode::Enforce => {
                case.warnings.push(UNPROVEN.into());
                false
            }
        };

        let mut masker = Masker::default();
        let mut input = request.input.clone();
        masker.json(&mut input);
        let echoed = masker.echoed();
        let mut intents: Vec<_> = case.operations.iter().map(|op| op.intent.clone()).collect();
        intents.iter_mut().for_each(|intent| masker.intent(intent));
        let hides = |intent: &Intent| {
            let program = intent.words.first().into_iter().flatten();
            program.chain(intent.paths.iter().map(|(_, path)| path)).any(|it| it.contains(MASK))
        };
        if echoed || intents.iter().any(hides) {
            case.warnings.push(HIDDEN.into());
            return None;
        }
        let mut user_messages = request.user_messages.clone();
        masker.texts(&mut user_messages);

        let site = case.site.clone()?;
        let call =
            Call { tool: request.tool.clone(), input: input.to_string(), site, user_messages };
        Some(Self { enforced, config, call, intents })
    }

    /// Runs triage. Whatever fails in it, or in the model, ends here as an error.
    pub(super) async fn hold(self, parts: &Arc<Parts>, tape: &Tape) -> Result<Opinion> {
        let Self { config, call, intents, .. } = self;
        let name =
            config.triage().map_or("triage".into(), |entry| entry.path.display().to_string());

        let deadline = Deadline::after(parts.limits.deadline);
        let load = {
            let (parts, config, deadline) = (parts.clone(), config.clone(), deadline.clone());
            move || parts.sandbox.triage(config.triage(), &deadline)
        };
        let policy = deadline.blocking(load).await?.map_err(|error| anyhow!("{name} {error}"))?;

        let judge = config.judge();
        let brief = Brief {
            model: parts.model.clone().unwrap_or_else(|| parts.connections.model(judge)),
            judge: judge.guest_setting(),
            config: config.triage().and_then(rules::setting),
        };
        let deadline = Instant::now() + judge.timeout();
        let run = Run { call: Arc::new(call), limits: parts.limits, deadline, tape: tape.clone() };
        let result = isolated(async move { policy.judge(&run, intents, brief).await }).await?;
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

impl Case {
    /// Notes what came of a hearing.
    pub(super) fn heard(&mut self, enforced: bool, result: &Result<Opinion>, tape: &Tape) {
        let (verdict, reason, model, notes) = match result {
            Ok(Opinion { verdict, reason, model, notes }) => {
                (Some(*verdict), reason.clone(), model.clone(), notes.clone())
            }
            Err(error) => {
                self.warnings.push(format!("the judge gave no answer: {error:#}"));
                (None, format!("{error:#}"), None, Vec::new())
            }
        };
        let (user_messages, exchanges) = tape.hearing();
        self.judgement =
            Some(Judgement { enforced, verdict, reason, model, notes, user_messages, exchanges });
    }
}
