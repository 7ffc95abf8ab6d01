//! The host's side of one instance, and the interfaces that every world has: `request` and `log`.
//!
//! A handle is an index into a list that lives as long as the instance. Guests cannot forge one,
//! and dropping one frees nothing, so the meter bounds the lists.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime::error::Context;
use wasmtime::{Engine, Result, Store, UpdateDeadline};

use super::bindings::{log, request};
use super::inquiry::SharedFacts;
use super::meter::{Meter, RunError};
use super::tape::Tape;
use crate::base::deadline::lock;
use crate::base::decision::Intent;
use crate::base::limits::{self, Limits};
use crate::base::request::Site;
use crate::capabilities::facts;

/// The call as guests see it.
pub(crate) struct Call {
    pub(crate) tool: String,
    /// JSON.
    pub(crate) input: String,
    pub(crate) site: Site,
    /// Empty for a ruleset.
    pub(crate) user_messages: Vec<String>,
    /// Where the site's `config_files` are only as they are written.
    pub(crate) links: Option<Links>,
}

/// Follows the links in the config's paths, if a guest asks for them. Only a call that writes does.
pub(crate) struct Links {
    pub(crate) facts: SharedFacts,
    pub(crate) spellings: OnceLock<Vec<String>>,
}

impl Call {
    fn config_files(&self) -> &[String] {
        let written = &self.site.config_files;
        let Some(Links { facts, spellings }) = &self.links else { return written };
        spellings.get_or_init(|| facts::spellings(lock(facts).as_mut(), written))
    }

    pub(super) fn size(&self) -> usize {
        self.input.len() + self.user_messages.iter().map(String::len).sum::<usize>()
    }
}

/// What an instance of any world is run with.
#[derive(Clone)]
pub(crate) struct Run {
    pub(crate) call: Arc<Call>,
    pub(crate) limits: Limits,
    pub(crate) deadline: Instant,
    pub(crate) tape: Tape,
}

impl Run {
    fn fuel(&self) -> u64 {
        let Limits { fuel, fuel_per_byte, .. } = self.limits;
        fuel.saturating_add(fuel_per_byte.saturating_mul(self.call.size() as u64))
    }
}

/// What differs between the worlds.
pub(super) trait Role: Send + 'static {
    /// Whether the guest runs on the async executor, and so must yield to it.
    const ASYNC: bool = false;

    fn setting(&self, name: &str) -> Option<&str>;
}

pub(crate) struct Guest<R> {
    pub(super) role: R,
    pub(super) meter: Meter,
    pub(super) tape: Tape,
    call: Arc<Call>,
    intents: Arc<Vec<Intent>>,
    last_log: Option<String>,
}

/// A fresh store, with every limit set before any guest code can run.
pub(super) fn store<R: Role>(
    engine: &Engine,
    run: &Run,
    intents: Arc<Vec<Intent>>,
    role: R,
) -> Result<Store<Guest<R>>, RunError> {
    let size = run.call.size();
    let handles = limits::HANDLES.of(intents.len());
    let meter = Meter::new(&run.limits, size, run.deadline);
    let (call, tape) = (run.call.clone(), run.tape.clone());
    let mut store = Store::new(engine, Guest { role, meter, tape, call, intents, last_log: None });
    store.limiter(|guest| &mut guest.meter);
    store.set_hostcall_fuel(limits::TRAFFIC.of(size));
    store.set_max_component_handles(handles);
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(|store| {
        store.data().meter.check_time()?;
        Ok(if R::ASYNC { UpdateDeadline::Yield(1) } else { UpdateDeadline::Continue(1) })
    });
    store.set_fuel(run.fuel()).map_err(|error| RunError::trapped(&error, None))?;
    Ok(store)
}

/// Fills the tank again after instantiation, whose cost depends on how the code was loaded.
pub(super) fn refuel<R>(store: &mut Store<Guest<R>>, run: &Run) -> Result<()> {
    store.set_fuel(run.fuel())
}

/// Records the fuel that the instance burnt, and flattens the two ways in which an export can fail.
pub(super) fn conclude<R, T>(
    store: &Store<Guest<R>>,
    run: &Run,
    result: Result<Result<T, String>>,
) -> Result<T, RunError> {
    run.tape.burn(run.fuel().saturating_sub(store.get_fuel().unwrap_or_default()));
    let guest = store.data();
    // Facts give up at the deadline, so what a late guest says may rest on too little.
    result
        .and_then(|answer| guest.meter.check_time().map(|()| answer))
        .map_err(|error| RunError::trapped(&error, guest.last_log.as_deref()))?
        .map_err(RunError::failed)
}

