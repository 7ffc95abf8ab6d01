//! The world `triage`: the one guest that is lent the model.

use std::sync::Arc;

use serde_json::Value;
use wasmtime::Result;
use wasmtime::component::{HasSelf, InstancePre, Linker, Resource};

use super::bindings::triage_world::TriagePre;
use super::bindings::{model, opinions};
use super::guest::{self, Guest, Role, Run, item, push};
use super::load::{self, World};
use super::meter::{Exhausted, RunError, spend};
use super::opinion::{Opines, Opinion};
use super::shelf::{Linked, Policy};
use crate::base::decision::Intent;
use crate::base::limits;
use crate::base::mask::Masker;
use crate::capabilities::model::{Model, Prompt, Reply};
use crate::stores::audit::Exchange;

/// Fuel between yields to the executor: about a millisecond.
const SLICE: u64 = 2_000_000;

pub(crate) type Triage = TriagePre<Guest<Judging>>;

/// What triage gets beyond the call.
pub(crate) struct Brief {
    pub(crate) model: Arc<dyn Model>,
    /// The setting `judge`, as JSON.
    pub(crate) judge: String,
    /// The setting `config`, as JSON.
    pub(crate) config: Option<String>,
}

pub(crate) struct Judging {
    brief: Brief,
    calls_left: usize,
    prompts: Vec<Prompt>,
    replies: Vec<Reply>,
    opinions: Vec<Opinion>,
}

impl Policy<Triage> {
    pub(crate) async fn judge(
        &self,
        run: &Run,
        intents: Vec<Intent>,
        brief: Brief,
    ) -> Result<Opinion, RunError> {
        run.tape.component(&self.digest);
        run.tape.user_messages(&run.call.user_messages);
        let role = Judging {
            brief,
            calls_left: limits::MODEL_CALLS,
            prompts: Vec::new(),
            replies: Vec::new(),
            opinions: Vec::new(),
        };
        let mut store = guest::store(self.pre.engine(), run, Arc::new(intents), role)?;
        let call = async {
            store.fuel_async_yield_interval(Some(SLICE))?;
            let instance = self.pre.instantiate_async(&mut store).await?;
            guest::refuel(&mut store, run)?;
            let handle = match instance.call_judge(&mut store, Resource::new_own(0)).await? {
                Ok(handle) => handle,
                Err(message) => return Ok(Err(message)),
            };
            let role = &mut store.data_mut().role;
            let model = role.replies.last().map(|reply| reply.model.clone());
            Ok(Ok(Opinion { model, ..item(&mut role.opinions, &handle)?.clone() }))
        };
        let result = (tokio::time::timeout_at(run.deadline.into(), call).await)
            .unwrap_or_else(|_| Err(Exhausted::Time.into()));
        guest::conclude(&store, run, result)
    }
}

impl Linked for Triage {
    type State = Guest<Judging>;
    const WORLD: World = load::TRIAGE;

    fn define_imports(linker: &mut Linker<Self::State>) -> Result<()> {
        guest::define_imports(linker)?;
        model::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
        opinions::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
    }

    fn check_exports(pre: InstancePre<Self::State>) -> Result<Self> {
        Self::new(pre)
    }
}

impl Role for Judging {
    const ASYNC: bool = true;

    fn setting(&self, name: &str) -> Option<&str> {
        match name {
            "judge" => Some(&self.brief.judge),
            "config" => self.brief.config.as_deref(),
            _ => None,
        }
    }
}

impl model::Host for Guest<Judging> {
    async fn complete(
        &mut self,
        handle: Resource<model::Prompt>,
    ) -> Result<Result<Resource<model::Reply>, String>> {
        spend(&mut self.role.calls_left, 1, Exhausted::ModelCalls)?;
        let prompt = item(&mut self.role.prompts, &handle)?;
        if prompt.system.len() + prompt.user.len() > limits::PROMPT {
            return Ok(Err(format!("the prompt is longer than {} bytes", limits::PROMPT)));
        }
        let mut masker = Masker::default();
        masker.text(&mut prompt.system);
        masker.text(&mut prompt.user);
        self.tape.prompt(prompt);

        match self.role.brief.model.complete(prompt, self.meter.deadline).await {
            Ok(reply) => {
                self.tape.exchange(Exchange::Reply(reply.clone()));
                Ok(Ok(push(&mut self.role.replies, reply)?))
            }
            Err(error) => {
                let cause = limits::clip(format!("{error:#}"), limits::MESSAGE);
                self.tape.exchange(Exchange::Error(cause));
                // The cause may hold the model's address, which is not for a guest.
                Ok(Err("the model gave no usable reply".into()))
            }
        }
    }
}

impl model::HostPrompt for Guest<Judging> {
    fn new(&mut self, system: String, user: String) -> Result<Resource<model::Prompt>> {
        let (system, user) = self.meter.pass((system, user))?;
        push(&mut self.role.prompts, Prompt { system, user, schema: None })
    }

    fn set_schema(&mut self, handle: Resource<model::Prompt>, schema: String) -> Result<()> {
        let schema = self.meter.pass(schema)?;
        // Parsed JSON takes many times the room of its text.
        self.meter.charge(schema.len().saturating_mul(size_of::<Value>()))?;
        item(&mut self.role.prompts, &handle)?.schema = Some(serde_json::from_str(&schema)?);
        Ok(())
    }

    fn drop(&mut self, _: Resource<model::Prompt>) -> Result<()> {
        Ok(())
    }
}

impl model::HostReply for Guest<Judging> {
    fn text(&mut self, handle: Resource<model::Reply>) -> Result<String> {
        self.meter.pass(item(&mut self.role.replies, &handle)?.text.clone())
    }

    fn model(&mut self, handle: Resource<model::Reply>) -> Result<String> {
        self.meter.pass(item(&mut self.role.replies, &handle)?.model.clone())
    }

    fn drop(&mut self, _: Resource<model::Reply>) -> Result<()> {
        Ok(())
    }
}

impl Opines for Judging {
    fn opinions(&mut self) -> &mut Vec<Opinion> {
        &mut self.opinions
    }
}
