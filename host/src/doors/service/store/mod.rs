//! All that the service keeps, in SQLite or PostgreSQL, through one set of statements.
//!
//! Every query about a tenant's data names the tenant. JSON is stored as text, whose key order no
//! database changes.

mod asks;
mod cohorts;
mod components;
mod decisions;
mod ledger;
mod log;
mod tenants;
mod tokens;
mod versions;

use std::time::Duration;

use anyhow::{Context, Result, bail};
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::{Any, AnyPool, AssertSqlSafe, SqlSafeStr, Transaction};

pub(crate) use self::asks::Answered;
pub(crate) use self::cohorts::Lease;
pub(crate) use self::components::{Removal, Upload};
pub(crate) use self::decisions::Row;
pub(crate) use self::log::{Logged, Order, id_at};
pub(crate) use self::tokens::{Label, Listed, Revoked, Role, Token, TooManyTokens};
pub(crate) use self::versions::{Conflict, NewVersion, Version};
use crate::base::places::{Places, create_private_dir};

/// Released ones never change. `{bytes}` and `{id}` stand for the two types that the databases spell
/// differently.
const MIGRATIONS: &[(i64, &str)] = &[
    (1, include_str!("migrations/1-tenants.sql")),
    (2, include_str!("migrations/2-policies.sql")),
    (3, include_str!("migrations/3-decisions.sql")),
    (4, include_str!("migrations/4-asks.sql")),
    (5, include_str!("migrations/5-judge.sql")),
];
/// How long a request waits for a database that does not answer.
pub(super) const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(crate) struct Store {
    pool: AnyPool,
    /// One connection for the audit log, so that its pages and statements stay cached.
    log: AnyPool,
}

impl Store {
    /// Connects, and brings the schema up to date. With no URL it is a file in the state folder.
    pub(crate) async fn open(url: Option<&str>, places: &Places) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let url = match url {
            Some(url) => url.to_owned(),
            None => {
                create_private_dir(&places.state)
                    .with_context(|| format!("cannot make {}", places.state.display()))?;
                let file = reqwest::Url::from_file_path(places.state.join("service.db")).ok();
                format!(
                    "sqlite://{}?mode=rwc",
                    file.context("the state folder is not absolute")?.path()
                )
            }
        };
        // The URL may hold a password, so no message repeats it.
        let sqlite = match url.split(':').next() {
            Some("sqlite") => true,
            Some("postgres" | "postgresql") => false,
            _ => bail!("the database URL must start with postgres:// or sqlite://"),
        };
        let setup = if sqlite {
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON"
        } else {
            "SET statement_timeout = '10s'; SET idle_in_transaction_session_timeout = '10s'"
        };
        let options = AnyPoolOptions::new().max_connections(16).acquire_timeout(PATIENCE);
        let options = options.after_connect(move |connection, _| {
            Box::pin(async move { sqlx::raw_sql(setup).execute(connection).await.map(drop) })
        });
        let pool = options
            .connect(&url)
            .await
            .context("cannot reach the database; check its URL, and that it runs")?;

        let (bytes, id) = if sqlite { ("BLOB", "TEXT") } else { ("BYTEA", "TEXT COLLATE \"C\"") };
        let migrations = MIGRATIONS.iter().map(|&(version, sql)| {
            let sql =
                AssertSqlSafe(sql.replace("{bytes}", bytes).replace("{id}", id)).into_sql_str();
            Migration::new(version, "".into(), MigrationType::Simple, sql, false)
        });
        let migrator = Migrator::with_migrations(migrations.collect());
        // SQLite has no lock for this, so a process that started beside us may have been first.
        if migrator.run(&pool).await.is_err() {
            tokio::time::sleep(Duration::from_millis(500)).await;
            migrator
                .run(&pool)
                .await
                .context("cannot migrate the database; if a newer toolgate made it, upgrade")?;
        }
        let log = pool.options().clone().max_connections(1);
        Ok(Self { log: log.connect_lazy_with((*pool.connect_options()).clone()), pool })
    }

    pub(crate) async fn close(&self) {
        self.log.close().await;
        self.pool.close().await;
    }

    /// Begins a change of what replicas cache of a tenant: its policy, limits or tokens. Such changes
    /// take turns, and once this one commits each replica drops what it has.
    async fn change(&self, tenant: &str) -> Result<Transaction<'static, Any>> {
        let mut change = self.pool.begin().await?;
        sqlx::query("UPDATE clock SET revision = revision + 1").execute(&mut *change).await?;
        let stamp =
            sqlx::query("UPDATE tenants SET revision = (SELECT revision FROM clock) WHERE id = $1");
        stamp.bind(tenant).execute(&mut *change).await?;
        Ok(change)
    }
}

/// Gives up on a database that does not answer.
pub(super) async fn patiently<T>(query: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(PATIENCE, query).await.context("the database does not answer")?
}

fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