pub(super) fn define_imports<R: Role>(linker: &mut Linker<Guest<R>>) -> Result<()> {
    request::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
    log::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

/// Adds an item to a list, and returns the handle on it.
pub(super) fn push<T, H: 'static>(list: &mut Vec<T>, item: T) -> Result<Resource<H>> {
    let index = u32::try_from(list.len())?;
    list.push(item);
    Ok(Resource::new_own(index))
}

pub(super) fn item<'a, T, H: 'static>(
    list: &'a mut [T],
    handle: &Resource<H>,
) -> Result<&'a mut T> {
    list.get_mut(handle.rep() as usize).context("unknown handle")
}

impl<R> Guest<R> {
    fn intent(&self, handle: &Resource<request::Operation>) -> Result<&Intent> {
        self.intents.get(handle.rep() as usize).context("unknown operation")
    }
}

impl<R: Role> log::Host for Guest<R> {
    fn write(&mut self, message: String) -> Result<()> {
        let message = limits::clip(self.meter.pass(message)?, limits::MESSAGE);
        self.tape.log(&message);
        self.last_log = Some(message);
        Ok(())
    }
}

impl<R: Role> request::Host for Guest<R> {}

impl<R: Role> request::HostCall for Guest<R> {
    fn tool(&mut self, _: Resource<request::Call>) -> Result<String> {
        self.meter.pass(self.call.tool.clone())
    }

    fn input(&mut self, _: Resource<request::Call>) -> Result<String> {
        self.meter.pass(self.call.input.clone())
    }

    fn cwd(&mut self, _: Resource<request::Call>) -> Result<String> {
        self.meter.pass(self.call.site.cwd.clone())
    }

    fn workspace(&mut self, _: Resource<request::Call>) -> Result<Option<String>> {
        self.meter.pass(self.call.site.workspace.clone())
    }

    fn home(&mut self, _: Resource<request::Call>) -> Result<Option<String>> {
        self.meter.pass(self.call.site.home.clone())
    }

    fn operations(
        &mut self,
        _: Resource<request::Call>,
    ) -> Result<Vec<Resource<request::Operation>>> {
        self.meter.pass((0..u32::try_from(self.intents.len())?).map(Resource::new_own).collect())
    }

    fn context(&mut self, _: Resource<request::Call>, name: String) -> Result<Vec<String>> {
        self.meter.charge(name.len())?;
        let site = &self.call.site;
        let list: &[String] = match name.as_str() {
            "user-messages" => &self.call.user_messages,
            "scratch" => &site.scratch,
            "own-files" => &site.own_files,
            "state" => &site.state,
            "config-files" => self.call.config_files(),
            "agent-folders" => &site.agent_folders,
            _ => &[],
        };
        self.meter.pass(list.to_vec())
    }

    fn setting(&mut self, _: Resource<request::Call>, name: String) -> Result<Option<String>> {
        self.meter.charge(name.len())?;
        self.meter.pass(self.role.setting(&name).map(String::from))
    }

    fn drop(&mut self, _: Resource<request::Call>) -> Result<()> {
        Ok(())
    }
}

impl<R: Role> request::HostOperation for Guest<R> {
    fn text(&mut self, handle: Resource<request::Operation>) -> Result<String> {
        let text = self.intent(&handle)?.text.clone();
        self.meter.pass(text)
    }

    fn words(&mut self, handle: Resource<request::Operation>) -> Result<Vec<Option<String>>> {
        let words = self.intent(&handle)?.words.clone();
        self.meter.pass(words)
    }

    fn cwd(&mut self, handle: Resource<request::Operation>) -> Result<Option<String>> {
        let cwd = self.intent(&handle)?.cwd.clone();
        self.meter.pass(cwd)
    }

    fn effects(&mut self, handle: Resource<request::Operation>) -> Result<Vec<String>> {
        let effects = self.intent(&handle)?.effects.clone();
        self.meter.pass(effects)
    }

    fn paths(&mut self, handle: Resource<request::Operation>) -> Result<Vec<(String, String)>> {
        let paths = self.intent(&handle)?.paths.clone();
        self.meter.pass(paths)
    }

    fn drop(&mut self, _: Resource<request::Operation>) -> Result<()> {
        Ok(())
    }
}
