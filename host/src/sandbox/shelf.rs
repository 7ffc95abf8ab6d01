//! The components of one world that this process has loaded.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::{Component, InstancePre, Linker};

use super::cache::CodeCache;
use super::load::{self, LoadError, Stamp, World};
use crate::base::deadline::{Deadline, lock};
use crate::stores::config::ComponentEntry;

/// Custom components kept in memory, for each world.
const CAPACITY: usize = 64;

/// A component that is compiled, linked and ready to instantiate.
pub(crate) struct Policy<P> {
    pub(crate) digest: String,
    pub(super) pre: P,
}

/// A component that ships inside the host.
pub(super) struct Embedded {
    pub(super) bytes: &'static [u8],
    pub(super) digest: &'static str,
}

/// The typed entry points of a world.
pub(super) trait Linked: Sized {
    type State: 'static;
    const WORLD: World;

    fn define_imports(linker: &mut Linker<Self::State>) -> wasmtime::Result<()>;
    fn check_exports(pre: InstancePre<Self::State>) -> wasmtime::Result<Self>;
}

/// Turns bytes into machine code, by way of the cache if there is one.
pub(super) struct Compiler {
    pub(super) engine: Engine,
    pub(super) cache: Option<CodeCache>,
}

impl Compiler {
    pub(super) fn load<P: Linked>(
        &self,
        bytes: &[u8],
        digest: String,
        deadline: &Deadline,
    ) -> Result<Arc<Policy<P>>, LoadError> {
        let key = format!("{}-{digest}", P::WORLD.name);
        let compile = || {
            load::inspect(bytes, &P::WORLD)?;
            Component::from_binary(&self.engine, bytes)
                .map_err(|error| LoadError::Invalid(format!("{error:#}")))
        };
        let component = match &self.cache {
            Some(cache) => match cache.get(&key) {
                Some(component) => component,
                None => deadline.excuse(|| cache.fill(&key, compile))?,
            },
            None => deadline.excuse(compile)?,
        };

        let mut linker = Linker::new(&self.engine);
        let pre = P::define_imports(&mut linker)
            .and_then(|()| linker.instantiate_pre(&component))
            .and_then(P::check_exports)
            .map_err(|e| LoadError::Mismatch { world: P::WORLD.name, cause: format!("{e:#}") })?;
        Ok(Arc::new(Policy { digest, pre }))
    }
}

/// A file's component, and the state of the file when it was read.
type Slot<P> = Mutex<Option<(Stamp, Arc<Policy<P>>)>>;

pub(super) struct Shelf<P> {
    embedded: OnceLock<Arc<Policy<P>>>,
    loading_embedded: Mutex<()>,
    /// Each file has a lock of its own, so that compiling one holds up no other.
    files: Mutex<HashMap<PathBuf, Arc<Slot<P>>>>,
}

impl<P: Linked> Shelf<P> {
    pub(super) fn new() -> Self {
        Self {
            embedded: OnceLock::new(),
            loading_embedded: Mutex::new(()),
            files: Mutex::default(),
        }
    }

    pub(super) fn embedded(
        &self,
        compiler: &Compiler,
        component: &Embedded,
        deadline: &Deadline,
    ) -> Result<Arc<Policy<P>>, LoadError> {
        if let Some(policy) = self.embedded.get() {
            return Ok(policy.clone());
        }
        let _turn = deadline.excuse(|| lock(&self.loading_embedded));
        if let Some(policy) = self.embedded.get() {
            return Ok(policy.clone());
        }
        let policy = compiler.load(component.bytes, component.digest.into(), deadline)?;
        Ok(self.embedded.get_or_init(|| policy).clone())
    }

    pub(super) fn file(
        &self,
        compiler: &Compiler,
        entry: &ComponentEntry,
        deadline: &Deadline,
    ) -> Result<Arc<Policy<P>>, LoadError> {
        let check_pin = |actual: &str| match &entry.sha256 {
            Some(pinned) if !pinned.eq_ignore_ascii_case(actual) => {
                Err(LoadError::Digest { actual: actual.into(), pinned: pinned.clone() })
            }
            _ => Ok(()),
        };
        let (file, stamp) = load::open(&entry.path)?;
        let slot = self.slot(entry);
        let mut slot = deadline.excuse(|| lock(&slot));
        if let Some((_, policy)) = slot.as_ref().filter(|(known, _)| *known == stamp) {
            check_pin(&policy.digest)?;
            return Ok(policy.clone());
        }
        let bytes = load::read(file)?;
        let digest = hex::encode(Sha256::digest(&bytes));
        check_pin(&digest)?;
        let policy = compiler.load(&bytes, digest, deadline)?;
        *slot = Some((stamp, policy.clone()));
        Ok(policy)
    }

    fn slot(&self, entry: &ComponentEntry) -> Arc<Slot<P>> {
        let mut files = lock(&self.files);
        if files.len() >= CAPACITY && !files.contains_key(&entry.path) {
            files.clear();
        }
        files.entry(entry.path.clone()).or_default().clone()
    }
}
