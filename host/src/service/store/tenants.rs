//! Tenants, and the feed of changes to them.

use anyhow::{Result, ensure};
use sqlx::Row;
use uuid::Uuid;

use super::tokens::{self, Role, Token};
use super::{Store, now};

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

    pub(crate) async fn revision(&self) -> Result<i64> {
        Ok(sqlx::query_scalar("SELECT revision FROM clock").fetch_one(&self.pool).await?)
    }

    /// The tenants that have changed since `revision`, each with the revision of its change.
    pub(crate) async fn changed_since(&self, revision: i64) -> Result<Vec<(String, i64)>> {
        let query = sqlx::query_as("SELECT id, revision FROM tenants WHERE revision > $1");
        Ok(query.bind(revision).fetch_all(&self.pool).await?)
    }
}
