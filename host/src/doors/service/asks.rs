//! Asks that wait for an approver, who may answer through any replica.
//!
//! The database holds each ask and its answer. One task watches it for all the calls that wait here.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::App;
use super::api::{Caller, Problem};
use super::store::{PATIENCE, Store};
use crate::base::deadline::lock;
use crate::base::decision::{Decision, Operation};
use crate::base::limits::LONGEST_WAIT;
use crate::base::mask::Masker;
use crate::base::request::Request;
use crate::gate::{Authorizer, Consent, GateBuilder, Role};

/// Bytes of one ask. No part is left out, so a larger one is denied.
const SHOWN_BYTES: usize = 1 << 20;
const POLL: Duration = Duration::from_millis(100);
const RENEWAL: Duration = Duration::from_secs(1);
/// For this long after a replica's last sign of life, its asks can be answered.
const LEASE: Duration = Duration::from_secs(5);

/// A call that waits for an approver.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Ask {
    id: String,
    #[schemars(with = "String")]
    created: Timestamp,
    /// When it is denied, if nobody has answered.
    #[schemars(with = "String")]
    expires: Timestamp,
    /// The label of the token that asked.
    asker: String,
    tool: String,
    /// All of it. Credentials are masked, unless that would hide what the call does.
    input: Value,
    cwd: String,
    client: Option<String>,
    agent: Option<String>,
    session: Option<String>,
    /// Why the rules ask.
    reason: String,
    effects: Vec<String>,
    operations: Vec<Operation>,
}

impl Ask {
    fn mask(&mut self) {
        let (mut masker, mut input) = (Masker::default(), self.input.clone());
        let mut operations = self.operations.clone();
        if masker.call(&mut input, operations.iter_mut().map(|it| &mut it.intent)) {
            masker.texts(operations.iter_mut().map(|it| &mut it.ruling.reason));
            masker.text(&mut self.reason);
            (self.input, self.operations) = (input, operations);
        }
    }
}

/// The calls that wait at this replica.
pub(super) struct Lobby {
    pub(super) replica: String,
    seats: Mutex<Seats>,
    arrival: Notify,
}

#[derive(Default)]
struct Seats {
    /// By the ask's id: its tenant, and what wakes its call.
    taken: HashMap<String, (Arc<str>, CancellationToken)>,
    /// The tenants and ids of asks whose calls have gone without closing them.
    deserted: Vec<(Arc<str>, String)>,
}

struct Seat<'a> {
    lobby: &'a Lobby,
    id: String,
    woken: CancellationToken,
    is_closed: bool,
}

impl Lobby {
    pub(super) fn new() -> Self {
        let replica = Uuid::new_v4().simple().to_string();
        Self { replica, seats: Mutex::default(), arrival: Notify::new() }
    }

    pub(super) fn wake(&self, id: &str) {
        if let Some((_, woken)) = lock(&self.seats).taken.get(id) {
            woken.cancel();
        }
    }

    /// `None` if the tenant has `most` seats already.
    fn seat(&self, tenant: &Arc<str>, most: usize) -> Option<Seat<'_>> {
        let taken = &mut lock(&self.seats).taken;
        if taken.values().filter(|(of, _)| of == tenant).count() >= most {
            return None;
        }
        let (id, woken) = (Uuid::now_v7().to_string(), CancellationToken::new());
        taken.insert(id.clone(), (tenant.clone(), woken.clone()));
        self.arrival.notify_one();
        Some(Seat { lobby: self, id, woken, is_closed: false })
    }

    fn is_empty(&self) -> bool {
        let seats = lock(&self.seats);
        seats.taken.is_empty() && seats.deserted.is_empty()
    }

    /// `renewed` is when the lease last was.
    async fn look(&self, store: &Store, renewed: &mut Option<Instant>) -> Result<()> {
        // Before the lease, which would bring them back to life after an outage.
        while let Some((tenant, id)) = { lock(&self.seats).deserted.first().cloned() } {
            store.close_ask(&tenant, &id).await?;
            lock(&self.seats).deserted.swap_remove(0);
        }
        if renewed.is_none_or(|last| last.elapsed() >= RENEWAL) {
            let start = Instant::now();
            store.renew_lease(&self.replica, LEASE.as_millis().try_into()?).await?;
            *renewed = Some(start);
        }
        store.answered_asks(&self.replica).await?.iter().for_each(|id| self.wake(id));
        Ok(())
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        let seats = &mut *lock(&self.lobby.seats);
        if let Some((id, (tenant, _))) = seats.taken.remove_entry(&self.id)
            && !self.is_closed
        {
            seats.deserted.push((tenant, id));
        }
    }
}

