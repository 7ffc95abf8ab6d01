//! The operator's settings, which hold for every tenant.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::base::limits::Limits;
use crate::stores::config::{Offer, Sheet};

/// The file that `serve --settings` names.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields, expecting = "an object in { }")]
pub(crate) struct Operator {
    #[serde(rename = "version")]
    pub(super) _version: Option<IgnoredAny>,
    /// For each tenant that has none of its own.
    pub(crate) limits: Quota,
    pub(crate) retention_days: Retention,
    /// A config, or its file. It is read from `file`, which has the lines of its keys.
    pub(super) base_policy: Option<IgnoredAny>,
    /// By the name that tenants know each by.
    pub(super) models: IndexMap<String, Offer>,
    #[serde(skip)]
    pub(super) file: Option<PathBuf>,
}

impl Operator {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let sheet = Sheet::open(path)?;
        let read = sheet
            .with_context(|| format!("{} does not exist", path.display()))?
            .versioned()?
            .read()?;
        Ok(Self { file: Some(path.into()), ..read })
    }
}

/// Days for which a decision's record is kept.
#[derive(Deserialize)]
#[serde(transparent)]
pub(crate) struct Retention(pub(super) NonZeroU32);

impl Default for Retention {
    fn default() -> Self {
        Self(NonZeroU32::MIN.saturating_add(89))
    }
}

/// What one tenant may use on each replica.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields, expecting = "an object in { }")]
pub(crate) struct Quota {
    /// Requests under way at once, those that wait for an approver included.
    pub(crate) concurrency: u32,
    /// Requests a second, which is also the largest burst.
    pub(crate) requests_per_second: NonZeroU32,
    /// The share of one processor for calls that need more than the small budget.
    pub(crate) cpu_percent: NonZeroU32,
    /// Fuel for each instance of a component.
    pub(crate) fuel: u64,
    /// Bytes of memory for each instance.
    pub(crate) memory_bytes: usize,
    /// Bytes in an uploaded component.
    pub(crate) upload_bytes: usize,
    /// Calls of a model in a minute.
    pub(crate) model_calls_per_minute: u32,
}

impl Default for Quota {
    fn default() -> Self {
        Self {
            concurrency: 512,
            requests_per_second: NonZeroU32::MIN.saturating_add(49_999),
            cpu_percent: NonZeroU32::MIN.saturating_add(49),
            fuel: 1_000_000_000,
            memory_bytes: 128 << 20,
            upload_bytes: 8 << 20,
            model_calls_per_minute: 60,
        }
    }
}

impl Quota {
    /// With the keys that a tenant's own limits set, as a JSON object.
    pub(crate) fn with(self, own: &str) -> Result<Self> {
        let mut keys: serde_json::Map<_, _> = serde_json::from_value(serde_json::to_value(self)?)?;
        keys.extend(serde_json::from_str::<serde_json::Map<_, _>>(own)?);
        Ok(serde_json::from_value(keys.into())?)
    }

    /// No fuel comes with a longer input, which the tenant chooses.
    pub(super) fn limits(&self) -> Limits {
        Limits { fuel: self.fuel, fuel_per_byte: 0, memory: self.memory_bytes, ..Limits::default() }
    }
}
