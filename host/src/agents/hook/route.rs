//! Where an ask goes that no grant and no judge has settled.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use jiff::Timestamp;

use super::Hook;
use super::console::Lines;
use super::parent::{Inbox, Parent};
use super::person::{Person, grant_life};
use crate::agents::Agent;
use crate::agents::protocol::Prompt;
use crate::agents::protocol::pi::Dialogs;
use crate::config::{JudgeMode, Preset};
use crate::decision::{Decision, Handling, Hold, Operation, Source};
use crate::gate::{Authorizer, Consent, Inner, Question, Role, Selector};
use crate::grants::{Approvals, Ask, Exact, Session};
use crate::places::Places;
use crate::request::Request;

const FORWARDING: Duration = Duration::from_secs(600);

pub(super) struct Route {
    pub(super) hook: Hook,
    pub(super) session: Option<Session>,
    pub(super) prompt: Prompt,
}

impl Selector for Route {
    fn select(&self, question: &Question) -> Result<Inner> {
        if self.prompt == Prompt::Due || self.has_no_opinion(question) {
            return Ok(Inner::Caller(Some(Handling::Abstain)));
        }
        let Hook { places, watchdog, .. } = &self.hook;
        let config = question.configs.first().context("there is no config")?;
        let headless =
            self.hook.headless || question.configs.iter().any(|it| it.headless() == Some(true));
        let (ask, approvals) = (ask_of(question), Approvals::new(places));
        if self.prompt == Prompt::Dialog && !headless {
            return Ok(Inner::Authorizer(Arc::new(Person {
                ask,
                console: Arc::new(Dialogs(Lines::of_stdin())),
                places: places.clone(),
                session: self.session.clone(),
                config: config.clone(),
                watchdog: watchdog.clone(),
            })));
        }

        let kept = approvals.keep(&ask);
        let can_prompt = match self.prompt {
            Prompt::Native => true,
            Prompt::IfAttended => config.headless() == Some(false),
            Prompt::Due | Prompt::Dialog | Prompt::Never => false,
        };
        let inbox = Inbox::listening(places);
        // A script's child has nobody at its own prompt, so a parent that listens comes first.
        if can_prompt && !headless && !(self.hook.scripted && inbox.is_some()) {
            return Ok(Inner::Caller(Some(Handling::Prompt)));
        }
        let way = match kept {
            Ok(()) => approval_hint(&ask.call, places),
            Err(error) => format!("No approval can be asked for: {error:#}"),
        };
        let refusal =
            format!("This needs the user's approval: {}. {way}", ask.reason.trim_end_matches('.'));
        let Some(inbox) = inbox else { return Ok(Inner::Authorizer(Arc::new(Refusal(refusal)))) };
        let patience = config.forwarding_timeout_ms().map_or(FORWARDING, Duration::from_millis);
        Ok(Inner::Authorizer(Arc::new(Parent {
            inbox,
            ask,
            approvals,
            patience: patience.min(watchdog.spare()),
            grant_life: grant_life(config),
            refusal,
        })))
    }
}

impl Route {
    /// Installing toolgate must add no prompt for harmless work. Pi has no rules to leave it to.
    fn has_no_opinion(&self, Question { ask, configs, .. }: &Question) -> bool {
        let is_mild = |op: &Operation| {
            let only_reads_outside = op.intent.classes().any(|class| class == "external.read")
                && op.intent.classes().all(|class| class != "external.write");
            op.ruling.source == Source::Preset
                && match op.ruling.hold {
                    Some(Hold::Judge) => true,
                    Some(Hold::Person) => only_reads_outside,
                    _ => false,
                }
        };
        self.hook.agent != Agent::Pi
            && !self.hook.widened
            && configs.iter().all(|it| it.preset() == Preset::Balanced)
            && configs.iter().all(|it| it.judge().mode != JudgeMode::Enforce)
            && ask.asked().all(is_mild)
    }
}

fn ask_of(Question { request, ask, site, .. }: &Question) -> Ask {
    Ask {
        call: Exact::of(request, site),
        time: Timestamp::now(),
        client: request.client.clone(),
        agent: request.agent.clone(),
        session: request.session.clone(),
        site: (*site).clone(),
        reason: ask.reason.clone(),
        operations: ask.asked().cloned().collect(),
    }
}

/// Tells the agent how the person can let the call through.
pub(super) fn approval_hint(call: &Exact, places: &Places) -> String {
    let is_usual =
        places.user_home.as_ref().is_some_and(|home| Places::usual_state(home) == places.state);
    let state = places.state.to_string_lossy();
    let elsewhere = shlex::try_quote(&state).ok().filter(|_| !is_usual);
    format!(
        "Do not work around this. If it is needed, ask the user to run `toolgate approve {}` in \
         their own terminal{}, then repeat exactly this call",
        call.id(),
        elsewhere.map(|state| format!(" (with `--state {state}`)")).unwrap_or_default(),
    )
}

/// The third inner authorizer: nobody.
struct Refusal(String);

#[async_trait]
impl Authorizer for Refusal {
    async fn authorize(&self, _: &Request, _: &Decision) -> Result<Consent> {
        Ok(Consent::Refused(self.0.clone()))
    }

    fn role(&self) -> Role {
        Role::Denying
    }
}
