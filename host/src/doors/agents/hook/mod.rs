//! One run of an agent's hook: a payload in, and the agent's own form of the answer out.

mod client;
mod memory;
mod person;
mod roots;
mod route;
mod service;
mod watchdog;

use std::io::{self, BufRead, Read};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;
use tokio::runtime;

pub(crate) use self::client::exchange;
use self::memory::Memory;
use self::route::Route;
use self::service::Service;
pub(crate) use self::watchdog::{BLOCK, Watchdog};
use super::protocol::pi::Dialogs;
use super::protocol::{self, Call, Event, Message, Prompt, Reply};
use super::{Agent, moved_settings};
use crate::base::decision::{Decision, Handling};
use crate::base::inert::Inert;
use crate::base::places::Places;
use crate::base::request::Request;
use crate::base::verdict::{Origin, Verdict};
use crate::capabilities::facts::workspace_of;
use crate::gate::{Gate, Shadow};
use crate::parts::asking::{Inbox, Lines};
use crate::stores::config::{Global, JudgeMode, Loader, Scope};
use crate::stores::grants::{Approvals, Exact, Session};

const PAYLOAD_BYTES: u64 = 64 << 20;
/// For the second half of a call that an agent presents twice.
const SEQUEL: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(crate) struct Hook {
    pub(crate) agent: Agent,
    pub(crate) places: Places,
    /// Nobody is at the agent.
    pub(crate) headless: bool,
    /// A program drives the agent, and may have no way to show its prompts.
    pub(crate) scripted: bool,
    /// The agent's own rules allow all that toolgate does not stop.
    pub(crate) widened: bool,
    pub(crate) watchdog: Watchdog,
    pub(crate) shadows: Sender<Shadow>,
}

/// What a hook prints.
pub(crate) struct Output {
    pub(crate) answer: Option<Value>,
    pub(crate) warnings: Vec<String>,
}

impl Hook {
    /// Answers the payload on standard input. On an error the caller must block.
    pub(crate) fn run(&self) -> Result<Output> {
        let payload = read_payload()?;
        self.watchdog.has_payload();
        let Message { session: id, event } = protocol::decode(self.agent, &payload)?;
        let session = id.as_ref().map(|id| Session::new(&self.places, self.agent.name(), id));
        let mut warnings = Vec::new();
        let (mut reply, mut noted) = (Reply::NoOpinion, Ok(()));
        match (event, &session) {
            (Event::Call(call), _) => reply = self.answer(*call, id, session, &mut warnings)?,
            (Event::Unclear(advice), _) => reply = Reply::Deny(format!("toolgate: {advice}")),
            (Event::Ran(name), Some(session)) => noted = session.ran(&name),
            (Event::Prompt(text), Some(session)) => noted = self.witness(session, text, &payload),
            (Event::Listen, Some(session)) => {
                let (inbox, console) =
                    (Inbox::of(&self.places, id.as_deref()), Dialogs(Lines::of_stdin()));
                self.watchdog
                    .excuse(|| inbox.listen(&console, &self.places, Some(session), || Ok(())))?;
            }
            _ => {}
        }
        // Bookkeeping blocks nothing: without it there are only more asks.
        warnings.extend(noted.err().map(|error| format!("{error:#}")));
        Ok(Output { answer: protocol::encode(self.agent, &payload, reply), warnings })
    }

