//! Where the rules run, for a host on which one tenant's policy must not slow another's.
//!
//! Most calls need far less time than a change of thread, so they run where they are, on a small
//! budget. One that fails there, for any reason, runs again in full on threads that yield to all others.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout_at;

use crate::base::deadline::{Deadline, Stopped, lock};
use crate::base::limits::Limits;

/// Bytes of input beyond which a call does not try the small budget.
const SHORT: usize = 8 << 10;
/// Overruns of the small budget may take one part in this many of a thread's time, and a burst of
/// them what [`CREDIT`] allows at that rate. Past that, a tenant's calls do not try.
const SHARE: u32 = 50;
const CREDIT: Duration = Duration::from_millis(500);
/// Hearings at once. Each holds a slot of the shared pool for as long as its model takes.
const HEARINGS: usize = 16;

/// One tenant's share of the slow threads.
pub(crate) struct Lane {
    background: Handle,
    turns: Arc<Semaphore>,
    hearings: Semaphore,
    /// When its overruns so far will have been paid off.
    debt: Mutex<Instant>,
}

impl Lane {
    pub(crate) fn new(background: Handle, width: usize) -> Self {
        Self {
            background,
            turns: Semaphore::new(width).into(),
            hearings: Semaphore::new(HEARINGS),
            debt: Instant::now().into(),
        }
    }

    /// The small budget, if this call may try it. It is smaller where the tenant's own code runs.
    pub(super) fn sprint(&self, limits: &Limits, has_components: bool) -> Option<Limits> {
        (*lock(&self.debt) < Instant::now() + CREDIT).then(|| Limits {
            input: limits.input.min(SHORT),
            deadline: limits.deadline.min(Duration::from_millis(20)),
            fuel: limits.fuel.min(if has_components { 2_000_000 } else { 10_000_000 }),
            fuel_per_byte: 0,
            memory: limits.memory.min(8 << 20),
            ..*limits
        })
    }

    pub(super) fn overran(&self, spent: Duration) {
        let debt = &mut *lock(&self.debt);
        *debt = Instant::now().max(*debt) + spent * SHARE;
    }

    /// Runs blocking work on a slow thread. The deadline covers the wait for a turn.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        deadline: &Deadline,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Stopped> {
        let turn = timeout_at(deadline.instant().into(), self.turns.clone().acquire_owned()).await;
        let turn = turn.map_err(|_| Stopped::Late)?;
        // The work holds the turn, also once nobody waits for it.
        deadline.watch(self.background.spawn_blocking(move || (work(), drop(turn)).0)).await
    }

    /// Room for one more hearing, if there is any.
    pub(super) fn hearing(&self) -> anyhow::Result<SemaphorePermit<'_>> {
        let full = |_| anyhow::anyhow!("this tenant has {HEARINGS} hearings under way already");
        self.hearings.try_acquire().map_err(full)
    }

    /// Where a tenant's triage runs.
    pub(super) fn background(&self) -> &Handle {
        &self.background
    }
}
