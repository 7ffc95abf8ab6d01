//! A machine as an audit record remembers it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::Result;
use indexmap::IndexSet;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::base::deadline::lock;
use crate::base::mask::MASK;
use crate::base::request::{Request, Site};
use crate::capabilities::facts::{Entry, Facts, NoFacts, State};
use crate::gate::Machine;
use crate::stores::audit::Fact;

/// A [`Machine`] that answers from recorded facts, and never from the disk. To any other question
/// it says that it cannot tell, so that the ruleset takes the worse case. Clones share their notes.
///
/// The gate takes `config_files` from the config, so give it the site's as `Loaded::files`.
#[derive(Debug, Clone)]
pub(crate) struct Recorded(Arc<Memory>);

#[derive(Debug)]
struct Memory {
    site: Site,
    answers: HashMap<(String, Value), Value>,
    unrecorded: Mutex<IndexSet<String>>,
    /// Nobody will ask what was unrecorded.
    is_live: bool,
}

impl Recorded {
    /// The machine of one record.
    pub(crate) fn new(site: Site, facts: Vec<Fact>) -> Self {
        Self::of(site, facts, false)
    }

    /// The machine of a call that is yet to be decided, as its sender tells of it.
    pub(crate) fn told(site: Site, facts: Vec<Fact>) -> Self {
        Self::of(site, facts, true)
    }

    fn of(site: Site, facts: Vec<Fact>, is_live: bool) -> Self {
        let answers =
            facts.into_iter().map(|it| ((it.question, it.arguments), it.answer)).collect();
        Self(Arc::new(Memory { site, answers, unrecorded: Mutex::default(), is_live }))
    }

    /// The questions so far that had no recorded answer, such as `children ["/srv/app"]`.
    pub(crate) fn unrecorded(&self) -> Vec<String> {
        lock(&self.0.unrecorded).iter().cloned().collect()
    }
}

impl Machine for Recorded {
    fn locate(&self, _: &Request, _: Instant) -> Result<Site> {
        Ok(self.0.site.clone())
    }

    fn facts(&self, _: &Site, _: &[PathBuf], _: Instant) -> Box<dyn Facts> {
        if self.0.is_live && self.0.answers.is_empty() {
            return Box::new(NoFacts);
        }
        Box::new(Recall { memory: self.0.clone(), config_files: self.0.site.config_files.clone() })
    }
}

struct Recall {
    memory: Arc<Memory>,
    /// Those that the gate has yet to resolve. It does so off the record.
    config_files: Vec<String>,
}

impl Recall {
    fn recall<T: DeserializeOwned>(&self, question: &(String, Value)) -> Option<Option<T>> {
        Option::deserialize(self.memory.answers.get(question)?).ok()
    }

    fn answer<T: DeserializeOwned>(&self, name: &str, arguments: Value) -> Option<T> {
        let question = (name.to_owned(), arguments);
        self.recall(&question).unwrap_or_else(|| {
            lock(&self.memory.unrecorded).insert(format!("{name} {}", question.1));
            None
        })
    }
}

impl Facts for Recall {
    fn resolve(&mut self, path: &str, follow: bool) -> Option<Entry> {
        let arguments = json!([path, follow]);
        match self.config_files.iter().position(|file| follow && file == path) {
            Some(index) => {
                self.config_files.swap_remove(index);
                self.recall(&("resolve".to_owned(), arguments)).flatten()
            }
            None => self.answer("resolve", arguments),
        }
    }

    fn children(&mut self, folder: &str) -> Option<Vec<String>> {
        self.answer("children", json!([folder]))
    }

    fn find(&mut self, folder: &str, names: &[String], skip: &[String]) -> Option<Vec<String>> {
        self.answer("find", json!([folder, names, skip]))
    }

    fn unsaved(&mut self, path: &str) -> Option<Vec<(String, State)>> {
        self.answer("unsaved", json!([path]))
    }

    fn read_text(&mut self, path: &str) -> Option<String> {
        self.answer("read-text", json!([path]))
    }

    fn repository(&mut self, folder: &str, name: &str) -> Option<String> {
        self.answer("repository", json!([folder, name]))
    }
}

/// Puts a plain word where a credential was. To a shell, the mask's brackets would be a wildcard.
pub(crate) fn fill_masks(value: &mut Value) {
    match value {
        Value::String(text) => *text = text.replace(MASK, "MASKED"),
        Value::Array(items) => items.iter_mut().for_each(fill_masks),
        Value::Object(fields) => fields.values_mut().for_each(fill_masks),
        _ => {}
    }
}
