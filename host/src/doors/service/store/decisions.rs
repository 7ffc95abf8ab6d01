//! Writing the audit log.

use std::sync::{Arc, LazyLock};

use anyhow::Result;

use super::Store;
use crate::base::verdict::{Origin, Verdict};

/// One statement for each power of two, so that few need be prepared.
static INSERTS: LazyLock<[String; 7]> = LazyLock::new(|| {
    std::array::from_fn(|power| {
        let row =
            |row: usize| Vec::from_iter((1..=6).map(|at| format!("${}", 6 * row + at))).join(",");
        format!(
            "INSERT INTO decisions VALUES ({})",
            Vec::from_iter((0..1 << power).map(row)).join("),(")
        )
    })
});

pub(crate) struct Row {
    pub(crate) tenant: Arc<str>,
    pub(crate) id: String,
    pub(crate) decision: Verdict,
    pub(crate) origin: Origin,
    pub(crate) version: i64,
    pub(crate) record: String,
}

impl Store {
    /// Stores all of the rows, or none.
    pub(crate) async fn record(&self, rows: Vec<Row>) -> Result<()> {
        let (mut rows, mut commit) = (rows.into_iter(), self.log.begin().await?);
        for (power, sql) in INSERTS.iter().enumerate().rev() {
            while rows.len() >= 1 << power {
                let insert = rows.by_ref().take(1 << power).fold(
                    sqlx::query(sql.as_str()),
                    |insert, row| {
                        let insert = insert.bind(row.tenant.to_string()).bind(row.id);
                        insert
                            .bind(row.decision.as_str())
                            .bind(row.origin.as_str())
                            .bind(row.version)
                            .bind(row.record)
                    },
                );
                insert.execute(&mut *commit).await?;
            }
        }
        Ok(commit.commit().await?)
    }
}
