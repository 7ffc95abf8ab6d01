//! The audit log: one record for each decision, masked and capped in size.

mod fate;
mod file;
mod filter;
mod reader;
mod record;
mod tally;

use async_trait::async_trait;

pub(crate) use self::fate::Fate;
pub(crate) use self::file::AuditLog;
pub(crate) use self::filter::{Filter, moment};
pub(crate) use self::reader::Damaged;
pub(crate) use self::reader::{Reader, short_id};
pub use self::record::Sealed;
pub(crate) use self::record::{Exchange, Fact, Judgement, Record, Referral};
pub(crate) use self::tally::{Counts, Summary, Tally};

/// Where the gate writes its records.
#[async_trait]
pub trait AuditSink: Send + Sync {
    /// Stores a record. The gate answers only after this returns, and withholds a model's allow
    /// if it fails.
    async fn append(&self, record: Sealed) -> anyhow::Result<()>;
}
