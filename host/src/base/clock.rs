//! The one thread that watches the time for the whole process. A hook lives for milliseconds, and
//! each further thread would show.

use std::sync::Mutex;
use std::time::Duration;
use std::{io, thread};

use super::deadline::lock;

/// How often a running guest is made to look at its deadline.
const TICK: Duration = Duration::from_millis(50);

/// The thread runs for as long as there are any.
static WATCHES: Mutex<Vec<Box<dyn FnMut() -> bool + Send>>> = Mutex::new(Vec::new());

/// Calls `watch` at every tick, until it returns false. It must neither block nor panic.
pub(crate) fn watch(watch: impl FnMut() -> bool + Send + 'static) -> io::Result<()> {
    let mut watches = lock(&WATCHES);
    if watches.is_empty() {
        thread::Builder::new().name("toolgate-clock".into()).spawn(run).map_err(|error| {
            io::Error::other(format!("no thread could be started ({error}); check `ulimit -a`"))
        })?;
    }
    watches.push(Box::new(watch));
    Ok(())
}

fn run() {
    loop {
        thread::sleep(TICK);
        let mut watches = lock(&WATCHES);
        watches.retain_mut(|watch| watch());
        if watches.is_empty() {
            return;
        }
    }
}
