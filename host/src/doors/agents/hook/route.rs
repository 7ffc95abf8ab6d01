//! Where an ask goes that no grant and no judge has settled.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::Hook;
use super::person::Person;
use crate::base::decision::{Handling, Hold, Operation, Source};
use crate::doors::agents::Agent;
use crate::doors::agents::protocol::Prompt;
use crate::doors::agents::protocol::pi::Dialogs;
use crate::gate::{Inner, Question, Selector};
use crate::parts::asking::{Inbox, Lines, ask_of, parent_or_refusal};
use crate::stores::config::{JudgeMode, Preset};
use crate::stores::grants::{Approvals, Session};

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
