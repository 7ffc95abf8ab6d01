//! The agent's pipes, in constant memory.
//!
//! The ACP crate queues without bound. So a line is read only once the last has been dealt with, and
//! its reply written: an agent that floods, or stops reading, fills its own pipe and not our memory.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use agent_client_protocol::Lines;
use futures::{Sink, Stream, sink, stream};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::{RwLock, RwLockReadGuard};

use super::journal::Journal;
use crate::base::deadline::lock;

const LINE_BYTES: usize = 2 << 20;
/// A parsed value takes some tens of bytes, and the crate holds several copies.
const VALUES: usize = 20_000;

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
    let output = BufReader::with_capacity(64 << 10, output);
    let incoming = stream::unfold((output, flow.clone()), |(mut output, flow)| async move {
        // The crate's actors share this task, and get their turn here.
        tokio::task::yield_now().await;
        drop(flow.busy.write().await);
        let line = next_message(&mut output, &flow).await.transpose();
        flow.hung_up.fetch_or(line.is_none(), Ordering::Relaxed);
        Some((line?, (output, flow)))
    });
    Lines::new(outgoing, incoming)
}

/// Passes over a tool's report that is too large. The Grok CLI puts whole files in those, and output
/// as an array of bytes.
async fn next_message(
    output: &mut BufReader<ChildStdout>,
    flow: &Flow,
) -> io::Result<Option<String>> {
    loop {
        let mut line = Vec::new();
        if read_part(output, &mut line).await? == 0 {
            return Ok(None);
        }
        flow.hear();
        if line.len() < LINE_BYTES && (line.len() <= VALUES || values(&line) <= VALUES) {
            return Ok(Some(String::from_utf8_lossy(line.trim_ascii_end()).into_owned()));
        }
        let start = String::from_utf8_lossy(&line[..256]);
        if !start.contains(r#""session/update""#) || !start.contains(r#":"tool_call"#) {
            let limit = format!("{} MiB or {VALUES} values", LINE_BYTES >> 20);
            return Err(io::Error::other(format!("it sent a message of over {limit}")));
        }
        while !line.ends_with(b"\n") && read_part(output, &mut line).await? > 0 {}
    }
}

async fn read_part(output: &mut BufReader<ChildStdout>, line: &mut Vec<u8>) -> io::Result<usize> {
    line.clear();
    output.take(LINE_BYTES as u64).read_until(b'\n', line).await
}

/// Counts the commas and brackets outside strings, without building anything.
fn values(json: &[u8]) -> usize {
    let (mut quoted, mut escaped) = (false, false);
    let marks = json.iter().filter(|&&byte| {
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
