//! Where a person can be asked: an agent's dialogs, or a terminal.

use std::io::{self, BufRead};
use std::sync::Arc;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Result, bail};

use crate::base::deadline::lock;

/// How soon a wait notices that it is over.
pub(crate) const POLL: Duration = Duration::from_millis(50);

/// Whether an answer is still of use.
pub(crate) type Wanted<'a> = &'a dyn Fn() -> bool;

/// The methods block. An answer is `None` if the person closed the dialog, or it is no longer wanted.
pub(crate) trait Console: Send + Sync {
    fn select(&self, title: &str, options: &[String], wanted: Wanted) -> Result<Option<usize>>;
    fn input(&self, title: &str, wanted: Wanted) -> Result<Option<String>>;
    fn notify(&self, text: &str) -> Result<()>;
    /// Whether the person has gone for good.
    fn is_closed(&self) -> bool;
}

/// The lines of standard input, for a reader that may have to give up.
pub(crate) struct Lines {
    lines: Mutex<Receiver<String>>,
    to_skip: AtomicUsize,
    closed: Arc<AtomicBool>,
}

impl Lines {
    pub(crate) fn of_stdin() -> Self {
        let ((sender, lines), closed) = (mpsc::channel(), Arc::new(AtomicBool::new(false)));
        let flag = closed.clone();
        std::thread::spawn(move || {
            let lines = io::stdin().lock().lines().map_while(Result::ok);
            let _ = lines.filter(|line| !line.trim().is_empty()).try_for_each(|it| sender.send(it));
            flag.store(true, Ordering::Release);
        });
        Self { lines: lines.into(), to_skip: 0.into(), closed }
    }

    /// The next line that is not blank, or `None` once it is no longer wanted.
    pub(crate) fn next(&self, wanted: Wanted) -> Result<Option<String>> {
        let lines = lock(&self.lines);
        while wanted() {
            match lines.recv_timeout(POLL) {
                Ok(_) if self.to_skip.load(Ordering::Relaxed) > 0 => {
                    self.to_skip.fetch_sub(1, Ordering::Relaxed);
                }
                Ok(line) => return Ok(Some(line)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => bail!("the dialog closed with no answer"),
            }
        }
        Ok(None)
    }

    pub(crate) fn skip_one(&self) {
        self.to_skip.fetch_add(1, Ordering::Relaxed);
    }

    /// Drops what was typed ahead, which cannot be an answer to what comes next.
    pub(crate) fn discard(&self) {
        lock(&self.lines).try_iter().for_each(drop);
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Acquire)
    }
}
