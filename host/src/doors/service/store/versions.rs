//! The versions of a tenant's policy, and which of them is live.

use anyhow::Result;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use sqlx::{Any, Transaction};

use super::{Store, now};

/// The newest versions that are kept, besides the live one and those that rollbacks would reach.
const KEPT: i64 = 200;
/// Rollbacks in a row.
const DEPTH: i64 = 50;

/// One version of a policy.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Version {
    pub(crate) version: i64,
    #[schemars(with = "String")]
    pub(crate) created: Timestamp,
    /// The label of the token that uploaded it.
    pub(crate) author: String,
    pub(crate) note: String,
    /// The SHA-256 of each component that it names.
    pub(crate) components: Vec<String>,
    /// Its text. A list leaves it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) config: Option<String>,
}

/// A version that has no number yet.
pub(crate) struct NewVersion<'a> {
    pub(crate) author: &'a str,
    pub(crate) note: &'a str,
    pub(crate) components: Vec<&'a str>,
    pub(crate) config: &'a str,
}

/// Why a change was not made.
pub(crate) enum Conflict {
    /// The tenant has no component with this digest.
    NoComponent(String),
    /// Another change came first.
    Overtaken,
}

type Columns = (i64, i64, String, String, String, Option<String>);
type Change = Transaction<'static, Any>;

impl Version {
    fn of((version, created, author, note, components, config): Columns) -> Result<Self> {
        let created = Timestamp::from_millisecond(created)?;
        let components = components.split_whitespace().map(String::from).collect();
        Ok(Self { version, created, author, note, components, config })
    }
}

impl Store {
    /// Newest first.
    pub(crate) async fn versions(&self, tenant: &str) -> Result<Vec<Version>> {
        let query = sqlx::query_as(
            "SELECT version, created, author, note, components FROM versions WHERE tenant = $1 \
             ORDER BY version DESC",
        );
        let rows = query.bind(tenant).fetch_all(&self.pool).await?.into_iter();
        rows.map(|(a, b, c, d, e)| Version::of((a, b, c, d, e, None))).collect()
    }

    pub(crate) async fn version(&self, tenant: &str, version: i64) -> Result<Option<Version>> {
        let query = sqlx::query_as(
            "SELECT version, created, author, note, components, config FROM versions \
             WHERE tenant = $1 AND version = $2",
        );
        let row = query.bind(tenant).bind(version).fetch_optional(&self.pool).await?;
        row.map(Version::of).transpose()
    }

    /// Gives its number, and that of the version which is live afterwards.
    pub(crate) async fn add_version(
        &self,
        tenant: &str,
        new: NewVersion<'_>,
        activate: bool,
    ) -> Result<Result<(i64, i64), Conflict>> {
        let mut change =
            if activate { self.change(tenant).await? } else { self.hold(tenant).await? };
        let last = "SELECT COALESCE(MAX(version), 0) + 1 FROM versions WHERE tenant = $1";
        let version: i64 = sqlx::query_scalar(last).bind(tenant).fetch_one(&mut *change).await?;
        let insert = sqlx::query("INSERT INTO versions VALUES ($1, $2, $3, $4, $5, $6, $7)");
        let insert = insert.bind(tenant).bind(version).bind(now()).bind(new.author).bind(new.note);
        insert.bind(new.components.join(" ")).bind(new.config).execute(&mut *change).await?;
        if let Some(conflict) = obstacle(&mut change, tenant, version).await? {
            return Ok(Err(conflict));
        }
        if activate {
            push(&mut change, tenant, version).await?;
        }
        let active = live(&mut change, tenant).await?;
        let prune = sqlx::query(
            "DELETE FROM versions WHERE tenant = $1 AND version <= $2 AND version <> $3 \
             AND version NOT IN (SELECT version FROM earlier_versions WHERE tenant = $1)",
        );
        prune.bind(tenant).bind(version - KEPT).bind(active).execute(&mut *change).await?;
        change.commit().await?;
        Ok(Ok((version, active)))
    }

