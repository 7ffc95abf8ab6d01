//! Forgetting what is old. Each replica does so, and it does no harm that two do at once.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use tokio::time::{Instant, sleep};

use super::App;

const INTERVAL: Duration = Duration::from_secs(600);
/// For this long, a late approver is told that the ask is settled, and not that it is unknown.
const ASKS: SignedDuration = SignedDuration::from_hours(1);

pub(super) async fn enforce(app: Arc<App>) {
    loop {
        if let Err(error) = sweep(&app).await {
            tracing::warn!(error = format!("{error:#}"), "cannot delete old records");
        }
        sleep(INTERVAL).await;
    }
}

async fn sweep(app: &App) -> Result<()> {
    let (store, now) = (&app.store, Timestamp::now());
    let kept = SignedDuration::from_hours(24 * i64::from(app.operator.retention_days.0.get()));
    let cutoff = now.checked_sub(kept).unwrap_or(Timestamp::UNIX_EPOCH);
    store.forget_asks((now - ASKS).as_millisecond()).await?;
    store.forget_shadows(cutoff).await?;
    store.forget_tokens(cutoff.as_millisecond()).await?;

    // A decision that was under way may have been recorded after its tenant was removed.
    let tenants = store.tenant_ids().await?.into_iter();
    let mut due =
        Vec::from_iter(tenants.map(|(id, is_removed)| (id, if is_removed { now } else { cutoff })));
    // In rounds, so that one long log keeps no other waiting.
    while !due.is_empty() {
        for (tenant, before) in std::mem::take(&mut due) {
            let start = Instant::now();
            if store.prune_log(&tenant, before).await? {
                due.push((tenant, before));
                // The database is left to decisions for half of the time.
                sleep(start.elapsed()).await;
            }
        }
    }
    Ok(())
}
