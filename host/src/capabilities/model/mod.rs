//! The model call that the host lends to triage.
//!
//! By default the gate calls the server that the config's `judge` names. An embedder can supply
//! any [`Model`] instead.

mod anthropic;
mod api;
mod gemini;
mod http;
mod openai_chat;
mod openai_responses;

use std::time::Instant;

use async_trait::async_trait;
use serde_json::Value;

pub(crate) use self::http::{Connections, client};
pub use crate::base::reply::Reply;

/// Part of the judge's identity. Raise it when a request or the reading of a reply changes.
pub(crate) const WIRE_VERSION: &str = "1";

/// A language model.
#[async_trait]
pub trait Model: Send + Sync {
    /// Answers a prompt. A truncated or refused reply must be an error.
    ///
    /// The gate drops the future at `deadline`, which is given so that retries can stop early.
    async fn complete(&self, prompt: &Prompt, deadline: Instant) -> anyhow::Result<Reply>;
}

/// What triage asks. Credentials in it are already masked.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Prompt {
    /// The instructions.
    pub system: String,
    /// The evidence.
    pub user: String,
    /// The JSON Schema that the reply should follow.
    pub schema: Option<Value>,
}
