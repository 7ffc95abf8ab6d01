//! `toolgate serve`: one gate for many tenants, over HTTP.
//!
//! A replica keeps nothing that the database does not have. It never consults its own disk or
//! environment for a tenant: a call's folders and facts come with the request.

mod api;
mod asks;
mod decide;
mod metrics;
pub(crate) mod operator;
mod policy;
mod reading;
mod recorder;
mod remote;
mod retention;
mod sender;
pub(crate) mod store;
mod tenants;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio::runtime::{self, Handle, Runtime};
use tokio_util::sync::CancellationToken;

use self::metrics::Metrics;
use self::operator::Operator;
use self::recorder::Recorder;
use self::store::Store;
use self::tenants::Tenants;
use crate::base::deadline::Deadline;
use crate::sandbox::Sandbox;

/// For requests under way to finish, once told to stop.
const GRACE: Duration = Duration::from_secs(20);

/// What every request shares.
struct App {
    operator: Operator,
    store: Store,
    tenants: Tenants,
    policies: policy::Policies,
    recorder: Recorder,
    lobby: asks::Lobby,
    sandbox: Arc<Sandbox>,
    /// Threads that yield to all others, for work whose cost a tenant chooses.
    background: Handle,
    metrics: Metrics,
    /// Cancelled when shutdown begins.
    stopping: CancellationToken,
}

/// The runtime for [`App::background`].
pub(crate) fn background() -> Result<Runtime> {
    let mut builder = runtime::Builder::new_multi_thread();
    // Only on Linux is a priority a thread's own.
    #[cfg(target_os = "linux")]
    builder.on_thread_start(|| {
        let _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), 19);
    });
    Ok(builder.thread_name("toolgate-slow").enable_all().build()?)
}

/// Serves until `stopping` is cancelled, and then finishes the requests under way.
pub(crate) async fn serve(
    listener: TcpListener,
    store: Store,
    operator: Operator,
    sandbox: Sandbox,
    background: Handle,
    stopping: CancellationToken,
) -> Result<()> {
    sandbox.builtin(&Deadline::after(GRACE)).context("the built-in ruleset does not load")?;
    let metrics = Metrics::new();
    let app = Arc::new(App {
        policies: policy::Policies::new(&operator, &sandbox)?,
        tenants: Tenants::new(&store).await?,
        recorder: Recorder::start(store.clone(), metrics.commits.clone()),
        lobby: asks::Lobby::new(),
        sandbox: Arc::new(sandbox),
        operator,
        store,
        background,
        metrics,
        stopping: stopping.clone(),
    });
    tokio::spawn(tenants::follow(app.clone()));
    tokio::spawn(asks::watch(app.clone()));
    tokio::spawn(retention::enforce(app.clone()));

    let address = listener.local_addr()?;
    tracing::info!(%address, console = format!("http://{address}/"), "listening");
    let server = axum::serve(api::tuned(listener), api::router(app.clone()));
    let server = server.with_graceful_shutdown(stopping.clone().cancelled_owned());
    let overdue = async {
        stopping.cancelled().await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        served = async { (server.await, app.policies.finish().await).0 } => served?,
        () = overdue => tracing::warn!("stopped with requests under way"),
    }
    let _ = tokio::time::timeout(Duration::from_secs(2), app.store.close()).await;
    tracing::info!("stopped");
    Ok(())
}
