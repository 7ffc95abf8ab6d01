//! Putting an ask to a person: in a dialog, or through a parent process that has one.

mod console;
mod dialog;
mod parent;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use jiff::Timestamp;

pub(crate) use self::console::{Console, Lines, Wanted};
pub(crate) use self::dialog::{Dialog, describe, grant_life};
pub(crate) use self::parent::Inbox;
use self::parent::Parent;
use crate::base::decision::Decision;
use crate::base::places::Places;
use crate::base::request::Request;
use crate::gate::{Authorizer, Consent, Inner, Question, Role, Selector};
use crate::stores::config::Config;
use crate::stores::grants::{Approvals, Ask, Exact};

const FORWARDING: Duration = Duration::from_secs(600);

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

pub(crate) fn parent_or_refusal(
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

pub(crate) fn ask_of(Question { request, ask, site, .. }: &Question) -> Ask {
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

/// The inner authorizer where there is nobody.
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