    pub(crate) async fn activate(
        &self,
        tenant: &str,
        version: i64,
    ) -> Result<Result<(), Conflict>> {
        let mut change = self.change(tenant).await?;
        if let Some(conflict) = obstacle(&mut change, tenant, version).await? {
            return Ok(Err(conflict));
        }
        push(&mut change, tenant, version).await?;
        Ok(Ok(change.commit().await?))
    }

    /// The place on the stack, and the version, that a rollback would return to.
    pub(crate) async fn earlier_version(&self, tenant: &str) -> Result<Option<(i64, i64)>> {
        Ok(sqlx::query_as(TOP).bind(tenant).fetch_optional(&self.pool).await?)
    }

    /// `earlier` is what [`Self::earlier_version`] gave.
    pub(crate) async fn roll_back(
        &self,
        tenant: &str,
        earlier @ (place, version): (i64, i64),
    ) -> Result<Result<(), Conflict>> {
        let mut change = self.change(tenant).await?;
        if sqlx::query_as(TOP).bind(tenant).fetch_optional(&mut *change).await? != Some(earlier) {
            return Ok(Err(Conflict::Overtaken));
        }
        if let Some(conflict) = obstacle(&mut change, tenant, version).await? {
            return Ok(Err(conflict));
        }
        let pop = sqlx::query("DELETE FROM earlier_versions WHERE tenant = $1 AND place = $2");
        pop.bind(tenant).bind(place).execute(&mut *change).await?;
        set_live(&mut change, tenant, version).await?;
        Ok(Ok(change.commit().await?))
    }

    /// Begins a change that takes turns with the tenant's others, and that no replica need hear of.
    pub(super) async fn hold(&self, tenant: &str) -> Result<Change> {
        let mut change = self.pool.begin().await?;
        let lock = sqlx::query("UPDATE tenants SET version = version WHERE id = $1");
        lock.bind(tenant).execute(&mut *change).await?;
        Ok(change)
    }
}

const TOP: &str =
    "SELECT place, version FROM earlier_versions WHERE tenant = $1 ORDER BY place DESC LIMIT 1";

/// What keeps a version from going live.
async fn obstacle(change: &mut Change, tenant: &str, version: i64) -> Result<Option<Conflict>> {
    let query =
        sqlx::query_scalar("SELECT components FROM versions WHERE tenant = $1 AND version = $2");
    let named: Option<String> =
        query.bind(tenant).bind(version).fetch_optional(&mut **change).await?;
    let Some(named) = named else { return Ok((version != 0).then_some(Conflict::Overtaken)) };
    let query = sqlx::query_scalar("SELECT sha256 FROM components WHERE tenant = $1");
    let stored: Vec<String> = query.bind(tenant).fetch_all(&mut **change).await?;
    let missing = named.split_whitespace().map(String::from).find(|it| !stored.contains(it));
    Ok(missing.map(Conflict::NoComponent))
}

async fn live(change: &mut Change, tenant: &str) -> Result<i64> {
    let query = sqlx::query_scalar("SELECT version FROM tenants WHERE id = $1");
    Ok(query.bind(tenant).fetch_one(&mut **change).await?)
}

async fn set_live(change: &mut Change, tenant: &str, version: i64) -> Result<()> {
    let update = sqlx::query("UPDATE tenants SET version = $2 WHERE id = $1");
    Ok(update.bind(tenant).bind(version).execute(&mut **change).await.map(drop)?)
}

/// Makes a version live, and remembers the one that was.
async fn push(change: &mut Change, tenant: &str, version: i64) -> Result<()> {
    let before = live(change, tenant).await?;
    if before == version {
        return Ok(());
    }
    let top: Option<(i64, i64)> =
        sqlx::query_as(TOP).bind(tenant).fetch_optional(&mut **change).await?;
    let place = top.map_or(1, |(place, _)| place + 1);
    let insert = sqlx::query("INSERT INTO earlier_versions VALUES ($1, $2, $3)");
    insert.bind(tenant).bind(place).bind(before).execute(&mut **change).await?;
    let prune = sqlx::query("DELETE FROM earlier_versions WHERE tenant = $1 AND place <= $2");
    prune.bind(tenant).bind(place - DEPTH).execute(&mut **change).await?;
    set_live(change, tenant, version).await
}