    fn answer(
        &self,
        call: Call,
        id: Option<String>,
        session: Option<Session>,
        warnings: &mut Vec<String>,
    ) -> Result<Reply> {
        let Call { name, tool, input, cwd, start, agent, evidence, vouch, prompt, sequel } = call;
        let exact = |tool, input| Exact { tool, input, cwd: real(&cwd).to_string_lossy().into() };
        let hint =
            (self.scripted && prompt == Prompt::Native).then(|| exact(tool.clone(), input.clone()));
        let request = Request {
            id: if name.is_string() { name.clone() } else { Value::Null },
            // The gate knows that the home folder is none, and must not look for one around `cwd`.
            workspace: Some(self.workspace(&start).unwrap_or(start.clone())),
            guarded: moved_settings(),
            client: Some(self.agent.name().into()),
            agent,
            session: id,
            read_pi_files: self.agent == Agent::Pi,
            ..Request::new(tool, input, &cwd)
        };
        let approvals = Approvals::new(&self.places);
        let spending = (prompt != Prompt::Due).then(|| approvals.clone());
        let shadows = self.shadows.clone();
        let is_unattended = Arc::new(AtomicBool::new(false));
        let gate = Gate::builder(self.places.clone())
            .referee(Service {
                watchdog: self.watchdog.clone(),
                approvals: spending.clone(),
                is_unattended: is_unattended.clone(),
            })
            .selector(Route { hook: self.clone(), session: session.clone(), prompt })
            .conversation(Memory {
                agent: self.agent,
                start,
                session: session.clone(),
                approvals: spending,
                evidence,
            })
            .shadows(move |shadow| drop(shadows.send(shadow)))
            .on_calling_thread(|| Watchdog::fire())
            .build()?;
        // Neither is dropped: that would only cost time, or wait for a call that the gate abandoned.
        let runtime =
            ManuallyDrop::new(runtime::Builder::new_current_thread().enable_all().build()?);
        let mut decision = runtime.block_on(ManuallyDrop::new(gate).decide(request));

        warnings.append(&mut decision.warnings);
        let mut noted = Vec::new();
        if let Some(session) = session.filter(|_| decision.verdict != Verdict::Deny) {
            // While a prompt is open, the person may be writing those files themselves.
            let prompts = decision.handling == Some(Handling::Prompt);
            noted.push(session.expect(&name, &decision.operations, prompts));
        }
        let by_person = decision.origin == Origin::Session
            || decision.origin == Origin::AuthorizerParent
                && !is_unattended.load(Ordering::Relaxed);
        if let Some((tool, input)) =
            sequel.filter(|_| by_person && decision.verdict == Verdict::Allow)
        {
            noted.push(approvals.approve_sequel(&exact(tool, input), SEQUEL));
        }
        warnings
            .extend(noted.into_iter().filter_map(Result::err).map(|error| format!("{error:#}")));
        Ok(reply(&decision, vouch, hint.map(|call| call.hint(&self.places))))
    }

    /// Keeps a turn of the user's, if there may be a judge to show it to.
    fn witness(&self, session: &Session, text: String, payload: &Value) -> Result<()> {
        let cwd = payload["cwd"].as_str().or(payload["ctx"]["cwd"].as_str());
        let cwd = real(Path::new(cwd.context("the prompt's payload has no `cwd`")?));
        let loaded = Loader::new(self.places.clone()).load(&Scope {
            workspace: self.workspace(&cwd),
            cwd,
            client: Some(self.agent.name().into()),
            agent_name: None,
            read_pi_files: self.agent == Agent::Pi,
            global: Global::Default,
        })?;
        let config = loaded.trusted;
        if config.judge().mode == JudgeMode::Off && config.parent().is_none() || text.is_empty() {
            return Ok(());
        }
        session.add_prompt(text)
    }

    fn workspace(&self, start: &Path) -> Option<PathBuf> {
        workspace_of(start, self.places.user_home.as_deref())
    }
}

fn reply(decision: &Decision, vouch: bool, hint: Option<String>) -> Reply {
    let reason = format!("toolgate: {}", Inert(&decision.reason));
    match (decision.verdict, decision.handling, hint) {
        (Verdict::Allow, ..) if vouch => Reply::Allow(reason),
        (Verdict::Allow, ..) | (Verdict::Ask, Some(Handling::Abstain), _) => Reply::NoOpinion,
        (Verdict::Ask, Some(Handling::Prompt), Some(hint)) => {
            Reply::Ask(format!("{}. If no prompt appears: {hint}", reason.trim_end_matches('.')))
        }
        (Verdict::Ask, Some(Handling::Prompt), None) => Reply::Ask(reason),
        (Verdict::Ask, None, _) | (Verdict::Deny, ..) => Reply::Deny(reason),
    }
}

fn real(folder: &Path) -> PathBuf {
    folder.canonicalize().unwrap_or_else(|_| folder.to_owned())
}

/// One JSON value. It does not wait for the end of the input, which Pi keeps open.
fn read_payload() -> Result<Value> {
    const BOM: &[u8] = "\u{feff}".as_bytes();
    let mut input = io::stdin().lock().take(PAYLOAD_BYTES);
    if input.fill_buf()?.starts_with(BOM) {
        input.consume(BOM.len());
    }
    let payload = Value::deserialize(&mut serde_json::Deserializer::from_reader(&mut input));
    anyhow::ensure!(
        input.limit() > 0,
        "the payload is over the limit of {} MiB",
        PAYLOAD_BYTES >> 20
    );
    payload.context("standard input is not the JSON that an agent sends to a hook")
}
