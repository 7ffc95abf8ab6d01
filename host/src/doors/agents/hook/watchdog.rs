//! Ends a hook that is about to be late. Most agents run the call when their own timeout fires.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::base::clock;
use crate::base::deadline::lock;

/// The exit status with which every agent blocks, given a reason on standard error.
pub(crate) const BLOCK: u8 = 2;
/// For the payload to arrive.
const READING: Duration = Duration::from_secs(10);
/// Kept back from the agent's timeout, which starts before this process does.
const MARGIN: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct Watchdog {
    /// `None` while a person is being asked.
    due: Arc<Mutex<Option<Instant>>>,
    last: Instant,
}

impl Watchdog {
    /// Fires before `timeout` is over, and sooner until [`Self::has_payload`].
    pub(crate) fn start(timeout: Duration) -> io::Result<Self> {
        let now = Instant::now();
        let last = now + timeout - MARGIN.min(timeout / 4);
        let due = Arc::new(Mutex::new(Some(last.min(now + READING))));
        let watched = due.clone();
        clock::watch(move || {
            lock(&watched).is_none_or(|due| Instant::now() < due) || Self::fire()
        })?;
        Ok(Self { due, last })
    }

    pub(super) fn fire() -> ! {
        let _ = writeln!(
            io::stderr(),
            "toolgate: blocked, since the hook ran out of time; run `toolgate doctor`"
        );
        std::process::exit(BLOCK.into())
    }

    pub(super) fn has_payload(&self) {
        *lock(&self.due) = Some(self.last);
    }

    /// How long a wait may take, and leave time to record and print its result.
    pub(super) fn spare(&self) -> Duration {
        let left = self.last.saturating_duration_since(Instant::now());
        left - MARGIN.min(left / 4)
    }

    /// Stops the clock, for an agent that sets no timeout while it shows a dialog.
    pub(super) fn excuse<T>(&self, wait: impl FnOnce() -> T) -> T {
        let (start, due) = (Instant::now(), lock(&self.due).take());
        let result = wait();
        *lock(&self.due) = due.map(|due| due + start.elapsed());
        result
    }
}
