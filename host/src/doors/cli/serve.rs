//! `toolgate serve`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::base::places::Places;
use crate::doors::service;
use crate::doors::service::operator::Operator;
use crate::doors::service::store::Store;
use crate::sandbox::Sandbox;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The address to listen on. Beyond loopback, put TLS in front of it
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7447")]
    listen: String,

    #[command(flatten)]
    database: Database,

    /// The operator's file: limits, models, retention and the base policy
    #[arg(long, value_name = "FILE", env = "TOOLGATE_SETTINGS")]
    settings: Option<PathBuf>,

    /// The least that is logged. `debug` adds a line for each request
    #[arg(long, value_name = "LEVEL", env = "TOOLGATE_LOG_LEVEL", default_value = "info")]
    log_level: Level,
}

#[derive(clap::Args)]
pub(super) struct Database {
    /// A postgres:// URL [default: SQLite, in the state folder]
    #[arg(
        long,
        global = true,
        alias = "database-url",
        value_name = "URL",
        env = "TOOLGATE_DATABASE_URL",
        hide_env_values = true
    )]
    database: Option<String>,
}

impl Database {
    pub(super) async fn open(&self, places: &Places) -> Result<Store> {
        Store::open(self.database.as_deref().filter(|url| !url.is_empty()), places).await
    }
}

pub(super) fn run(args: &Args, places: &Places) -> Result<ExitCode> {
    let operator = args.settings.as_deref().map(Operator::read).transpose()?.unwrap_or_default();
    let lines =
        tracing_subscriber::fmt::layer().json().flatten_event(true).with_writer(std::io::stderr);
    tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("toolgate", args.log_level))
        .init();

    let (runtime, background) = (tokio::runtime::Runtime::new()?, service::background()?);
    let served = runtime.block_on(async {
        let stopping = CancellationToken::new();
        for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
            let (mut signal, stopping) = (signal(kind)?, stopping.clone());
            tokio::spawn(async move { signal.recv().await.inspect(|()| stopping.cancel()) });
        }
        let store = args.database.open(places).await?;
        let listener = TcpListener::bind(&args.listen).await;
        let listener = listener.with_context(|| format!("cannot listen on {}; pass a free address, as in --listen 127.0.0.1:7448", args.listen))?;
        if !listener.local_addr()?.ip().is_loopback() {
            tracing::warn!("this address is not loopback, and tokens travel in the clear without a proxy for TLS");
        }
        let sandbox = Sandbox::shared(places.state.join("code"))?;
        service::serve(listener, store, operator, sandbox, background.handle().clone(), stopping).await
    });
    // A guest may still be running towards its deadline.
    background.shutdown_background();
    runtime.shutdown_background();
    served.map(|()| ExitCode::SUCCESS)
}
