//! The interface `opinions`, by which triage and the authority answer.

use wasmtime::Result;
use wasmtime::component::Resource;

use super::bindings::{opinions, request};
use super::guest::{Guest, Role, item, push};
use crate::base::limits;
use crate::base::verdict::Verdict;

/// What a guest made of a call.
#[derive(Clone)]
pub(crate) struct Opinion {
    pub(crate) verdict: Verdict,
    pub(crate) reason: String,
    pub(crate) notes: Vec<(String, String)>,
    /// The version that served the last reply. The host fills this in, never the guest.
    pub(crate) model: Option<String>,
}

impl Opinion {
    pub(crate) fn note(&self, name: &str) -> Option<&str> {
        self.notes.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }
}

pub(super) trait Opines: Role {
    fn opinions(&mut self) -> &mut Vec<Opinion>;
}

impl<R: Opines> opinions::Host for Guest<R> {}

impl<R: Opines> opinions::HostOpinion for Guest<R> {
    fn new(
        &mut self,
        verdict: request::Verdict,
        reason: String,
    ) -> Result<Resource<opinions::Opinion>> {
        let reason = limits::clip(self.meter.pass(reason)?, limits::MESSAGE);
        let opinion = Opinion { verdict: verdict.into(), reason, notes: Vec::new(), model: None };
        push(self.role.opinions(), opinion)
    }

    fn note(
        &mut self,
        handle: Resource<opinions::Opinion>,
        name: String,
        value: String,
    ) -> Result<()> {
        let (name, value) = self.meter.pass((name, value))?;
        let notes = &mut item(self.role.opinions(), &handle)?.notes;
        if notes.len() < limits::NOTES {
            notes.push((limits::clip(name, limits::MESSAGE), limits::clip(value, limits::MESSAGE)));
        }
        Ok(())
    }

    fn drop(&mut self, _: Resource<opinions::Opinion>) -> Result<()> {
        Ok(())
    }
}
