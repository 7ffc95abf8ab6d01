//! The agent's pipes, in constant memory.
//!
//! The ACP crate queues without bound. So a line is read only once the last has been dealt with, and
//! its reply written: an agent that floods, or stops reading, fills its own pipe and not our memory.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use agent_client_protocol::Lines;
use futures::{Sink, Stream, StreamExt, sink, stream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::{RwLock, RwLockReadGuard};
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};

use super::journal::Journal;
use crate::deadline::lock;

const LINE_BYTES: usize = 4 << 20;
/// A parsed value takes some tens of bytes, and the crate holds several copies.
const VALUES: usize = 50_000;

/// Shared by the reader and whoever works on what it has read.
pub(super) struct Flow {
    busy: RwLock<()>,
    /// `None` while a person or the judge is being asked.
    heard: Mutex<Option<Instant>>,
    hung_up: AtomicBool,
}

impl Flow {
    pub(super) fn new() -> Arc<Self> {
        let heard = Some(Instant::now()).into();
        Arc::new(Self { busy: RwLock::new(()), heard, hung_up: false.into() })
    }

    /// Reads nothing while `work` runs, and does not count that time as the agent's silence.
    pub(super) async fn pause<T>(&self, work: impl Future<Output = T>) -> T {
        let _busy = self.hold().await;
        *lock(&self.heard) = None;
        let result = work.await;
        self.hear();
        result
    }

    pub(super) fn hear(&self) {
        *lock(&self.heard) = Some(Instant::now());
    }

    pub(super) fn silence(&self) -> Duration {
        lock(&self.heard).map_or(Duration::ZERO, |heard| heard.elapsed())
    }

    /// Whether the agent has closed a pipe.
    pub(super) fn has_hung_up(&self) -> bool {
        self.hung_up.load(Ordering::Relaxed)
    }

    async fn hold(&self) -> RwLockReadGuard<'_, ()> {
        self.busy.read().await
    }
}

pub(super) fn lines(
    (input, output): (ChildStdin, ChildStdout),
    flow: &Arc<Flow>,
) -> Lines<
    impl Sink<String, Error = io::Error> + use<>,
    impl Stream<Item = io::Result<String>> + use<>,
> {
    let outgoing =
        sink::unfold((input, flow.clone()), |(mut input, flow), line: String| async move {
            let busy = flow.hold().await;
            let written = input.write_all((line + "\n").as_bytes()).await;
            written.inspect_err(|_| flow.hung_up.store(true, Ordering::Relaxed))?;
            drop(busy);
            Ok((input, flow))
        });
    let frames = FramedRead::new(output, LinesCodec::new_with_max_length(LINE_BYTES));
    let incoming = stream::unfold((frames, flow.clone()), |(mut frames, flow)| async move {
        // The crate's actors share this task, and get their turn here.
        tokio::task::yield_now().await;
        drop(flow.busy.write().await);
        let line = frames.next().await;
        flow.hung_up.fetch_or(line.is_none(), Ordering::Relaxed);
        flow.hear();
        Some((checked(line?), (frames, flow)))
    });
    Lines::new(outgoing, incoming)
}

fn checked(line: Result<String, LinesCodecError>) -> io::Result<String> {
    let too_large = || {
        io::Error::other(format!(
            "it sent a message of over {} MiB or {VALUES} values",
            LINE_BYTES >> 20
        ))
    };
    match line {
        Ok(line) if line.len() > VALUES && values(&line) > VALUES => Err(too_large()),
        Ok(line) => Ok(line),
        Err(LinesCodecError::MaxLineLengthExceeded) => Err(too_large()),
        Err(LinesCodecError::Io(error)) => Err(error),
    }
}

/// Counts the commas and brackets outside strings, without building anything.
fn values(json: &str) -> usize {
    let (mut quoted, mut escaped) = (false, false);
    let marks = json.bytes().filter(|&byte| {
        quoted ^= byte == b'"' && !escaped;
        escaped = quoted && byte == b'\\' && !escaped;
        !quoted && b",[{".contains(&byte)
    });
    marks.count()
}

/// Keeps the start of standard error, and reads the rest so that the agent does not block on it.
pub(super) async fn drain(mut errors: ChildStderr, journal: Arc<Journal>) {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(read @ 1..) = errors.read(&mut buffer).await {
        // A full disk shows when the answer is written.
        let _ = journal.complain(&String::from_utf8_lossy(&buffer[..read]));
    }
}
