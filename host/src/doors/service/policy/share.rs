//! What one tenant's policy work may take of a replica.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use governor::{DefaultDirectRateLimiter, RateLimiter};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::doors::service::api::Problem;
use crate::doors::service::operator::Quota;

/// How long a request waits for its turn, or for code.
pub(super) const WAIT: Duration = Duration::from_secs(10);
/// Hearings in shadow at once. Nobody waits for them, so no other limit bounds them.
const SHADOWS: usize = 8;

pub(in crate::doors::service) struct Share {
    parsing: Arc<Semaphore>,
    pub(super) compiling: Arc<Semaphore>,
    pub(super) dry_running: Semaphore,
    shadowing: Arc<Semaphore>,
    /// `None` where the quota is 0.
    pub(super) model_calls: Option<DefaultDirectRateLimiter>,
    /// Each shadow costs a write, also one whose triage calls no model.
    shadows: Option<DefaultDirectRateLimiter>,
}

impl Share {
    pub(in crate::doors::service) fn new(quota: &Quota) -> Self {
        let rate = NonZeroU32::new(quota.model_calls_per_minute).map(governor::Quota::per_minute);
        Self {
            parsing: Semaphore::new(1).into(),
            compiling: Semaphore::new(1).into(),
            dry_running: Semaphore::new(1),
            shadowing: Semaphore::new(SHADOWS).into(),
            model_calls: rate.map(RateLimiter::direct),
            shadows: rate.map(RateLimiter::direct),
        }
    }

    /// The tenant's one turn to have a text of its own read and parsed.
    pub(in crate::doors::service) async fn parse(&self) -> Result<OwnedSemaphorePermit, Problem> {
        let busy = || Problem::too_many("this tenant is sending other configs; try again");
        turn(&self.parsing).await.ok_or_else(busy)
    }

    /// The tenant's one turn to have a component read and compiled.
    pub(in crate::doors::service) async fn compile(&self) -> Result<OwnedSemaphorePermit, Problem> {
        let busy =
            || Problem::too_many("another of this tenant's components is compiling; try again");
        turn(&self.compiling).await.ok_or_else(busy)
    }

    pub(super) fn shadow(&self) -> Option<OwnedSemaphorePermit> {
        let turn = self.shadowing.clone().try_acquire_owned().ok()?;
        self.shadows.as_ref()?.check().ok().map(|()| turn)
    }
}

pub(super) async fn turn(turns: &Arc<Semaphore>) -> Option<OwnedSemaphorePermit> {
    tokio::time::timeout(WAIT, turns.clone().acquire_owned()).await.ok()?.ok()
}
