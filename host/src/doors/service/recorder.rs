//! Group commit: the records that arrive during one write share the next.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use prometheus_client::metrics::counter::Counter;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use super::store::{PATIENCE, Row, Store, patiently};
use crate::stores::audit::{AuditSink, Sealed};

const GROUP: usize = 512;
const LINGER: Duration = Duration::from_millis(2);
/// Past this, the database is not keeping up, and a request is refused at once.
const QUEUE: usize = 8 * GROUP;

#[derive(Clone)]
pub(super) struct Recorder(mpsc::Sender<(Row, oneshot::Sender<bool>)>, Arc<AtomicBool>);

impl Recorder {
    pub(super) fn start(store: Store, commits: Counter) -> Self {
        let (sender, mut queue) = mpsc::channel::<(Row, oneshot::Sender<bool>)>(QUEUE);
        let failing = Arc::new(AtomicBool::new(false));
        let recorder = Self(sender, failing.clone());
        tokio::spawn(async move {
            let (mut group, mut was_shared) = (Vec::new(), false);
            while queue.recv_many(&mut group, GROUP).await > 0 {
                // A commit costs as much as dozens of decisions. A lone caller never waits for company.
                if was_shared {
                    sleep(LINGER).await;
                    group.extend(std::iter::from_fn(|| queue.try_recv().ok()).take(GROUP));
                }
                was_shared = group.len() > 2;
                // Whoever has stopped waiting was given no answer.
                let wanted = group.drain(..).filter(|(_, waiting)| !waiting.is_closed());
                let (rows, waiting): (Vec<_>, Vec<_>) = wanted.unzip();
                let stored = timeout(PATIENCE, store.record(rows))
                    .await
                    .unwrap_or_else(|late| Err(late.into()));
                match &stored {
                    Ok(()) => _ = commits.inc(),
                    Err(error) => {
                        tracing::error!(error = format!("{error:#}"), "cannot write the audit log")
                    }
                }
                if stored.is_err() && !failing.swap(true, Ordering::Relaxed) {
                    tokio::spawn(recover(store.clone(), failing.clone()));
                }
                waiting.into_iter().for_each(|it| _ = it.send(stored.is_ok()));
            }
        });
        recorder
    }

    /// Whether a write has failed, and the database has taken none since.
    pub(super) fn is_failing(&self) -> bool {
        self.1.load(Ordering::Relaxed)
    }

    /// The sink for one tenant's decisions under one version of its policy.
    pub(super) fn sink(&self, tenant: Arc<str>, version: i64) -> impl AuditSink + use<> {
        Sink { recorder: self.clone(), tenant, version }
    }
}

/// A replica that is not ready gets no calls, so none of theirs would show that writes work again.
async fn recover(store: Store, failing: Arc<AtomicBool>) {
    while patiently(store.try_write()).await.is_err() {
        sleep(Duration::from_millis(200)).await;
    }
    failing.store(false, Ordering::Relaxed);
}

struct Sink {
    recorder: Recorder,
    tenant: Arc<str>,
    version: i64,
}

#[async_trait]
impl AuditSink for Sink {
    async fn append(&self, sealed: Sealed) -> Result<()> {
        let (record, json) = sealed.into_parts();
        let (tenant, version) = (self.tenant.clone(), self.version);
        let row = Row {
            tenant,
            id: record.id,
            decision: record.decision,
            origin: record.origin,
            version,
            record: json,
        };
        let (done, stored) = oneshot::channel();
        self.recorder.0.try_send((row, done)).ok().context("the audit log is not keeping up")?;
        ensure!(
            matches!(timeout(PATIENCE, stored).await, Ok(Ok(true))),
            "the audit log cannot be written"
        );
        Ok(())
    }
}
