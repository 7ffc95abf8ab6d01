//! An inner authorizer: the person at the agent.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use async_trait::async_trait;

use super::watchdog::Watchdog;
use crate::base::decision::Decision;
use crate::base::places::Places;
use crate::base::request::Request;
use crate::gate::{Authorizer, Consent};
use crate::parts::asking::{Console, Dialog, grant_life};
use crate::stores::config::Config;
use crate::stores::grants::{Ask, Session};

/// The person at the agent whose hook this is.
#[derive(Clone)]
pub(super) struct Person {
    pub(super) ask: Ask,
    pub(super) console: Arc<dyn Console>,
    pub(super) places: Places,
    pub(super) session: Option<Session>,
    pub(super) config: Arc<Config>,
    pub(super) watchdog: Watchdog,
}

#[async_trait]
impl Authorizer for Person {
    async fn authorize(&self, _: &Request, _: &Decision) -> Result<Consent> {
        let Self { ask, console, places, session, config, watchdog } = self.clone();
        let hold = move || {
            let dialog = Dialog {
                console: console.as_ref(),
                places: &places,
                session: session.as_ref(),
                grant_life: grant_life(&config),
                forwarded: false,
            };
            let (start, limit) =
                (Instant::now(), config.prompt_timeout_ms().map(Duration::from_millis));
            let wanted = || limit.is_none_or(|limit| start.elapsed() < limit);
            // A fault and no refusal, since a cohort must not count it as the person's answer.
            watchdog.excuse(|| dialog.hold(&ask, &wanted))?.ok_or_else(|| {
                anyhow::anyhow!(
                    "nobody answered the prompt within `promptTimeoutMs`: {}",
                    ask.reason
                )
            })
        };
        tokio::task::spawn_blocking(hold).await?
    }
}
