//! A tenant's policy: its versions, its components, and what the operator adds to it.

use std::sync::{Arc, LazyLock};

use anyhow::{Result, anyhow};

use super::App;
use super::api::Problem;
use super::tenants::Tenant;
use crate::config::{Config, ConfigError, Loaded};
use crate::gate::GateBuilder;

static BUILT_IN: LazyLock<Result<Arc<Config>, ConfigError>> =
    LazyLock::new(|| Config::alone("{}").map(Arc::new));

/// The version that decides.
pub(super) struct Live {
    pub(super) version: i64,
    configs: Loaded,
}

impl Live {
    pub(super) async fn load(_app: &App, _tenant: &str, version: i64) -> Result<Self> {
        let trusted = BUILT_IN.as_ref().map_err(|error| anyhow!("{error}"))?.clone();
        Ok(Self { version, configs: Loaded::of(trusted) })
    }

    /// Bytes, roughly.
    pub(super) fn size(&self) -> usize {
        1 << 10
    }

    /// Gives one call's gate its config, components, model and ledger.
    pub(super) async fn equip(
        &self,
        _app: &Arc<App>,
        _tenant: &Arc<Tenant>,
        gate: GateBuilder,
    ) -> Result<GateBuilder, Problem> {
        Ok(gate.config(self.configs.clone()))
    }
}
