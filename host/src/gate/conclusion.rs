//! From an outcome to the decision that is returned, and the record that is written first.

use anyhow::Result;
use jiff::Timestamp;
use uuid::Uuid;

use super::outcome::Outcome;
use super::{Case, Trial};
use crate::base::deadline::caught;
use crate::base::decision::Decision;
use crate::stores::audit::Record;

impl Trial<'_> {
    pub(super) fn explain(&self, outcome: &Outcome) -> Decision {
        Decision { operations: self.case.operations.clone(), ..self.sum_up(outcome) }
    }

    pub(super) async fn conclude(&self, outcome: &Outcome) -> Decision {
        self.log(self.explain(outcome)).await
    }

    /// [`Self::conclude`], without a copy of the operations.
    pub(super) async fn finish(self, outcome: &Outcome) -> Decision {
        let decision = self.log(self.sum_up(outcome)).await;
        Decision { operations: self.case.operations, ..decision }
    }

    /// The decision, less its operations.
    fn sum_up(&self, outcome: &Outcome) -> Decision {
        let Case { operations, warnings, handling, .. } = &self.case;
        Decision {
            handling: *handling,
            strict: self.case.is_strict(),
            ..outcome.sum_up(&self.request.id, operations, warnings)
        }
    }

    /// A log that cannot be written is a warning: the rules can be run again, and a full disk must
    /// not forbid the command that would free it.
    async fn log(&self, mut decision: Decision) -> Decision {
        match self.write(&decision).await {
            Ok(id) => decision.record = Some(id),
            Err(error) => decision.warnings.push(format!("{error:#}")),
        }
        decision
    }

    async fn write(&self, decision: &Decision) -> Result<String> {
        let id = Uuid::now_v7().to_string();
        let record = self.record(id.clone(), decision);
        let (audit, configs) =
            (self.parts.audit.clone(), Vec::from_iter(self.case.all_configs().cloned()));
        caught(async move { audit.append(record.seal(configs)?).await }).await??;
        Ok(id)
    }

    pub(super) fn record(&self, id: String, decision: &Decision) -> Record {
        let Self { request, case, tape, .. } = self;
        Record {
            version: Record::VERSION,
            id,
            time: Timestamp::now(),
            decision: decision.verdict,
            origin: decision.origin,
            reason: decision.reason.clone(),
            delegable: decision.delegable,
            handling: decision.handling,
            effects: decision.effects.clone(),
            request_id: request.id.clone(),
            client: request.client.clone(),
            agent: request.agent.clone(),
            session: request.session.clone(),
            tool: request.tool.clone(),
            input: request.input.clone(),
            site: case.site.clone(),
            operations: case.operations.clone(),
            configs: case.configs.iter().map(|config| config.digest().to_owned()).collect(),
            ceiling: case.ceiling.as_ref().map(|config| config.digest().to_owned()),
            components: tape.components(),
            facts: tape.facts(),
            judge: case.judgement.clone(),
            referral: case.referral.clone(),
            authorizer_failed: case.authorizer_failed,
            logs: tape.logs(),
            warnings: case.warnings.clone(),
            masked: false,
            truncated: false,
        }
    }
}
