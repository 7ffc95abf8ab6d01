//! The audit log: one record for each decision, masked and capped in size.

mod file;
mod record;

use async_trait::async_trait;

pub use self::file::{AuditLog, Damaged};
pub use self::record::{Exchange, Fact, Judgement, Record, Sealed};

/// Where the gate writes its records.
#[async_trait]
pub trait AuditSink: Send + Sync {
    /// Stores a record. The gate answers only after this returns, and withholds a model's allow
    /// if it fails.
    async fn append(&self, record: Sealed) -> anyhow::Result<()>;
}
