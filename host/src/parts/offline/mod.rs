//! The real gate and sandbox, with nothing of this machine around them.

pub(crate) mod made_up;
mod recorded;
#[cfg(test)]
mod tests;
mod workspace;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use async_trait::async_trait;

pub(crate) use self::recorded::{Recorded, fill_masks};
pub(crate) use self::workspace::Workspace;
use crate::base::deadline::lock;
use crate::base::decision::Decision;
use crate::base::limits::Limits;
use crate::base::request::Request;
use crate::capabilities::model::{Model, Prompt, Reply};
use crate::gate::{Denying, Gate, Ledger, Machine, Turn};
use crate::sandbox::Sandbox;
use crate::stores::audit::{AuditSink, Exchange, Record, Sealed};
use crate::stores::config::Loaded;

/// Far beyond what any guest's fuel lasts for, so that a slow machine changes no answer.
const PATIENCE: Duration = Duration::from_secs(24 * 3600);

/// A decision, with what it cost.
pub(crate) struct Offline {
    pub(crate) decision: Decision,
    pub(crate) record: Option<Record>,
    /// What all guests burnt, less their instantiation.
    pub(crate) fuel: u64,
}

/// Decides a call with a model that gives `replies` in order. Every judge counts as qualified, and
/// one in shadow is not heard. With `headless`, an ask that is left is denied.
pub(crate) async fn decide(
    sandbox: Arc<Sandbox>,
    configs: Loaded,
    machine: impl Machine + 'static,
    replies: Vec<Exchange>,
    headless: bool,
    request: Request,
) -> Offline {
    let versions = replies.iter().filter_map(|exchange| match exchange {
        Exchange::Reply(reply) => Some(reply.model.clone()),
        Exchange::Error(_) => None,
    });
    let kept = Kept::default();
    let builder = Gate::builder(made_up::places())
        .sandbox(sandbox)
        .config(configs)
        .machine(machine)
        .audit(kept.clone())
        .ledger(Qualified(versions.collect()))
        .model(Script(Mutex::new(replies.into())))
        .shadows(drop)
        .limits(Limits { deadline: PATIENCE, hearing: Some(PATIENCE), ..Limits::default() });
    let (decision, fuel) =
        match if headless { builder.authorizer(Denying) } else { builder }.build() {
            Ok(gate) => gate.decide_metered(request).await,
            Err(error) => (Decision::fault(&request.id, format_args!("{error:#}")), 0),
        };
    let record = lock(&kept.0).take();
    Offline { decision, record, fuel }
}

struct Script(Mutex<VecDeque<Exchange>>);

#[async_trait]
impl Model for Script {
    async fn complete(&self, _: &Prompt, _: Instant) -> Result<Reply> {
        match lock(&self.0).pop_front() {
            Some(Exchange::Reply(reply)) => Ok(reply),
            Some(Exchange::Error(cause)) => Err(anyhow!(cause)),
            None => Err(anyhow!("the model was called, and there is no reply left to give")),
        }
    }
}

#[derive(Clone, Default)]
struct Kept(Arc<Mutex<Option<Record>>>);

#[async_trait]
impl AuditSink for Kept {
    async fn append(&self, record: Sealed) -> Result<()> {
        *lock(&self.0) = Some(record.record().clone());
        Ok(())
    }
}

/// A ledger in which every judge has passed with these model versions, and has denied nothing.
struct Qualified(Vec<String>);

#[async_trait]
impl Ledger for Qualified {
    async fn passed(&self, _: &str) -> Result<Option<Vec<String>>> {
        Ok(Some(self.0.clone()))
    }

    async fn denials(&self, _: &Turn) -> Result<u32> {
        Ok(0)
    }

    async fn count(&self, _: &Turn, _: bool) -> Result<()> {
        Ok(())
    }

    async fn shadowed(&self, _: Sealed) -> Result<()> {
        Ok(())
    }
}
