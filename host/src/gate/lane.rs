//! Where the rules run, for a host on which one tenant's policy must not slow another's.
//!
//! Most calls need far less time than a change of thread, so they run where they are, on a small
//! budget. One that fails there, for any reason, runs again in full on threads that yield to all others.
//!
//! Yielding is not enough. A container or a virtual machine has a quota of processor time, and once
//! that is spent every thread stops, whatever its priority. So a tenant gets only a share of the time.

use std::future::poll_fn;
use std::num::NonZeroU32;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::ready;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::time::{ClockId, clock_gettime};
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{sleep, timeout_at};

use crate::base::deadline::{Deadline, Stopped, isolated_on, lock};
use crate::base::limits::Limits;

/// Bytes of input beyond which a call does not try the small budget.
const SHORT: usize = 8 << 10;
/// The share of a thread that a tenant's components may take by overrunning the small budget.
const OVERRUN_PERCENT: u32 = 2;
/// A tenant may spend its share of this much time in one burst.
const CREDIT: Duration = Duration::from_millis(500);
/// Hearings at once. Each holds a slot of the shared pool for as long as its model takes.
const HEARINGS: usize = 16;

/// A share of one processor's time.
struct Allowance {
    percent: u32,
    /// When all that was spent will have been earned.
    paid: Mutex<Instant>,
}

impl Allowance {
    fn new(percent: u32) -> Self {
        Self { percent, paid: Instant::now().into() }
    }

    fn spend(&self, time: Duration) {
        let paid = &mut *lock(&self.paid);
        *paid = Instant::now().max(*paid) + time * 100 / self.percent;
    }

    /// How long until there is some to spend.
    fn wait(&self) -> Duration {
        lock(&self.paid).saturating_duration_since(Instant::now() + CREDIT)
    }

    fn charge<T>(&self, work: impl FnOnce() -> T) -> T {
        let (start, result) = (processor_time(), work());
        self.spend(processor_time().saturating_sub(start));
        result
    }
}

/// This thread's. On a busy machine a thread may wait far longer than it runs, through no fault of
/// its tenant's.
fn processor_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}

/// One tenant's share of the slow threads.
pub(crate) struct Lane {
    background: Handle,
    turns: Arc<Semaphore>,
    hearings: Semaphore,
    overruns: Allowance,
    time: Arc<Allowance>,
}

impl Lane {
    /// `percent` is of one processor. Each hundred is another call at once.
    pub(crate) fn new(background: Handle, percent: NonZeroU32) -> Self {
        Self {
            background,
            turns: Semaphore::new(percent.get().div_ceil(100) as usize).into(),
            hearings: Semaphore::new(HEARINGS),
            overruns: Allowance::new(OVERRUN_PERCENT),
            time: Allowance::new(percent.get()).into(),
        }
    }

    /// Tries `work` on this thread, within a small budget. `None` if it fails or may not try.
    ///
    /// Fuel alone bounds the built-in ruleset. A tenant's own code gets less fuel and little time, and
    /// loses its tries if it wastes them.
    pub(super) fn sprint<T>(
        &self,
        limits: &Limits,
        has_components: bool,
        work: impl FnOnce(Limits) -> Option<T>,
    ) -> Option<T> {
        let small = Limits {
            input: limits.input.min(SHORT),
            fuel: limits.fuel.min(10_000_000),
            fuel_per_byte: 0,
            memory: limits.memory.min(8 << 20),
            ..*limits
        };
        if !has_components {
            return work(small);
        }
        self.overruns.wait().is_zero().then_some(())?;
        let (start, deadline) = (processor_time(), small.deadline.min(Duration::from_millis(20)));
        work(Limits { fuel: small.fuel.min(2_000_000), deadline, ..small }).or_else(|| {
            self.overruns.spend(processor_time().saturating_sub(start));
            None
        })
    }

    /// Runs blocking work on a slow thread. The deadline covers the wait for a turn.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        deadline: &Deadline,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Stopped> {
        let turn = async {
            let turn = self.turns.clone().acquire_owned().await;
            let wait = self.time.wait();
            if !wait.is_zero() {
                sleep(wait).await;
            }
            turn
        };
        let turn = timeout_at(deadline.instant().into(), turn).await.map_err(|_| Stopped::Late)?;
        // The work holds the turn, also once nobody waits for it.
        let time = self.time.clone();
        let work = move || (time.charge(work), drop(turn)).0;
        deadline.watch(self.background.spawn_blocking(work)).await
    }

    /// Room for one more hearing, if there is any.
    pub(super) fn hearing(&self) -> Result<SemaphorePermit<'_>> {
        ensure!(self.time.wait() < CREDIT, "this tenant is over its `cpuPercent`");
        let full = || format!("this tenant has {HEARINGS} hearings under way already");
        self.hearings.try_acquire().ok().with_context(full)
    }

    /// Runs a tenant's triage on the slow threads.
    pub(super) async fn hear<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Result<T, Stopped> {
        let time = self.time.clone();
        isolated_on(&self.background, async move {
            // A guest yields at each tick. It then rests, but not so long as to miss its deadline by much.
            let (mut work, mut rest) = (pin!(work), pin!(sleep(Duration::ZERO)));
            poll_fn(|context| {
                ready!(rest.as_mut().poll(context));
                let progress = time.charge(|| work.as_mut().poll(context));
                rest.as_mut().reset((Instant::now() + time.wait().min(4 * CREDIT)).into());
                progress
            })
            .await
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_tenant_over_its_share_waits_and_is_not_heard() {
        let lane = Lane::new(Handle::current(), NonZeroU32::MIN);
        let patience = Deadline::after(Duration::from_secs(60));
        // Waiting costs nothing.
        lane.run(&patience, || std::thread::sleep(Duration::from_millis(50))).await.unwrap();
        assert!(lane.hearing().is_ok());

        let spin = || {
            let end = processor_time() + Duration::from_millis(300);
            while processor_time() < end {}
        };
        lane.run(&patience, spin).await.unwrap();
        let refused = lane.run(&Deadline::after(Duration::from_millis(200)), || ()).await;
        assert!(matches!(refused, Err(Stopped::Late)));
        assert!(lane.hearing().unwrap_err().to_string().contains("cpuPercent"));
    }
}
