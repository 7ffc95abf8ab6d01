//! The asks of the gate that sent a call, which knows its own machine and its user's rules.

use anyhow::{Context, Result};
use async_trait::async_trait;

use crate::config::Config;
use crate::decision::Operation;
use crate::gate::{Matter, Referee, Review};
use crate::verdict::Verdict;

/// It can only ask, whatever the request says.
pub(super) struct Sender(pub(super) Vec<Operation>);

#[async_trait]
impl Referee for Sender {
    fn hears(&self, _: &Config, _: Verdict) -> bool {
        true
    }

    async fn review(&self, _: Matter<'_>) -> Result<Review> {
        let first = &self.0.first().context("the sender asks nothing")?.ruling;
        Ok(Review {
            decision: Verdict::Ask,
            origin: first.origin,
            reason: first.reason.clone(),
            record: None,
            operations: self.0.clone(),
        })
    }
}
