//! The world `authority`: the matrix that admits a job's requests.

use std::sync::Arc;

use wasmtime::Result;
use wasmtime::component::{HasSelf, InstancePre, Linker, Resource};

use super::bindings::authority_world::AuthorityPre;
use super::bindings::opinions;
use super::guest::{self, Guest, Role, Run, item};
use super::load::{self, World};
use super::meter::RunError;
use super::opinion::{Opines, Opinion};
use super::shelf::{Linked, Policy};

pub(crate) type Authority = AuthorityPre<Guest<Admitting>>;

pub(crate) struct Admitting {
    /// By name, as JSON.
    settings: Vec<(&'static str, String)>,
    opinions: Vec<Opinion>,
}

impl Policy<Authority> {
    pub(crate) fn admit(
        &self,
        run: &Run,
        settings: Vec<(&'static str, String)>,
    ) -> Result<Opinion, RunError> {
        let role = Admitting { settings, opinions: Vec::new() };
        let mut store = guest::store(self.pre.engine(), run, Arc::default(), role)?;
        let result = self.pre.instantiate(&mut store).and_then(|instance| {
            guest::refuel(&mut store, run)?;
            Ok(match instance.call_admit(&mut store, Resource::new_own(0))? {
                Ok(handle) => Ok(item(&mut store.data_mut().role.opinions, &handle)?.clone()),
                Err(message) => Err(message),
            })
        });
        guest::conclude(&store, run, result)
    }
}

impl Linked for Authority {
    type State = Guest<Admitting>;
    const WORLD: World = load::AUTHORITY;

    fn define_imports(linker: &mut Linker<Self::State>) -> Result<()> {
        guest::define_imports(linker)?;
        opinions::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
    }

    fn check_exports(pre: InstancePre<Self::State>) -> Result<Self> {
        Self::new(pre)
    }
}

impl Role for Admitting {
    fn setting(&self, name: &str) -> Option<&str> {
        self.settings.iter().find(|(known, _)| *known == name).map(|(_, json)| json.as_str())
    }
}

impl Opines for Admitting {
    fn opinions(&mut self) -> &mut Vec<Opinion> {
        &mut self.opinions
    }
}
