//! The asks of the gate that sent a call, which knows its own machine and its user's rules.

use anyhow::{Context, Result};
use async_trait::async_trait;

use crate::base::decision::Operation;
use crate::base::verdict::{Origin, Verdict};
use crate::gate::{Matter, Referee, Review};
use crate::stores::config::Config;

/// It can only ask, whatever the request says.
pub(super) struct Sender(pub(super) Vec<Operation>);

#[async_trait]
impl Referee for Sender {
    fn hears(&self, _: &Config, _: Verdict) -> bool {
        true
    }

    async fn review(&self, _: Matter<'_>) -> Result<Review> {
        let mut operations = self.0.clone();
        for Operation { ruling, .. } in &mut operations {
            // A sender can speak for its rules, and for nobody who settles asks.
            use Origin::{Agent, Component, Global, Project, ProjectAgent};
            if !matches!(ruling.origin, Global | Project | Agent | ProjectAgent | Component) {
                ruling.origin = Origin::Builtin;
            }
        }
        let first = &operations.first().context("the sender asks nothing")?.ruling;
        Ok(Review {
            decision: Verdict::Ask,
            origin: first.origin,
            strict: false,
            reason: first.reason.clone(),
            record: None,
            operations,
        })
    }
}
