//! What a replica remembers of tenants, so that a decision reads nothing from the database. It
//! follows the feed of changes, and stops answering when it cannot.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use governor::{DefaultDirectRateLimiter, RateLimiter};
use tokio::time::{sleep, timeout};

use super::App;
use super::api::Problem;
use super::operator::Quota;
use super::policy::Live;
use super::store::{PATIENCE, Store, Token};
use crate::base::deadline::lock;
use crate::gate::Lane;

const POLL: Duration = Duration::from_millis(200);
/// A revoked token or a new deny is never missed for longer.
const STALE: Duration = Duration::from_secs(1);
/// Bytes, roughly, that the tenants in memory may take.
const CAPACITY: usize = 128 << 20;

/// A tenant, as of one revision.
pub(super) struct Tenant {
    pub(super) id: Arc<str>,
    pub(super) name: String,
    pub(super) quota: Quota,
    pub(super) policy: Live,
    pub(super) usage: Arc<Usage>,
}

/// What a tenant is using on this replica. It outlives changes, so that none resets a limit.
pub(super) struct Usage {
    quota: Quota,
    under_way: AtomicU32,
    rate: DefaultDirectRateLimiter,
    pub(super) lane: Arc<Lane>,
    pub(super) policy: super::policy::Share,
    pub(super) reading: super::reading::Reading,
}

/// One of a tenant's requests under way.
pub(super) struct Ticket(Arc<Usage>);

impl Usage {
    pub(super) fn admit(self: &Arc<Self>) -> Result<Ticket, Problem> {
        let Quota { concurrency, requests_per_second, .. } = self.quota;
        let (before, ticket) =
            (self.under_way.fetch_add(1, Ordering::Relaxed), Ticket(self.clone()));
        if before >= concurrency {
            return Err(Problem::too_many(format!(
                "this tenant's limit is {concurrency} requests at once"
            )));
        }
        let over = |_| {
            Problem::too_many(format!(
                "this tenant's limit is {requests_per_second} requests a second"
            ))
        };
        self.rate.check().map_err(over).map(|()| ticket)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.0.under_way.fetch_sub(1, Ordering::Relaxed);
    }
}

pub(super) struct Tenants {
    known: Mutex<Known>,
    /// Reading the feed and loading take turns, so that no change falls between a load and its entry.
    feed: tokio::sync::RwLock<i64>,
}

struct Known {
    /// When the feed was last read.
    checked: Instant,
    tokens: HashMap<[u8; 32], Arc<Token>>,
    tenants: HashMap<String, Arc<Tenant>>,
    usage: HashMap<String, Arc<Usage>>,
}

impl Tenants {
    pub(super) async fn new(store: &Store) -> Result<Self> {
        let (tokens, tenants, usage) = Default::default();
        let known = Known { checked: Instant::now(), tokens, tenants, usage };
        Ok(Self { known: known.into(), feed: store.revision().await?.into() })
    }

    pub(super) fn is_current(&self) -> bool {
        lock(&self.known).checked.elapsed() < STALE
    }

    /// Drops what has changed. A route that has changed a tenant calls this before it answers.
    pub(super) async fn catch_up(&self, store: &Store) -> Result<()> {
        let (mut revision, start) = (self.feed.write().await, Instant::now());
        let changed: HashMap<_, _> =
            timeout(PATIENCE, store.changed_since(*revision)).await??.into_iter().collect();
        let known = &mut *lock(&self.known);
        if let Some(last) = changed.values().max() {
            *revision = *last;
            known.tokens.retain(|_, token| !changed.contains_key(&token.tenant));
            known.tenants.retain(|id, _| !changed.contains_key(id));
        }
        known.checked = start;
        Ok(())
    }

    /// The token with this secret, and its tenant.
    pub(super) async fn find(
        &self,
        app: &App,
        secret: &str,
    ) -> Result<Option<(Arc<Token>, Arc<Tenant>)>> {
        let digest = Token::digest(secret);
        let remembered = || {
            let known = lock(&self.known);
            let token = known.tokens.get(&digest)?;
            Some((token.clone(), known.tenants.get(&token.tenant)?.clone()))
        };
        if !self.is_current() {
            // Either the database is away, or this replica is only busy.
            timeout(STALE, self.catch_up(&app.store)).await??;
        }
        if let Some(found) = remembered() {
            return Ok(Some(found));
        }

        let before = *self.feed.read().await;
        let Some(token) = timeout(PATIENCE, app.store.token(digest)).await??.map(Arc::new) else {
            return Ok(None);
        };
        let cached = lock(&self.known).tenants.get(&token.tenant).cloned();
        let tenant = match cached {
            Some(tenant) => tenant,
            None => self.load(app, &token.tenant).await?,
        };
        // After a change that the feed has already passed, what was read may be old.
        let revision = self.feed.read().await;
        if *revision == before {
            let known = &mut *lock(&self.known);
            if known.tenants.values().map(|it| it.policy.size()).sum::<usize>() > CAPACITY {
                let largest = known
                    .tenants
                    .values()
                    .max_by_key(|it| it.policy.size())
                    .map(|it| it.id.clone());
                largest.inspect(|id| drop(known.tenants.remove(&**id)));
            }
            known.tokens.insert(digest, token.clone());
            known.tenants.insert(token.tenant.clone(), tenant.clone());
        }
        Ok(Some((token, tenant)))
    }

    async fn load(&self, app: &App, id: &str) -> Result<Arc<Tenant>> {
        let row = timeout(PATIENCE, app.store.tenant(id)).await??;
        let quota = app.operator.limits.with(&row.limits)?;
        let policy = Live::load(app, id, row.version).await?;
        let known = &mut *lock(&self.known);
        let usage =
            known.usage.get(id).filter(|it| it.quota == quota).cloned().unwrap_or_else(|| {
                Arc::new(Usage {
                    quota,
                    under_way: 0.into(),
                    policy: super::policy::Share::new(&quota),
                    reading: Default::default(),
                    rate: RateLimiter::direct(governor::Quota::per_second(
                        quota.requests_per_second,
                    )),
                    lane: Lane::new(app.background.clone(), quota.cpu_percent).into(),
                })
            });
        known.usage.insert(id.to_owned(), usage.clone());
        Ok(Arc::new(Tenant { id: row.id.into(), name: row.name, quota, policy, usage }))
    }
}

pub(super) async fn follow(app: Arc<App>) {
    let mut was_reachable = true;
    loop {
        sleep(POLL).await;
        let read = app.tenants.catch_up(&app.store).await;
        match &read {
            Err(error) if was_reachable => {
                tracing::error!(error = format!("{error:#}"), "the database is away")
            }
            Ok(()) if !was_reachable => tracing::info!("the database is back"),
            _ => {}
        }
        was_reachable = read.is_ok();
    }
}
