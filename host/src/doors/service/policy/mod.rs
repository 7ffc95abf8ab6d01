//! A tenant's policy: its versions, its components, and what the operator adds to it.

mod base;
pub(super) mod code;
pub(super) mod cohorts;
pub(super) mod dry_run;
mod judge;
mod models;
mod rules;
mod share;

use std::sync::Arc;

use anyhow::{Result, anyhow};
use moka::future::Cache;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

use self::base::Base;
use self::code::Code;
use self::models::Models;
pub(super) use self::rules::{Rules, Unready};
pub(super) use self::share::Share;
use super::App;
use super::api::Problem;
use super::operator::Operator;
use super::store::PATIENCE;
use super::tenants::Tenant;
use crate::gate::{ConfigSource, GateBuilder, Preloaded};
use crate::sandbox::Sandbox;
use crate::stores::config::{ConfigError, Loaded, Scope};

/// What all tenants' policies share on a replica.
pub(super) struct Policies {
    base: Base,
    models: Models,
    code: Code,
    /// Holds a version only while it loads, so that a crowd of requests parses it once.
    loading: Cache<(String, i64), Live>,
    dry_runs: Semaphore,
    /// Cohorts and hearings in shadow, which a shutdown lets finish their model call.
    tasks: TaskTracker,
}

impl Policies {
    /// Fails if the operator's models or base policy cannot be used.
    pub(super) fn new(operator: &Operator, sandbox: &Sandbox) -> Result<Self> {
        let models = Models::new(operator, sandbox)?;
        Ok(Self {
            base: Base::read(operator, &models, sandbox)?,
            models,
            code: Code::new(),
            loading: Cache::builder().build(),
            dry_runs: Semaphore::new(dry_run::AT_ONCE),
            tasks: TaskTracker::new(),
        })
    }

    /// Version 0.
    pub(super) fn default(&self) -> Arc<Rules> {
        self.base.rules.clone()
    }

    pub(super) async fn finish(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }
}

/// The version that decides.
#[derive(Clone)]
pub(super) struct Live {
    pub(super) version: i64,
    rules: Result<Arc<Rules>, ConfigError>,
}

/// A version that does not load, and so denies every call.
struct Broken(ConfigError);

impl ConfigSource for Broken {
    fn load(&self, _: &Scope) -> Result<Loaded, ConfigError> {
        Err(self.0.clone())
    }
}

impl Live {
    /// Only the database can fail this. A version that no longer loads must let its admin in.
    pub(super) async fn load(app: &App, tenant: &str, version: i64) -> Result<Self> {
        if version == 0 {
            return Ok(Self { version, rules: Ok(app.policies.default()) });
        }
        let load = async {
            let stored = app.store.version(tenant, version);
            let stored = tokio::time::timeout(PATIENCE, stored).await??;
            let rules = match stored.and_then(|it| it.config) {
                Some(text) => Rules::parse(app, text.into(), ()).await?.map(|(it, _)| it.into()),
                None => Err(ConfigError::new("it is not in the database")),
            };
            anyhow::Ok(Self { version, rules })
        };
        let (loading, key) = (&app.policies.loading, (tenant.to_owned(), version));
        let live = loading.try_get_with_by_ref(&key, load).await;
        loading.invalidate(&key).await;
        live.map_err(|error| anyhow!("{error:#}"))
    }

    /// Bytes, roughly.
    pub(super) fn size(&self) -> usize {
        let own = self.rules.as_ref().ok().filter(|_| self.version != 0);
        (1 << 10) + own.map_or(0, |rules| rules.size)
    }

    /// Gives one call's gate its config, components, model and ledger.
    pub(super) async fn equip(
        &self,
        app: &Arc<App>,
        tenant: &Arc<Tenant>,
        gate: GateBuilder,
    ) -> Result<GateBuilder, Problem> {
        match self.ready(app, tenant).await? {
            Ok((rules, components)) if rules.is_judged() => {
                // This is most of the future's size, and few calls need it.
                Ok(Box::pin(judge::equip(app, tenant, rules, components, gate)).await)
            }
            Ok((rules, components)) => Ok(gate.config(rules.configs.clone()).preloaded(components)),
            Err(broken) => Ok(gate.config(broken)),
        }
    }

    /// The same, for the rules' answer alone.
    pub(super) async fn equip_unjudged(
        &self,
        app: &Arc<App>,
        tenant: &Arc<Tenant>,
        gate: GateBuilder,
    ) -> Result<GateBuilder, Problem> {
        Ok(match self.ready(app, tenant).await? {
            Ok((rules, components)) => gate.config(rules.unjudged()).preloaded(components),
            Err(broken) => gate.config(broken),
        })
    }

    async fn ready(
        &self,
        app: &Arc<App>,
        tenant: &Arc<Tenant>,
    ) -> Result<Result<(&Rules, Preloaded), Broken>, Problem> {
        let cause = match &self.rules {
            Ok(rules) => match rules.rulesets(app, tenant).await {
                Ok(components) => return Ok(Ok((rules, components))),
                Err(Unready::Now(problem)) => return Err(problem),
                Err(Unready::Ever(error)) => error,
            },
            Err(error) => error.clone(),
        };
        let error =
            ConfigError::new(format!("no longer loads, so an admin must replace it. {cause}"));
        Ok(Err(Broken(error.in_file(format!("version {} of this tenant's policy", self.version)))))
    }
}
