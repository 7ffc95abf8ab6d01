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
use crate::base::decision::{Decision, Handling, Hold, Operation, Source};
use crate::base::places::Places;
use crate::base::request::Request;
use crate::doors::agents::Agent;
use crate::doors::agents::protocol::Prompt;
use crate::doors::agents::protocol::pi::Dialogs;
use crate::gate::{Authorizer, Consent, Inner, Question, Role, Selector};
use crate::stores::config::{Config, JudgeMode, Preset};
use crate::stores::grants::{Approvals, Ask, Exact, Session};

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
        let ask = ask_of(question);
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

        let can_prompt = match self.prompt {
            Prompt::Native => true,
            Prompt::IfAttended => config.headless() == Some(false),
            Prompt::Due | Prompt::Dialog | Prompt::Never => false,
        };
        let (kept, inbox) = (Approvals::new(places).keep(&ask), Inbox::listening(places));
        // A script's child has nobody at its own prompt, so a parent that listens comes first.
        if can_prompt && !headless && !(self.hook.scripted && inbox.is_some()) {
            return Ok(Inner::Caller(Some(Handling::Prompt)));
        }
        let way = match kept {
            Ok(()) => ask.call.hint(places),
            Err(error) => format!("No approval can be asked for: {error:#}"),
        };
        Ok(parent_or_refusal(ask, inbox, places, config, &way, watchdog.spare()))
    }
}

/// For the calls of a job, which has neither a prompt nor a second try.
pub(crate) struct ToWatcher(pub(crate) Places);

impl Selector for ToWatcher {
    fn select(&self, question: &Question) -> Result<Inner> {
        let config = question.configs.first().context("there is no config")?;
        let way = "The user can answer such asks while `toolgate approve --watch` runs";
        Ok(parent_or_refusal(
            ask_of(question),
            Inbox::listening(&self.0),
            &self.0,
            config,
            way,
            Duration::MAX,
        ))
    }
}

fn parent_or_refusal(
    ask: Ask,
    inbox: Option<Inbox>,
    places: &Places,
    config: &Config,
    way: &str,
    spare: Duration,
) -> Inner {
    let refusal =
        format!("This needs the user's approval: {}. {way}", ask.reason.trim_end_matches('.'));
    let Some(inbox) = inbox else { return Inner::Authorizer(Arc::new(Refusal(refusal))) };
    let patience = config.forwarding_timeout_ms().map_or(FORWARDING, Duration::from_millis);
    Inner::Authorizer(Arc::new(Parent {
        inbox,
        ask,
        approvals: Approvals::new(places),
        patience: patience.min(spare),
        grant_life: grant_life(config),
        refusal,
    }))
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
        operations: ask.operations.clone(),
    }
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
