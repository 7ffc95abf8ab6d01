//! All that the host told the guests of one decision beyond the request and the config, and all
//! that they logged.

use std::sync::{Arc, Mutex};

use indexmap::IndexMap;
use serde_json::Value;

use crate::base::deadline::lock;
use crate::base::limits;
use crate::capabilities::model::Prompt;
use crate::stores::audit::{Exchange, Fact};

/// Shared with the gate, which so keeps the evidence of a guest that it had to abandon.
#[derive(Clone, Default)]
pub(crate) struct Tape(Arc<Mutex<Recording>>);

#[derive(Default)]
struct Recording {
    /// By question and arguments.
    facts: IndexMap<(&'static str, Value), Value>,
    prompts: Vec<Prompt>,
    exchanges: Vec<Exchange>,
    user_messages: Vec<String>,
    components: Vec<String>,
    logs: Vec<String>,
    logged: usize,
    fuel: u64,
}

impl Tape {
    pub(crate) fn facts(&self) -> Vec<Fact> {
        let facts = lock(&self.0).facts.clone().into_iter();
        facts
            .map(|((name, arguments), answer)| Fact { question: name.into(), arguments, answer })
            .collect()
    }

    /// The digests of the components that ran.
    pub(crate) fn components(&self) -> Vec<String> {
        lock(&self.0).components.clone()
    }

    /// What the guests burnt, less their instantiation.
    pub(crate) fn fuel(&self) -> u64 {
        lock(&self.0).fuel
    }

    pub(super) fn burn(&self, fuel: u64) {
        let total = &mut lock(&self.0).fuel;
        *total = total.saturating_add(fuel);
    }

    pub(crate) fn logs(&self) -> Vec<String> {
        lock(&self.0).logs.clone()
    }

    /// The user's turns that triage was given, and its calls of the model.
    pub(crate) fn hearing(&self) -> (Vec<String>, Vec<Exchange>) {
        let recording = lock(&self.0);
        (recording.user_messages.clone(), recording.exchanges.clone())
    }

    /// What the model was sent.
    pub(crate) fn prompts(&self) -> Vec<Prompt> {
        lock(&self.0).prompts.clone()
    }

    pub(super) fn prompt(&self, prompt: &Prompt) {
        lock(&self.0).prompts.push(prompt.clone());
    }

    /// The last call of the model, if there was one.
    pub(crate) fn last_exchange(&self) -> Option<Exchange> {
        lock(&self.0).exchanges.last().cloned()
    }

    pub(super) fn recall(&self, question: &(&'static str, Value)) -> Option<Value> {
        lock(&self.0).facts.get(question).cloned()
    }

    pub(super) fn fact(&self, question: (&'static str, Value), answer: Value) {
        lock(&self.0).facts.insert(question, answer);
    }

    pub(super) fn exchange(&self, exchange: Exchange) {
        lock(&self.0).exchanges.push(exchange);
    }

    pub(super) fn user_messages(&self, messages: &[String]) {
        lock(&self.0).user_messages = messages.to_vec();
    }

    pub(super) fn component(&self, digest: &str) {
        let components = &mut lock(&self.0).components;
        if !components.iter().any(|known| known == digest) {
            components.push(digest.into());
        }
    }

    pub(super) fn log(&self, message: &str) {
        let mut recording = lock(&self.0);
        if recording.logged < limits::LOG {
            recording.logged += size_of::<String>() + message.len();
            recording.logs.push(message.into());
        }
    }
}
