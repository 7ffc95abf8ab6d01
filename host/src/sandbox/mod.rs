//! Runs policies as WebAssembly components: a fresh, metered instance for each decision, with no
//! imports but those of its world in `wit/`.

mod authority;
mod bindings;
mod builtin;
mod cache;
mod engine;
mod guest;
mod inquiry;
mod inspection;
mod load;
mod meter;
mod opinion;
mod precompiled;
mod ruleset;
mod seal;
mod shelf;
mod tape;
mod triage;

use std::path::PathBuf;
use std::sync::Arc;

use self::authority::Authority;
pub(crate) use self::builtin::{Analyser, Finding};
use self::engine::Allocation;
pub(crate) use self::guest::{Call, Links, Run};
pub(crate) use self::inquiry::SharedFacts;
pub(crate) use self::inspection::{Inspection, World};
pub(crate) use self::load::LoadError;
pub(crate) use self::opinion::Opinion;
pub(crate) use self::precompiled::{Compiled, Custom, Unfit, precompile};
pub(crate) use self::ruleset::{Answer, Ruleset};
pub(crate) use self::shelf::Policy;
use self::shelf::{Compiler, Embedded, Shelf};
pub(crate) use self::tape::Tape;
pub(crate) use self::triage::{Brief, Triage};
use crate::base::deadline::Deadline;
use crate::stores::config::ComponentEntry;

static RULESET: Embedded = Embedded {
    bytes: include_bytes!("../../components/ruleset.wasm"),
    digest: env!("RULESET_SHA256"),
};
static TRIAGE: Embedded = Embedded {
    bytes: include_bytes!("../../components/triage.wasm"),
    digest: env!("TRIAGE_SHA256"),
};
static AUTHORITY: Embedded = Embedded {
    bytes: include_bytes!("../../components/authority.wasm"),
    digest: env!("AUTHORITY_SHA256"),
};

pub(crate) fn builtin_digest() -> &'static str {
    RULESET.digest
}

/// The Wasm engine and its compiled code. It holds nothing of any decision, so gates may share one.
pub struct Sandbox {
    compiler: Compiler,
    analysers: Shelf<Analyser>,
    rulesets: Shelf<Ruleset>,
    triages: Shelf<triage::Triage>,
    authorities: Shelf<Authority>,
}

impl Sandbox {
    /// A sandbox that compiles each component on its first use, and keeps the code in memory.
    pub fn in_memory() -> anyhow::Result<Self> {
        Self::new(None, Allocation::OnDemand)
    }

    /// A sandbox that also keeps compiled code in `folder`, for later processes.
    ///
    /// Code in that folder runs unchecked, so the guarded agent must not be able to write there.
    /// A folder or file that another user owns or can write is ignored.
    pub fn cached_in(folder: PathBuf) -> anyhow::Result<Self> {
        Self::new(Some(folder), Allocation::OnDemand)
    }

    /// A sandbox for a process that decides many calls. It reserves address space for a pool of
    /// instances, which makes each fresh one several times cheaper. `folder` is as in
    /// [`Self::cached_in`].
    pub fn pooled(folder: Option<PathBuf>) -> anyhow::Result<Self> {
        Self::new(folder, Allocation::Pooled)
    }

    /// A pool for components that strangers upload.
    pub(crate) fn shared(folder: PathBuf) -> anyhow::Result<Self> {
        Self::new(Some(folder), Allocation::Shared)
    }

    fn new(folder: Option<PathBuf>, allocation: Allocation) -> anyhow::Result<Self> {
        let engine = engine::start(allocation)?;
        let cache = folder.map(|folder| cache::CodeCache::new(folder, &engine));
        Ok(Self {
            compiler: Compiler { engine, cache },
            analysers: Shelf::new(),
            rulesets: Shelf::new(),
            triages: Shelf::new(),
            authorities: Shelf::new(),
        })
    }

    pub(crate) fn builtin(&self, deadline: &Deadline) -> Result<Arc<Policy<Analyser>>, LoadError> {
        self.analysers.embedded(&self.compiler, &RULESET, deadline)
    }

    pub(crate) fn ruleset(
        &self,
        entry: &ComponentEntry,
        deadline: &Deadline,
    ) -> Result<Arc<Policy<Ruleset>>, LoadError> {
        self.rulesets.file(&self.compiler, entry, deadline)
    }

    /// The custom authority component, or else the built-in one.
    pub(crate) fn authority(
        &self,
        entry: Option<&ComponentEntry>,
        deadline: &Deadline,
    ) -> Result<Arc<Policy<Authority>>, LoadError> {
        match entry {
            Some(entry) => self.authorities.file(&self.compiler, entry, deadline),
            None => self.authorities.embedded(&self.compiler, &AUTHORITY, deadline),
        }
    }

    /// The custom triage component, or else the built-in one.
    pub(crate) fn triage(
        &self,
        entry: Option<&ComponentEntry>,
        deadline: &Deadline,
    ) -> Result<Arc<Policy<triage::Triage>>, LoadError> {
        match entry {
            Some(entry) => self.triages.file(&self.compiler, entry, deadline),
            None => self.triages.embedded(&self.compiler, &TRIAGE, deadline),
        }
    }
}
