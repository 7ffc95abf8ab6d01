//! The interface `facts`. Each question reaches the disk once in a decision, so that all its
//! rulesets see the same disk, and the recorded answers are enough to replay it.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::sync::{Arc, Mutex};
use wasmtime::Result;
use wasmtime::component::Resource;

use super::bindings::facts;
use super::guest::{Guest, Role, item, push};
use super::meter::{Exhausted, Size, spend};
use crate::base::deadline::lock;
use crate::base::limits;
use crate::capabilities::facts::{Entry, Facts};

/// The facts that the rulesets of one decision share.
pub(crate) type SharedFacts = Arc<Mutex<Box<dyn Facts>>>;

/// One instance's questions.
pub(super) struct Inquiry {
    facts: SharedFacts,
    is_blind: bool,
    questions_left: usize,
    entries: Vec<Entry>,
}

impl Inquiry {
    pub(super) fn new(facts: &SharedFacts, input_size: usize) -> Self {
        let questions_left = limits::QUESTIONS.of(input_size);
        Self {
            facts: facts.clone(),
            is_blind: lock(facts).is_blind(),
            questions_left,
            entries: Vec::new(),
        }
    }
}

/// A world that imports `facts`.
pub(super) trait Inquires: Role {
    fn inquiry(&mut self) -> &mut Inquiry;
}

impl Size for Entry {
    fn size(&self) -> usize {
        self.path.size()
    }
}

impl Size for Value {
    fn size(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::String(text) => text.len(),
                Self::Array(items) => items.size(),
                _ => 0,
            }
    }
}

fn ask<R: Inquires, T: Serialize + DeserializeOwned + Size>(
    guest: &mut Guest<R>,
    name: &'static str,
    arguments: impl Serialize,
    answer: impl FnOnce(&mut dyn Facts) -> Option<T>,
) -> Result<Option<T>> {
    if guest.role.inquiry().is_blind {
        return guest.meter.pass(None);
    }
    let arguments = serde_json::to_value(arguments)?;
    guest.meter.charge(arguments.size())?;
    let question = (name, arguments);
    if let Some(known) = guest.tape.recall(&question) {
        return guest.meter.pass(serde_json::from_value(known)?);
    }
    guest.meter.check_time()?;
    let inquiry = guest.role.inquiry();
    spend(&mut inquiry.questions_left, 1, Exhausted::Questions)?;
    let answer = guest.meter.pass(answer(lock(&inquiry.facts).as_mut()))?;
    guest.tape.fact(question, serde_json::to_value(&answer)?);
    Ok(answer)
}

impl<R: Inquires> facts::Host for Guest<R> {
    fn resolve(&mut self, path: String, follow: bool) -> Result<Option<Resource<facts::Entry>>> {
        ask(self, "resolve", (&path, follow), |facts| facts.resolve(&path, follow))?
            .map(|entry| push(&mut self.role.inquiry().entries, entry))
            .transpose()
    }

    fn children(&mut self, folder: String) -> Result<Option<Vec<String>>> {
        ask(self, "children", [&folder], |facts| facts.children(&folder))
    }

    fn find(
        &mut self,
        folder: String,
        names: Vec<String>,
        skip: Vec<String>,
    ) -> Result<Option<Vec<String>>> {
        ask(self, "find", (&folder, &names, &skip), |facts| facts.find(&folder, &names, &skip))
    }

    fn unsaved(&mut self, path: String) -> Result<Option<Vec<(String, String)>>> {
        ask(self, "unsaved", [&path], |facts| {
            let unsaved = facts.unsaved(&path)?.into_iter();
            Some(unsaved.map(|(path, state)| (path, state.as_str().to_owned())).collect())
        })
    }

    fn read_text(&mut self, path: String) -> Result<Option<String>> {
        ask(self, "read-text", [&path], |facts| facts.read_text(&path))
    }

    fn repository(&mut self, folder: String, name: String) -> Result<Option<String>> {
        ask(self, "repository", (&folder, &name), |facts| facts.repository(&folder, &name))
    }
}

impl<R: Inquires> facts::HostEntry for Guest<R> {
    fn path(&mut self, handle: Resource<facts::Entry>) -> Result<String> {
        self.meter.pass(item(&mut self.role.inquiry().entries, &handle)?.path.clone())
    }

    fn kind(&mut self, handle: Resource<facts::Entry>) -> Result<String> {
        self.meter.pass(item(&mut self.role.inquiry().entries, &handle)?.kind.as_str().to_owned())
    }

    fn in_workspace(&mut self, handle: Resource<facts::Entry>) -> Result<bool> {
        self.meter.pass(())?;
        Ok(item(&mut self.role.inquiry().entries, &handle)?.in_workspace)
    }

    fn drop(&mut self, _: Resource<facts::Entry>) -> Result<()> {
        Ok(())
    }
}
