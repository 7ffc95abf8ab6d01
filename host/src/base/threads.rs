//! Where a decision's blocking work runs.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::Instant;
use std::{fmt, io, thread};

use rustix::process::{Resource, getrlimit};

use super::clock;
use super::deadline::{Deadline, Stopped, lock};

/// Work that minds its deadline has ended by this many ticks of the clock after it. Unlike the time,
/// ticks stand still while the process is suspended.
const GRACE: u32 = 40;
/// What tokio gives its threads. An overflow of the native stack aborts the process.
const STACK: u64 = 2 << 20;

pub(crate) type Alarm = Arc<dyn Fn() + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) enum Threads {
    /// The runtime's, where work that is late can be abandoned.
    #[default]
    Pool,
    /// The caller's own, which saves two changes of thread. These are the deadlines of its work,
    /// and the ticks since each passed.
    Caller(Arc<Mutex<Vec<(Deadline, u32)>>>),
}

impl Threads {
    /// Nothing can take a thread out of a system call that hangs, so `alarm` is called instead.
    pub(crate) fn caller(alarm: Alarm) -> io::Result<Self> {
        if getrlimit(Resource::Stack).current.is_some_and(|bytes| bytes < STACK) {
            return Ok(Self::Pool);
        }
        let running = Arc::new(Mutex::new(Vec::<(Deadline, u32)>::new()));
        let weak = Arc::downgrade(&running);
        clock::watch(move || {
            let Some(running) = weak.upgrade() else { return false };
            // Where no thread can be had, the next tick tries again.
            lock(&running).retain_mut(|(deadline, ticks)| {
                *ticks += u32::from(deadline.instant() < Instant::now());
                let alarm = alarm.clone();
                *ticks < GRACE || thread::Builder::new().spawn(move || alarm()).is_err()
            });
            true
        })?;
        Ok(Self::Caller(running))
    }

    /// Runs work that stops by itself at the deadline, unless a system call hangs.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        deadline: &Deadline,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Stopped> {
        let Self::Caller(running) = self else { return deadline.blocking(work).await };
        lock(running).push((deadline.clone(), 0));
        let result = catch_unwind(AssertUnwindSafe(work));
        lock(running).retain(|(other, _)| !other.is(deadline));
        result.map_err(|_| Stopped::Caught)
    }
}

impl fmt::Debug for Threads {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(if matches!(self, Self::Pool) { "Pool" } else { "Caller" })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use super::*;

    #[tokio::test]
    async fn work_that_hangs_on_the_callers_thread_raises_the_alarm() {
        let (ring, bell) = mpsc::channel();
        let threads = Threads::caller(Arc::new(move || ring.send(()).unwrap())).unwrap();
        let (here, due) = (thread::current().id(), Deadline::after(Duration::ZERO));
        let hang = move || (thread::current().id(), bell.recv_timeout(Duration::from_secs(60)));
        assert_eq!(threads.run(&due, hang).await.unwrap(), (here, Ok(())));
        assert!(matches!(threads.run(&due, || panic!()).await, Err::<(), _>(Stopped::Caught)));
    }
}
