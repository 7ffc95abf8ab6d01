//! Shadow: the judge hears a call after it has been answered, so it changes and delays nothing.
//! Its verdict goes to a log of its own, which keeps it from the person until they have answered.

use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Gate;
use super::hearing::{Heard, Hearing, Judge};
use crate::sandbox::Tape;
use crate::stores::audit::Record;
use crate::stores::config::Config;

/// An answered call that the judge has yet to hear. It is masked, and can be handed as JSON to
/// another process of the same release.
#[derive(Serialize, Deserialize)]
pub(crate) struct Shadow {
    pub(super) record: Record,
    pub(super) hearing: Hearing,
    pub(super) config: Arc<Config>,
}

impl Gate {
    /// Has the judge hear a call, and stores what it would have said.
    pub(crate) async fn shadow(
        &self,
        Shadow { mut record, hearing, config }: Shadow,
    ) -> Result<()> {
        let (parts, tape) = (&self.parts, Tape::default());
        let heard = match Judge::load(parts, &config).await {
            Ok(judge) => judge.hear(hearing, judge.model(parts), parts, &tape).await,
            Err(error) => Heard::fault(&error),
        };
        record.judge = Some(heard.judgement);
        record.components.extend(tape.components());
        record.logs.extend(tape.logs());
        parts.ledger.shadowed(record.seal(vec![config])?).await
    }
}
