//! The one deadline of a decision, and work that must not outlast it or panic through the gate.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures::FutureExt;
use tokio::runtime::Handle;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::timeout_at;

use crate::base::limits;

/// How soon a waiter notices that an extension was taken back.
const RECHECK: Duration = Duration::from_millis(250);

/// Locks data that stays sound if a holder panics.
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Why work gave no result.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Stopped {
    #[error("it ran out of time")]
    Late,
    #[error("it crashed: {0}")]
    Panicked(#[from] tokio::task::JoinError),
    #[error("it crashed")]
    Caught,
    #[error("no thread could be started; check `ulimit -a`")]
    NoThread,
}

/// A point in time that is shared by the worker and the waiter.
#[derive(Clone)]
pub(crate) struct Deadline(Arc<Mutex<Instant>>);

impl Deadline {
    pub(crate) fn after(time: Duration) -> Self {
        Self(Arc::new(Mutex::new(Instant::now() + time)))
    }

    pub(crate) fn instant(&self) -> Instant {
        *lock(&self.0)
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Stops the clock for a first use's compiling, which has a limit of its own.
    pub(crate) fn excuse<T>(&self, compile: impl FnOnce() -> T) -> T {
        let (start, before) = (Instant::now(), self.instant());
        *lock(&self.0) = before + limits::COMPILING;
        let result = compile();
        *lock(&self.0) = before + start.elapsed();
        result
    }

    /// Runs blocking work. Work that is late is abandoned, since a blocked call cannot be stopped.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Stopped> {
        // tokio panics if it can have no thread.
        let task = catch_unwind(AssertUnwindSafe(|| tokio::task::spawn_blocking(work)));
        self.watch(task.map_err(|_| Stopped::NoThread)?).await
    }

    pub(crate) async fn watch<T>(&self, mut task: JoinHandle<T>) -> Result<T, Stopped> {
        loop {
            let until = self.instant().min(Instant::now() + RECHECK);
            match timeout_at(until.into(), &mut task).await {
                Ok(result) => return Ok(result?),
                Err(_) if self.instant() <= Instant::now() => return Err(Stopped::Late),
                Err(_) => {}
            }
        }
    }
}

/// Runs async work on a task of its own, which turns a panic into an error. Dropping the future
/// cancels the work.
pub(crate) async fn isolated<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> Result<T, Stopped> {
    isolated_on(&Handle::current(), work).await
}

/// Turns a panic into an error, at less cost than a task.
pub(crate) async fn caught<T>(work: impl Future<Output = T>) -> Result<T, Stopped> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(|_| Stopped::Caught)
}

pub(crate) async fn isolated_on<T: Send + 'static>(
    runtime: &Handle,
    work: impl Future<Output = T> + Send + 'static,
) -> Result<T, Stopped> {
    let mut task = JoinSet::new();
    task.spawn_on(work, runtime);
    Ok(task.join_next().await.ok_or(Stopped::Late)??)
}
