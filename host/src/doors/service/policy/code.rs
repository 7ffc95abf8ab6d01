//! Tenants' compiled components, in memory only. A key holds the tenant, so that not even the time
//! of an answer tells whether another has uploaded the same bytes.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::http::StatusCode;
use moka::future::Cache;
use moka::policy::EvictionPolicy;
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;

use super::share::{self, WAIT};
use crate::doors::service::App;
use crate::doors::service::api::Problem;
use crate::doors::service::store::Upload;
use crate::doors::service::tenants::Tenant;
use crate::sandbox::{Compiled, Custom, Unfit};

/// Bytes of code on a replica.
const CAPACITY: u64 = 1 << 30;
/// Compilers at once for uploads, and as many again for first uses, which uploads must not hold up.
const COMPILERS: usize = 2;
/// A stored component that did not compile is not tried again for this long.
const RETRY: Duration = Duration::from_secs(60);
/// Components that a tenant may keep.
const COUNT: i64 = 100;
/// Their bytes in all, as a multiple of the largest that it may upload.
const TOTAL: i64 = 16;

/// A tenant, and a digest.
type Key = (Arc<str>, Arc<str>);

pub(super) struct Code {
    /// Each with its size.
    ready: Cache<Key, (Custom, u32)>,
    unfit: Cache<Key, Unfit>,
    uploads: Arc<Semaphore>,
    first_uses: Semaphore,
}

enum Missed {
    Absent,
    Unfit(Unfit),
    Failed(anyhow::Error),
}

impl Code {
    pub(super) fn new() -> Self {
        // The default policy may refuse a new entry, which would then be compiled for every call.
        let ready = Cache::builder().max_capacity(CAPACITY).eviction_policy(EvictionPolicy::lru());
        Self {
            ready: ready.weigher(|_, (_, size): &(Custom, u32)| *size).build(),
            unfit: Cache::builder().max_capacity(1_000).time_to_live(RETRY).build(),
            uploads: Semaphore::new(COMPILERS).into(),
            first_uses: Semaphore::new(COMPILERS),
        }
    }
}

/// Stores a component, if it loads. The caller holds the tenant's turn to compile.
pub(in crate::doors::service) async fn upload(
    app: &App,
    tenant: &Tenant,
    wasm: Vec<u8>,
) -> Result<Upload, Problem> {
    let code = &app.policies.code;
    let busy = || Problem::unavailable("the compilers are busy; try again");
    let turn = share::turn(&code.uploads).await.ok_or_else(busy)?;
    let hash = move || (hex::encode(Sha256::digest(&wasm)), wasm);
    let (sha256, wasm) = app.background.spawn_blocking(hash).await.map_err(anyhow::Error::from)?;
    let compiled = compile(app, tenant, &sha256, &wasm).await?.map_err(|cause| {
        Problem::new(StatusCode::BAD_REQUEST, "bad-component", format!("the component {cause}"))
    })?;
    drop(turn);

    let bytes = TOTAL.saturating_mul(tenant.quota.upload_bytes.try_into().unwrap_or(i64::MAX));
    let world = compiled.0.world().name();
    let stored = app.store.add_component(&tenant.id, &sha256, world, wasm, (COUNT, bytes)).await?;
    let stored = stored.ok_or_else(|| {
        let cause = format!(
            "this tenant may keep {COUNT} components, of {bytes} bytes in all; delete one first"
        );
        Problem::new(StatusCode::CONFLICT, "no-room", cause)
    })?;
    code.ready.insert((tenant.id.clone(), sha256.into()), compiled).await;
    Ok(stored)
}

pub(in crate::doors::service) async fn forget(app: &App, tenant: &Tenant, sha256: &str) {
    app.policies.code.ready.invalidate(&(tenant.id.clone(), sha256.into())).await;
}

/// One of the tenant's uploads, compiled first if need be. The inner error continues "the component".
pub(super) async fn load(
    app: &Arc<App>,
    tenant: &Arc<Tenant>,
    sha256: &Arc<str>,
) -> Result<Result<Custom, String>, Problem> {
    let (code, key) = (&app.policies.code, (tenant.id.clone(), sha256.clone()));
    if let Some((custom, _)) = code.ready.get(&key).await {
        return Ok(Ok(custom));
    }
    if let Some(cause) = code.unfit.get(&key).await {
        return Ok(Err(cause.to_string()));
    }
    // On a task of its own, it goes on when this request has given up.
    let (app, tenant) = (app.clone(), tenant.clone());
    let task = tokio::spawn(async move {
        app.policies.code.ready.try_get_with_by_ref(&key, first_use(&app, &tenant, &key)).await
    });
    let late = |_| Problem::unavailable("this tenant's components are compiling; try again");
    match tokio::time::timeout(WAIT, task).await.map_err(late)?.map_err(anyhow::Error::from)? {
        Ok((custom, _)) => Ok(Ok(custom)),
        Err(missed) => match &*missed {
            Missed::Absent => Ok(Err(absent(sha256))),
            Missed::Unfit(cause) => Ok(Err(cause.to_string())),
            Missed::Failed(error) => Err(anyhow::anyhow!("{error:#}").into()),
        },
    }
}

/// Continues "the component".
pub(in crate::doors::service) fn absent(sha256: &str) -> String {
    format!("{sha256} is not among this tenant's; upload it with `POST /v1/components`")
}

async fn first_use(app: &App, tenant: &Tenant, key: &Key) -> Result<(Custom, u32), Missed> {
    let (code, (_, sha256)) = (&app.policies.code, key);
    let _turns = (tenant.usage.policy.compiling.acquire().await, code.first_uses.acquire().await);
    let wasm = app.store.wasm(&tenant.id, sha256).await.map_err(Missed::Failed)?;
    // So that a record's digest is that of what ran.
    let is_it = {
        let sha256 = sha256.clone();
        move || wasm.filter(|wasm| hex::encode(Sha256::digest(wasm)) == *sha256)
    };
    let wasm =
        app.background.spawn_blocking(is_it).await.map_err(|it| Missed::Failed(it.into()))?;
    let wasm = wasm.ok_or(Missed::Absent)?;
    match compile(app, tenant, sha256, &wasm).await.map_err(Missed::Failed)? {
        Ok(compiled) => Ok(compiled),
        Err(cause) => {
            code.unfit.insert(key.clone(), cause.clone()).await;
            Err(Missed::Unfit(cause))
        }
    }
}

async fn compile(
    app: &App,
    tenant: &Tenant,
    sha256: &str,
    wasm: &[u8],
) -> Result<Result<(Custom, u32), Unfit>> {
    let compiled = match Compiled::of(wasm).await? {
        Ok(compiled) => compiled,
        Err(cause) => return Ok(Err(cause)),
    };
    let size = u32::try_from(compiled.size())?;
    let (sandbox, sha256, memory) = (app.sandbox.clone(), sha256.into(), tenant.quota.memory_bytes);
    let adopted = app.background.spawn_blocking(move || sandbox.adopt(&compiled, sha256, memory));
    Ok(adopted.await?.map(|custom| (custom, size)))
}
