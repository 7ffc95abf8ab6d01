//! The one dialog with a person, wherever they sit.

use std::fmt::Write;
use std::time::Duration;

use anyhow::Result;
use indexmap::IndexSet;
use serde_json::Value;

use super::console::{Console, Wanted};
use crate::base::inert::Inert;
use crate::base::places::Places;
use crate::base::verdict::Verdict;
use crate::gate::Consent;
use crate::stores::config::Config;
use crate::stores::config::edit::{self, NewRule};
use crate::stores::grants::{Ask, Entry, Grant, Session};

const SESSION_GRANT: Duration = Duration::from_secs(8 * 3600);

/// How long a grant for the session holds under this config.
pub(crate) fn grant_life(config: &Config) -> Duration {
    config.session_grant_ms().map_or(SESSION_GRANT, Duration::from_millis)
}

/// The dialog about one ask.
pub(crate) struct Dialog<'a> {
    pub(crate) console: &'a dyn Console,
    pub(crate) places: &'a Places,
    /// Takes a grant for the session.
    pub(crate) session: Option<&'a Session>,
    pub(crate) grant_life: Duration,
    /// Whether the ask is a child's.
    pub(crate) forwarded: bool,
}

enum Choice {
    Once,
    Session,
    Always,
    Deny,
    Explain,
}

impl Dialog<'_> {
    /// `None` if the person gave no answer while one was wanted.
    pub(crate) fn hold(&self, ask: &Ask, wanted: Wanted) -> Result<Option<Consent>> {
        let grants = Grant::offered(ask).unwrap_or_default();
        let rules = grants.iter().map(|it| Some(it.rules()).filter(|rules| !rules.is_empty()));
        let rules: Vec<_> = rules.collect::<Option<Vec<_>>>().unwrap_or_default().concat();

        let mut menu = vec![(Choice::Once, "Allow once".to_owned())];
        if self.session.is_some() && !grants.is_empty() {
            let what = list(grants.iter().map(Grant::to_string));
            menu.push((Choice::Session, format!("Allow for this session: {what}")));
        }
        if !rules.is_empty() {
            let rule = |it: &Entry| format!("{} \"{}\"", it.surface, it.pattern);
            menu.push((Choice::Always, format!("Always allow: {}", list(rules.iter().map(rule)))));
        }
        menu.extend([
            (Choice::Deny, "Deny".into()),
            (Choice::Explain, "Deny with a reason".into()),
        ]);

        let (choices, labels): (Vec<_>, Vec<_>) = menu.into_iter().unzip();
        let chosen = self.console.select(&describe(ask, self.forwarded), &labels, wanted)?;
        let refused = |why: Option<String>| {
            Consent::Refused(match why.filter(|why| !why.trim().is_empty()) {
                Some(why) => format!("the user denied this call: {}", why.trim()),
                None => "the user denied this call. Do not work around that".to_owned(),
            })
        };
        let given = |how: &str| Consent::Given(format!("the user allowed this call {how}"));
        Ok(Some(match chosen.and_then(|at| choices.get(at)) {
            None if !wanted() => return Ok(None),
            None | Some(Choice::Deny) => refused(None),
            Some(Choice::Explain) => {
                let title = format!("Tell the agent why not: {}", Inert(&ask.reason));
                refused(self.console.input(&title, wanted)?)
            }
            Some(Choice::Once) => given("once"),
            Some(Choice::Session) => {
                self.keep(grants)?;
                given("for the session")
            }
            Some(Choice::Always) => {
                self.save(ask, rules)?;
                // A later layer's ask would still win over the new rule.
                self.keep(grants)?;
                given("always")
            }
        }))
    }

    /// The yes to this call stands, even where nothing can be kept for the next.
    fn keep(&self, grants: Vec<Grant>) -> Result<()> {
        match self.session.map(|session| session.grant(grants, self.grant_life)) {
            Some(Err(error)) => self.tell(&format!("allowed only once: {error:#}")),
            _ => Ok(()),
        }
    }

    fn save(&self, ask: &Ask, rules: Vec<Entry>) -> Result<()> {
        let places = &match ask.client.as_deref() {
            Some("pi") => edit::places_for_pi(self.places, ask.call.cwd.as_ref()),
            _ => self.places.clone(),
        };
        let allow =
            |Entry { surface, pattern }| NewRule { surface, pattern, verdict: Verdict::Allow };
        self.tell(&match edit::add_rules(places, &Vec::from_iter(rules.into_iter().map(allow))) {
            Ok(edited) => format!("saved in {}", edited.file.display()),
            Err(error) => format!("no rule was saved: {error:#}"),
        })
    }

    fn tell(&self, text: &str) -> Result<()> {
        self.console.notify(&format!("toolgate: {}", Inert(text)))
    }
}

/// The whole call, where it would run, and why it asks. No part of it can pose as another.
pub(crate) fn describe(ask: &Ask, forwarded: bool) -> String {
    let who = [&ask.client, &ask.agent].into_iter().flatten().map(String::as_str);
    let who = Vec::from_iter(who).join(" ");
    let from = if forwarded { " (a child of this session)" } else { "" };
    let who = if who.is_empty() { "an agent" } else { &who };
    let mut text = format!("toolgate: {}{from} wants to ", Inert(who));
    let (what, body) = match &ask.call.input["command"] {
        Value::String(command) if ask.call.tool == "bash" => ("run".into(), command.clone()),
        _ => (format!("call {}", ask.call.tool), format!("{:#}", ask.call.input)),
    };
    let _ = writeln!(text, "{}\n", Inert(&what));
    for line in body.split('\n') {
        let _ = writeln!(text, "  | {}", Inert(line));
    }
    let _ = write!(text, "\nin {}", Inert(&ask.call.cwd));
    let reasons = ask.asked().map(|op| &op.ruling.reason);
    for reason in [&ask.reason].into_iter().chain(reasons).collect::<IndexSet<_>>() {
        let _ = write!(text, "\n- {}", Inert(reason));
    }
    text
}

fn list(items: impl Iterator<Item = String>) -> String {
    Inert(&Vec::from_iter(items.collect::<IndexSet<_>>()).join(", ")).to_string()
}
