//! Putting a gate together.

use std::path::PathBuf;
use std::sync::Arc;

use super::detached::{Absent, Preloaded};
use super::lane::Lane;
use super::{
    Authorizer, ConfigSource, Conversation, Gate, Ledger, LocalLedger, LocalMachine, Machine,
    Parts, Referee, Selector, Shadow,
};
use crate::base::limits::Limits;
use crate::base::places::Places;
use crate::base::threads::{Alarm, Threads};
use crate::capabilities::model::Model;
use crate::sandbox::Sandbox;
use crate::stores::audit::{AuditLog, AuditSink};
use crate::stores::config::Loader;

/// Builds a [`Gate`]. With its own sandbox, config, machine, audit sink, ledger and model, a gate touches
/// no file but those of custom components, and no network.
#[must_use]
pub struct GateBuilder {
    /// A sandbox, or the folder for a new one's code.
    sandbox: Result<Arc<Sandbox>, PathBuf>,
    config: Box<dyn ConfigSource>,
    machine: Box<dyn Machine>,
    /// A sink, or the local log.
    audit: Result<Arc<dyn AuditSink>, AuditLog>,
    model: Option<Arc<dyn Model>>,
    selector: Box<dyn Selector>,
    conversation: Option<Arc<dyn Conversation>>,
    referee: Option<Arc<dyn Referee>>,
    ledger: Box<dyn Ledger>,
    shadows: Option<Box<dyn Fn(Shadow) + Send + Sync>>,
    limits: Limits,
    preloaded: Option<Preloaded>,
    lane: Option<Arc<Lane>>,
    alarm: Option<Alarm>,
}

impl GateBuilder {
    pub(super) fn new(places: Places) -> Self {
        Self {
            sandbox: Err(places.state.join("code")),
            config: Box::new(Loader::new(places.clone())),
            machine: Box::new(LocalMachine::new(places.clone())),
            audit: Err(AuditLog::new(&places)),
            model: None,
            selector: Box::new(None::<Arc<dyn Authorizer>>),
            conversation: None,
            referee: None,
            ledger: Box::new(LocalLedger::new(places.clone())),
            shadows: None,
            limits: Limits::default(),
            preloaded: None,
            lane: None,
            alarm: None,
        }
    }

    /// Starts from nothing of this machine's: no file, variable or network. It is cheap enough to
    /// build for each call.
    pub(crate) fn detached(sandbox: Arc<Sandbox>) -> Self {
        Self {
            sandbox: Ok(sandbox),
            config: Box::new(Absent),
            machine: Box::new(Absent),
            audit: Ok(Arc::new(Absent)),
            model: Some(Arc::new(Absent)),
            selector: Box::new(None::<Arc<dyn Authorizer>>),
            conversation: None,
            referee: None,
            ledger: Box::new(Absent),
            shadows: None,
            limits: Limits::default(),
            preloaded: Some(Preloaded::default()),
            lane: None,
            alarm: None,
        }
    }

    pub(crate) fn preloaded(self, components: Preloaded) -> Self {
        Self { preloaded: Some(components), ..self }
    }

    /// Only for a gate whose config and machine never block.
    pub(crate) fn lane(self, lane: Arc<Lane>) -> Self {
        Self { lane: Some(lane), ..self }
    }

    /// Who settles the asks that are left. By default nobody does, and the gate returns the ask.
    pub fn authorizer(self, authorizer: impl Authorizer + 'static) -> Self {
        self.selector(Some(Arc::new(authorizer) as Arc<dyn Authorizer>))
    }

    pub(crate) fn selector(self, selector: impl Selector + 'static) -> Self {
        Self { selector: Box::new(selector), ..self }
    }

    pub(crate) fn referee(self, referee: impl Referee + 'static) -> Self {
        Self { referee: Some(Arc::new(referee)), ..self }
    }

    pub(crate) fn conversation(self, conversation: impl Conversation + 'static) -> Self {
        Self { conversation: Some(Arc::new(conversation)), ..self }
    }

    /// The model for triage, in place of the server that the config names. The config's
    /// `judge.mode` still says whether it is consulted.
    pub fn model(self, model: impl Model + 'static) -> Self {
        Self { model: Some(Arc::new(model)), ..self }
    }

    /// The source of config, in place of the user's and the repository's files.
    pub fn config(self, config: impl ConfigSource + 'static) -> Self {
        Self { config: Box::new(config), ..self }
    }

    /// The source of paths and facts, in place of the local disk.
    pub fn machine(self, machine: impl Machine + 'static) -> Self {
        Self { machine: Box::new(machine), ..self }
    }

    /// Where records go, in place of the log in the state folder.
    pub fn audit(self, audit: impl AuditSink + 'static) -> Self {
        Self { audit: Ok(Arc::new(audit)), ..self }
    }

    /// The judge's cohorts, breaker and shadow verdicts, in place of those in the state folder.
    pub fn ledger(self, ledger: impl Ledger + 'static) -> Self {
        Self { ledger: Box::new(ledger), ..self }
    }

    /// Who takes each call that the judge is to hear in shadow, and passes it to [`Gate::shadow`].
    /// By default a task on the caller's runtime does, which suits a process that stays alive.
    pub(crate) fn shadows(self, take: impl Fn(Shadow) + Send + Sync + 'static) -> Self {
        Self { shadows: Some(Box::new(take)), ..self }
    }

    /// A sandbox to share with other gates, in place of one that caches in the state folder.
    pub fn sandbox(self, sandbox: Arc<Sandbox>) -> Self {
        Self { sandbox: Ok(sandbox), ..self }
    }

    /// Limits other than the defaults.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Runs the rules and writes the log on the thread that awaits the decision, which blocks it
    /// and saves the changes of thread. It needs 2 MiB of stack.
    ///
    /// Policies still stop at the deadline. But a system call that hangs, as on a dead network
    /// mount, can no longer be abandoned: `hung` is then called on another thread, and should end
    /// the process.
    pub fn on_calling_thread(self, hung: impl Fn() + Send + Sync + 'static) -> Self {
        Self { alarm: Some(Arc::new(hung)), ..self }
    }

    /// Starts the engine. Config and components are loaded by the first decision that needs them.
    pub fn build(self) -> anyhow::Result<Gate> {
        let threads = self.alarm.map(Threads::caller).transpose()?.unwrap_or_default();
        let parts = Parts {
            sandbox: self.sandbox.or_else(|folder| Sandbox::cached_in(folder).map(Arc::new))?,
            config: self.config,
            machine: self.machine,
            audit: self.audit.unwrap_or_else(|log| Arc::new(log.on(threads.clone()))),
            model: self.model,
            connections: Arc::default(),
            selector: self.selector,
            conversation: self.conversation,
            referee: self.referee,
            ledger: self.ledger,
            shadows: self.shadows,
            limits: self.limits,
            preloaded: self.preloaded,
            lane: self.lane,
            threads,
        };
        Ok(Gate { parts: Arc::new(parts) })
    }
}
