//! Reading and pruning the audit log. Each statement goes through a bounded part of the key.

use std::ops::Range;

use anyhow::Result;
use futures::TryStreamExt;
use jiff::Timestamp;

use super::Store;
use crate::base::verdict::Verdict;

/// The most rows in one read, and the bytes past which it stops.
const BATCH: (i64, usize) = (128, 1 << 20);
/// Rows in one delete, during which SQLite records nothing.
const PRUNED: i64 = 500;

macro_rules! batch {
    ($order:literal) => {
        concat!(
            "SELECT id, version, CASE WHEN $4 = '' OR decision = $4 THEN record ELSE '' END \
             FROM decisions WHERE tenant = $1 AND id > $2 AND id < $3 ORDER BY id ",
            $order,
            " LIMIT $5"
        )
    };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    NewestFirst,
    OldestFirst,
}

/// A record's id, its policy's version, and its JSON.
pub(crate) type Logged = (String, i64, String);

/// What sorts after the ids of all earlier milliseconds, and before the others.
pub(crate) fn id_at(time: Timestamp) -> String {
    let millis = time.as_millisecond().max(0);
    format!("{:08x}-{:04x}", millis >> 16, millis & 0xffff)
}

impl Store {
    /// The next rows strictly between two ids. One with another verdict than `only` has no JSON.
    pub(crate) async fn logged(
        &self,
        tenant: &str,
        ids: &Range<String>,
        order: Order,
        only: Option<Verdict>,
    ) -> Result<Vec<Logged>> {
        let query = sqlx::query_as::<_, Logged>(match order {
            Order::NewestFirst => batch!("DESC"),
            Order::OldestFirst => batch!("ASC"),
        });
        let query = query.bind(tenant).bind(&ids.start).bind(&ids.end);
        let mut rows = query.bind(only.map_or("", Verdict::as_str)).bind(BATCH.0).fetch(&self.pool);
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH.1
            && let Some(row) = rows.try_next().await?
        {
            bytes += row.2.len();
            batch.push(row);
        }
        Ok(batch)
    }

    pub(crate) async fn one_logged(&self, tenant: &str, id: &str) -> Result<Option<Logged>> {
        let query = sqlx::query_as(
            "SELECT id, version, record FROM decisions WHERE tenant = $1 AND id = $2",
        );
        Ok(query.bind(tenant).bind(id).fetch_optional(&self.pool).await?)
    }

    /// Counts the newest `most` rows between two ids, by verdict, each with its oldest id.
    pub(crate) async fn count_logged(
        &self,
        tenant: &str,
        ids: &Range<String>,
        most: i64,
    ) -> Result<Vec<(String, i64, String)>> {
        let query = sqlx::query_as(
            "SELECT decision, COUNT(*), MIN(id) FROM (SELECT id, decision FROM decisions \
             WHERE tenant = $1 AND id > $2 AND id < $3 ORDER BY id DESC LIMIT $4) AS part \
             GROUP BY decision",
        );
        let query = query.bind(tenant).bind(&ids.start).bind(&ids.end).bind(most);
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// Deletes the oldest few records from before a time. False if there were none.
    pub(crate) async fn prune_log(&self, tenant: &str, before: Timestamp) -> Result<bool> {
        // A read comes first, so that having nothing to do takes no lock.
        let query = sqlx::query_scalar::<_, String>(
            "SELECT id FROM (SELECT id FROM decisions WHERE tenant = $1 AND id < $2 \
             ORDER BY id LIMIT $3) AS oldest ORDER BY id DESC LIMIT 1",
        );
        let query = query.bind(tenant).bind(id_at(before)).bind(PRUNED);
        let Some(last) = query.fetch_optional(&self.pool).await? else { return Ok(false) };
        let delete = sqlx::query("DELETE FROM decisions WHERE tenant = $1 AND id <= $2");
        delete.bind(tenant).bind(last).execute(&self.pool).await?;
        Ok(true)
    }
}
