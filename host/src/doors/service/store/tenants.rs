//! Tenants, and the feed of changes to them.
//!
//! A removed tenant keeps its row, by which replicas hear of it, under the name `#` and its id.

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use sqlx::{AssertSqlSafe, Row};
use uuid::Uuid;

use super::tokens::{self, Role, Token};
use super::{Store, now};

/// The tables of what a tenant owns, less its log, which is too long for one transaction.
const OWNED: &[&str] = &[
    "asks",
    "tokens",
    "versions",
    "earlier_versions",
    "components",
    "cohort_events",
    "cohorts",
    "cohort_runs",
    "denials",
    "shadows",
];

/// A tenant as the operator sees it.
#[derive(Serialize)]
pub(crate) struct Overview {
    pub(crate) name: String,
    pub(crate) created: Timestamp,
    pub(crate) version: i64,
    pub(crate) tokens: i64,
    pub(crate) limits: Value,
}

pub(crate) struct TenantRow {
    pub(crate) id: String,
    pub(crate) name: String,
    /// A JSON object.
    pub(crate) limits: String,
    pub(crate) version: i64,
}

impl Store {
    /// Makes a tenant, and gives its first token with that token's secret.
    pub(crate) async fn create_tenant(&self, name: &str) -> Result<(Token, String)> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        ensure!(
            (1..=64).contains(&name.len()) && name.chars().all(is_plain),
            "a tenant's name has 1 to 64 letters, digits, `-`, `_` and `.`"
        );
        let id = Uuid::new_v4().simple().to_string();
        let mut change = self.change(&id).await?;
        let insert = sqlx::query(
            "INSERT INTO tenants VALUES ($1, $2, $3, '{}', 0, 0) ON CONFLICT DO NOTHING",
        );
        let inserted = insert.bind(&id).bind(name).bind(now()).execute(&mut *change).await?;
        ensure!(
            inserted.rows_affected() == 1,
            "the tenant {name} exists; `toolgate tenant token {name}` gives it a new token"
        );
        let token = tokens::issue(&mut change, &id, Role::Admin, "first").await?;
        change.commit().await?;
        Ok(token)
    }

    pub(crate) async fn tenant(&self, id: &str) -> Result<TenantRow> {
        let query = sqlx::query("SELECT name, limits, version FROM tenants WHERE id = $1");
        let row = query.bind(id).fetch_one(&self.pool).await?;
        Ok(TenantRow {
            id: id.into(),
            name: row.try_get(0)?,
            limits: row.try_get(1)?,
            version: row.try_get(2)?,
        })
    }

    /// Its id.
    pub(crate) async fn tenant_named(&self, name: &str) -> Result<String> {
        let query =
            sqlx::query_scalar("SELECT id FROM tenants WHERE name = $1 AND name <> '#' || id");
        let id = query.bind(name).fetch_optional(&self.pool).await?;
        id.with_context(|| {
            format!("there is no tenant {name}; `toolgate tenant list` has their names")
        })
    }

    pub(crate) async fn tenants(&self) -> Result<Vec<Overview>> {
        let query = sqlx::query_as::<_, (String, i64, i64, i64, String)>(
            "SELECT name, created, version, \
             (SELECT COUNT(*) FROM tokens WHERE tenant = tenants.id AND revoked IS NULL), limits \
             FROM tenants WHERE name <> '#' || id ORDER BY name",
        );
        let overview = |(name, created, version, tokens, limits): (_, _, _, _, String)| {
            let created = Timestamp::from_millisecond(created)?;
            Ok(Overview { name, created, version, tokens, limits: limits.parse()? })
        };
        query.fetch_all(&self.pool).await?.into_iter().map(overview).collect()
    }

    /// Each id, with whether that tenant has been removed.
    pub(crate) async fn tenant_ids(&self) -> Result<Vec<(String, bool)>> {
        let query = sqlx::query_as::<_, (String, String)>("SELECT id, name FROM tenants");
        let rows = query.fetch_all(&self.pool).await?.into_iter();
        Ok(rows.map(|(id, name)| (id, name.starts_with('#'))).collect())
    }

    pub(crate) async fn set_limits(&self, id: &str, limits: &str) -> Result<()> {
        let mut change = self.change(id).await?;
        let update = sqlx::query("UPDATE tenants SET limits = $1 WHERE id = $2");
        update.bind(limits).bind(id).execute(&mut *change).await?;
        Ok(change.commit().await?)
    }

    /// Frees its name, and deletes all but its log.
    pub(crate) async fn remove_tenant(&self, id: &str) -> Result<()> {
        let mut change = self.change(id).await?;
        let rename = sqlx::query(
            "UPDATE tenants SET name = '#' || id, limits = '{}', version = 0 WHERE id = $1",
        );
        rename.bind(id).execute(&mut *change).await?;
        for table in OWNED {
            let delete =
                sqlx::query(AssertSqlSafe(format!("DELETE FROM {table} WHERE tenant = $1")));
            delete.bind(id).execute(&mut *change).await?;
        }
        Ok(change.commit().await?)
    }

    /// A write that changes nothing.
    pub(crate) async fn try_write(&self) -> Result<()> {
        Ok(sqlx::query("UPDATE clock SET revision = revision")
            .execute(&self.pool)
            .await
            .map(drop)?)
    }

    pub(crate) async fn revision(&self) -> Result<i64> {
        Ok(sqlx::query_scalar("SELECT revision FROM clock").fetch_one(&self.pool).await?)
    }

    /// The tenants that have changed since `revision`, each with the revision of its change.
    pub(crate) async fn changed_since(&self, revision: i64) -> Result<Vec<(String, i64)>> {
        let query = sqlx::query_as("SELECT id, revision FROM tenants WHERE revision > $1");
        Ok(query.bind(revision).fetch_all(&self.pool).await?)
    }
}