/// Watches the database while any call waits, and otherwise costs nothing.
pub(super) async fn watch(app: Arc<App>) {
    let lobby = &app.lobby;
    loop {
        lobby.arrival.notified().await;
        let (start, mut renewed) = (Instant::now(), None);
        while !lobby.is_empty() {
            let looked = timeout(PATIENCE, lobby.look(&app.store, &mut renewed)).await;
            // Nobody can answer them any more.
            if !matches!(looked, Ok(Ok(()))) && renewed.unwrap_or(start).elapsed() > LEASE {
                lock(&lobby.seats).taken.values().for_each(|(_, woken)| woken.cancel());
            }
            sleep(POLL).await;
        }
    }
}

/// The inner authorizer of one call that may wait.
#[derive(Clone)]
struct Approvers {
    app: Arc<App>,
    caller: Caller,
    until: Instant,
    hung_up: CancellationToken,
    is_posted: Arc<AtomicBool>,
}

/// Decides a call whose ask may wait for an approver.
pub(super) async fn decide(
    app: &Arc<App>,
    caller: &Caller,
    gate: GateBuilder,
    request: Request,
    seconds: u64,
) -> Result<Decision, Problem> {
    if seconds > LONGEST_WAIT {
        return Err(Problem::bad_request(format!("`wait_seconds` can be {LONGEST_WAIT} at most")));
    }
    let approvers = Approvers {
        app: app.clone(),
        caller: caller.clone(),
        until: Instant::now() + Duration::from_secs(seconds),
        hung_up: CancellationToken::new(),
        is_posted: Arc::default(),
    };
    let (gate, _listening) =
        (gate.authorizer(approvers.clone()).build()?, approvers.hung_up.clone().drop_guard());
    // A client that hangs up takes this future with it. What approvers may have seen is still recorded.
    let decided = tokio::spawn(async move {
        let mut decision = std::pin::pin!(gate.decide(request));
        match approvers.hung_up.run_until_cancelled(&mut decision).await {
            None if approvers.is_posted.load(Ordering::Relaxed) => Some(decision.await),
            decided => decided,
        }
    });
    Ok(decided.await.ok().flatten().context("a decision crashed")?)
}

#[async_trait]
impl Authorizer for Approvers {
    async fn authorize(&self, request: &Request, ask: &Decision) -> Result<Consent> {
        // The cause is for the operator, not for a tenant.
        let consent = self.put(request, ask).await.unwrap_or_else(|error| {
            tracing::error!(error = format!("{error:#}"), "an ask failed");
            Err("the service or its database failed while it waited".into())
        });
        Ok(consent.unwrap_or_else(|cause| {
            Consent::Refused(format!("needs approval, and {cause}: {}", ask.reason))
        }))
    }

    fn role(&self) -> Role {
        Role::Parent
    }
}

impl Approvers {
    /// An approver's answer, or why there is none.
    async fn put(&self, request: &Request, ask: &Decision) -> Result<Result<Consent, String>> {
        let (App { lobby, store, stopping, .. }, Caller { token, tenant }) =
            (&*self.app, &self.caller);
        // The rest of the tenant's requests are left for its approvers and its other calls.
        let most = usize::try_from(tenant.quota.concurrency / 2)?;
        let Some(mut seat) = lobby.seat(&tenant.id, most) else {
            return Ok(Err(format!("{most} other calls are waiting, which is the limit")));
        };
        let created = Timestamp::now();
        let expires = created.checked_add(self.until.saturating_duration_since(Instant::now()))?;
        let mut shown = Ask {
            id: seat.id.clone(),
            created,
            expires,
            asker: token.label.clone(),
            tool: request.tool.clone(),
            input: request.input.clone(),
            cwd: request.cwd.to_string_lossy().into(),
            client: request.client.clone(),
            agent: request.agent.clone(),
            session: request.session.clone(),
            reason: ask.reason.clone(),
            effects: ask.effects.clone(),
            operations: ask.operations.clone(),
        };
        let masked = self.app.background.spawn_blocking(move || {
            shown.mask();
            serde_json::to_string(&shown)
        });
        let shown = masked.await??;
        if shown.len() > SHOWN_BYTES {
            return Ok(Err(format!("is over the {SHOWN_BYTES} bytes that an approver is shown")));
        }

        self.is_posted.store(true, Ordering::Relaxed);
        let post = store.post_ask(token, &seat.id, expires.as_millisecond(), &lobby.replica, shown);
        timeout(PATIENCE, post).await??;
        let cause = tokio::select! {
            () = seat.woken.cancelled() => "the service lost its database while it waited",
            () = sleep_until(self.until) => "no approver answered in time",
            () = stopping.cancelled() => "the service shut down before an approver answered",
            () = self.hung_up.cancelled() => "the caller hung up",
        };
        let answer = timeout(PATIENCE, store.close_ask(&tenant.id, &seat.id)).await??;
        seat.is_closed = true;
        Ok(answer.ok_or_else(|| cause.into()))
    }
}
