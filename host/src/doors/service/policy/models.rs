//! The operator's models, which a tenant knows by name alone.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use async_trait::async_trait;

use super::Policies;
use crate::base::deadline::Deadline;
use crate::base::limits;
use crate::capabilities::model::{Connections, Model, Prompt, Reply};
use crate::doors::service::operator::Operator;
use crate::doors::service::tenants::Tenant;
use crate::sandbox::Sandbox;
use crate::stores::config::{Judge, JudgeMode, Offer};

#[derive(Clone)]
pub(super) struct Models(Arc<[Arc<Offered>]>);

pub(super) struct Offered {
    pub(super) name: String,
    offer: Offer,
    model: Arc<dyn Model>,
}

/// A key of `judge` that cannot be had, and the cause with the fix.
type Lapse = (&'static str, String);

impl Models {
    pub(super) fn new(operator: &Operator, sandbox: &Sandbox) -> Result<Self> {
        if !operator.models.is_empty() {
            let triage = sandbox.triage(None, &Deadline::after(limits::COMPILING));
            triage.context("the built-in judge does not load")?;
        }
        let connections = Arc::<Connections>::default();
        let offered = operator.models.iter().map(|(name, offer)| {
            let judge = offer.fill(Judge::default());
            if let Some(variable) = judge.key_variable() {
                let is_set = std::env::var(variable).is_ok_and(|key| !key.trim().is_empty());
                ensure!(
                    is_set,
                    "the model {name} needs a key; set {variable}, or change `apiKeyEnv`"
                );
            }
            let (name, offer) = (name.clone(), offer.clone());
            Ok(Arc::new(Offered { name, offer, model: connections.model(&judge) }))
        });
        Ok(Self(offered.collect::<Result<_>>()?))
    }

    /// The judge with the model that it names, and less whatever the operator does not offer. The
    /// model's settings go into it, so that a cohort holds for that exact model.
    pub(super) fn resolve(&self, judge: &Judge) -> (Judge, Option<Arc<Offered>>, Option<Lapse>) {
        let is_on = judge.mode != JudgeMode::Off;
        let Some(offered) = self.0.iter().find(|it| Some(&it.name) == judge.model.as_ref()) else {
            let message = match Vec::from_iter(self.0.iter().map(|it| &*it.name)).join(", ") {
                names if names.is_empty() => {
                    "the operator offers no model; turn the judge off".into()
                }
                names => format!("the operator offers no such model; name one of: {names}"),
            };
            let off = Judge { mode: JudgeMode::Off, ..judge.clone() };
            return (off, None, is_on.then_some(("model", message)));
        };
        let mut judge = offered.offer.fill(judge.clone());
        let lapse = (is_on && judge.allow_unproven && !offered.offer.allow_unproven).then(|| {
            judge.allow_unproven = false;
            let message = "the operator does not permit this; remove it, and qualify the judge with \
                           `POST /v1/cohorts`";
            ("allowUnproven", message.into())
        });
        (judge, Some(offered.clone()), lapse)
    }
}

impl Policies {
    /// Each model's name, and whether it may enforce without a cohort.
    pub(in crate::doors::service) fn models(&self) -> impl Iterator<Item = (&str, bool)> {
        self.models.0.iter().map(|it| (&*it.name, it.offer.allow_unproven))
    }
}

/// A model as one tenant may use it.
pub(super) struct Metered {
    pub(super) offered: Arc<Offered>,
    pub(super) tenant: Arc<Tenant>,
    /// Counts the calls, for a cohort. It waits for the quota between rows, since to wait or be
    /// refused within one would be a fault against the judge.
    pub(super) account: Option<Arc<AtomicU64>>,
}

#[async_trait]
impl Model for Metered {
    async fn complete(&self, prompt: &Prompt, deadline: Instant) -> Result<Reply> {
        let Self { offered, tenant, account } = self;
        match account {
            Some(calls) => drop(calls.fetch_add(1, Ordering::Relaxed)),
            None => ensure!(
                tenant.usage.policy.model_calls.as_ref().is_some_and(|it| it.check().is_ok()),
                "this tenant's limit is {} model calls a minute",
                tenant.quota.model_calls_per_minute
            ),
        }
        // The cause may hold an address, a variable's name, or what the server says of the account.
        offered.model.complete(prompt, deadline).await.map_err(|error| {
            let (model, error) =
                (&offered.name, limits::clip(format!("{error:#}"), limits::MESSAGE));
            tracing::warn!(tenant = tenant.name, model, error, "a model call failed");
            anyhow!("the model {model} gave no usable reply; the operator's log has the cause")
        })
    }
}
