//! What a gate needs for a tenant's judge: the model, the ledger, and somewhere for shadows to go.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use tokio::time::timeout;

use super::models::{Metered, Offered};
use super::rules::Rules;
use crate::base::request::Site;
use crate::doors::service::store::PATIENCE;
use crate::doors::service::tenants::Tenant;
use crate::doors::service::{App, decide};
use crate::gate::{GateBuilder, Ledger, Preloaded, Shadow, Turn};
use crate::parts::offline::Recorded;
use crate::stores::audit::Sealed;

pub(super) async fn equip(
    app: &Arc<App>,
    tenant: &Arc<Tenant>,
    rules: &Rules,
    components: Preloaded,
    gate: GateBuilder,
) -> GateBuilder {
    // Without its component the judge has a fault, which leaves each ask as it is.
    let triage = rules.triage(app, tenant).await.ok().flatten();
    let gate = gate.config(rules.configs.clone());
    let gate = gate.preloaded(Preloaded { triage: triage.clone(), ..components });
    let Some(offered) = rules.model.clone() else { return gate };
    let books = Books { app: app.clone(), tenant: tenant.clone(), offered };
    books.lend(gate).shadows(move |shadow| {
        books.hear(shadow, Preloaded { rulesets: Vec::new(), triage: triage.clone() });
    })
}

/// A gate within the tenant's limits, for work that brings its own machine or needs none.
pub(super) fn bare(app: &App, tenant: &Tenant) -> GateBuilder {
    decide::confined(app, tenant, Recorded::new(Site::default(), Vec::new()))
}

#[derive(Clone)]
struct Books {
    app: Arc<App>,
    tenant: Arc<Tenant>,
    offered: Arc<Offered>,
}

impl Books {
    fn lend(&self, gate: GateBuilder) -> GateBuilder {
        let Self { tenant, offered, .. } = self.clone();
        gate.model(Metered { offered, tenant, account: None }).ledger(self.clone())
    }

    /// Past the tenant's share, the call is not heard.
    fn hear(&self, shadow: Shadow, components: Preloaded) {
        let Some(turn) = self.tenant.usage.policy.shadow() else { return };
        let Ok(gate) = self.lend(bare(&self.app, &self.tenant)).preloaded(components).build()
        else {
            return;
        };
        self.app.policies.tasks.spawn(async move { (gate.shadow(shadow).await, turn).0.ok() });
    }
}

/// The gate shows an error to the tenant, who is not to learn of the database.
pub(super) async fn discreet<T>(query: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(PATIENCE, query).await.unwrap_or_else(|late| Err(late.into())).map_err(|error| {
        tracing::error!(error = format!("{error:#}"), "cannot keep the judge's records");
        anyhow!("the service cannot reach the judge's records")
    })
}

#[async_trait]
impl Ledger for Books {
    async fn passed(&self, identity: &str) -> Result<Option<Vec<String>>> {
        discreet(self.app.store.passed(&self.tenant.id, identity)).await
    }

    async fn denials(&self, turn: &Turn) -> Result<u32> {
        discreet(self.app.store.denials(&self.tenant.id, turn)).await
    }

    async fn count(&self, turn: &Turn, denied: bool) -> Result<()> {
        discreet(self.app.store.count_verdict(&self.tenant.id, turn, denied)).await
    }

    async fn shadowed(&self, sealed: Sealed) -> Result<()> {
        let (id, record) = (&sealed.record().id, sealed.json());
        discreet(self.app.store.add_shadow(&self.tenant.id, id, record)).await
    }
}
