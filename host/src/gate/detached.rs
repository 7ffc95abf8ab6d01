//! The parts of a gate that has none of this machine's: each refuses until it is given another.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};
use async_trait::async_trait;

use super::{ConfigSource, Ledger, Machine, Parts, Turn};
use crate::base::deadline::Deadline;
use crate::base::request::{Request, Site};
use crate::capabilities::facts::{Facts, NoFacts};
use crate::capabilities::model::{Model, Prompt, Reply};
use crate::sandbox::{LoadError, Policy, Ruleset, Triage};
use crate::stores::audit::{AuditSink, Sealed};
use crate::stores::config::{ComponentEntry, ConfigError, Loaded, Scope};

pub(super) struct Absent;

impl ConfigSource for Absent {
    fn load(&self, _: &Scope) -> Result<Loaded, ConfigError> {
        Err(ConfigError::new("the gate was given no config"))
    }
}

impl Machine for Absent {
    fn locate(&self, _: &Request, _: Instant) -> Result<Site> {
        bail!("the gate was given no machine")
    }

    fn facts(&self, _: &Site, _: &[PathBuf], _: Instant) -> Box<dyn Facts> {
        Box::new(NoFacts)
    }
}

#[async_trait]
impl AuditSink for Absent {
    async fn append(&self, _: Sealed) -> Result<()> {
        bail!("the gate was given no audit log")
    }
}

#[async_trait]
impl Model for Absent {
    async fn complete(&self, _: &Prompt, _: Instant) -> Result<Reply> {
        bail!("the gate was given no model")
    }
}

#[async_trait]
impl Ledger for Absent {
    async fn passed(&self, _: &str) -> Result<Option<Vec<String>>> {
        Ok(None)
    }

    async fn denials(&self, _: &Turn) -> Result<u32> {
        bail!("the gate was given no ledger")
    }

    async fn count(&self, _: &Turn, _: bool) -> Result<()> {
        bail!("the gate was given no ledger")
    }

    async fn shadowed(&self, _: Sealed) -> Result<()> {
        bail!("the gate was given no ledger")
    }
}

/// Custom components that are loaded already. A config finds one by its `sha256`, and no path is read.
#[derive(Default)]
pub(crate) struct Preloaded {
    pub(crate) rulesets: Vec<Arc<Policy<Ruleset>>>,
    pub(crate) triage: Option<Arc<Policy<Triage>>>,
}

impl Parts {
    pub(super) fn ruleset(
        &self,
        entry: &ComponentEntry,
        deadline: &Deadline,
    ) -> Result<Arc<Policy<Ruleset>>, LoadError> {
        match &self.preloaded {
            Some(preloaded) => pinned(&preloaded.rulesets, entry),
            None => self.sandbox.ruleset(entry, deadline),
        }
    }

    pub(super) fn triage(
        &self,
        entry: Option<&ComponentEntry>,
        deadline: &Deadline,
    ) -> Result<Arc<Policy<Triage>>, LoadError> {
        match (&self.preloaded, entry) {
            (Some(preloaded), Some(entry)) => pinned(preloaded.triage.as_slice(), entry),
            _ => self.sandbox.triage(entry, deadline),
        }
    }
}

fn pinned<P>(
    among: &[Arc<Policy<P>>],
    entry: &ComponentEntry,
) -> Result<Arc<Policy<P>>, LoadError> {
    let is_it = |it: &&Arc<Policy<P>>| {
        entry.sha256.as_ref().is_some_and(|pin| pin.eq_ignore_ascii_case(&it.digest))
    };
    among.iter().find(is_it).cloned().ok_or(LoadError::NotLoaded)
}
