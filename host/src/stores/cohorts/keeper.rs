//! Where a run's events go. The rules on what may follow what are [`History`]'s, wherever that is.

use std::fs::File;

use anyhow::{Context, Result};
use async_trait::async_trait;

use super::history::{Event, History};
use super::journal::{self, Journal};

/// A store of one identity's events other than the state folder.
#[async_trait]
pub(crate) trait Archive: Send + Sync {
    /// Stores an event for good. It fails if that position is taken.
    async fn append(&self, position: usize, event: String) -> Result<()>;
}

/// Its holder has the sole right to run the identity's corpus.
pub(crate) enum Keeper {
    Folder { journal: Journal, _claim: File },
    Archive { archive: Box<dyn Archive>, history: History, events: usize },
}

impl Keeper {
    /// `events` are all that the archive holds, in order.
    pub(crate) fn archived(
        archive: Box<dyn Archive>,
        identity: &str,
        events: &[String],
    ) -> Result<Self> {
        let mut history = History { identity: identity.to_owned(), cohorts: Vec::new() };
        for event in events {
            (journal::parse(event).and_then(|event| history.apply(event)))
                .context("this judge's stored cohort is damaged")?;
        }
        Ok(Self::Archive { archive, history, events: events.len() })
    }

    pub(crate) fn history(&self) -> &History {
        match self {
            Self::Folder { journal, .. } => journal.history(),
            Self::Archive { history, .. } => history,
        }
    }

    /// After an error it is of no further use.
    pub(crate) async fn append(&mut self, event: Event) -> Result<()> {
        match self {
            Self::Folder { journal, .. } => journal.append(event),
            Self::Archive { archive, history, events } => {
                let json = journal::encode(&event)?;
                let event = journal::parse(&json)?;
                archive.append(*events, json).await?;
                *events += 1;
                // Only now, so that no report tells of what was not stored.
                history.apply(event)
            }
        }
    }
}
