//! `toolgate log ID`: one decision, and what would change it.

use std::io::{self, Write};

use anyhow::Result;
use indexmap::IndexSet;
use jiff::tz::TimeZone;

use crate::base::decision::{Decision, Handling, Hold, Operation, Source};
use crate::base::limits::clip;
use crate::base::places::Places;
use crate::base::verdict::{Origin, Verdict};
use crate::doors::cli::suggest::names;
use crate::doors::cli::view::{self, Inert};
use crate::stores::audit::{Fate, Judgement, Record};
use crate::tools::suggest::{Advisor, Left, Wishes};

/// Shown of an input that is not a command, which may hold a whole file.
const INPUT_BYTES: usize = 2000;

pub(super) fn print(out: &mut impl Write, record: &Record, places: &Places) -> io::Result<()> {
    call(out, record)?;
    writeln!(out)?;
    view::explain(out, &decision(record))?;
    writeln!(out)?;
    match &record.judge {
        Some(judge) => judgement(out, judge)?,
        None => row(out, "judge", "no part in the answer")?,
    }
    row(out, "settled", settlement(record))?;
    rows(out, "warning", &record.warnings)?;
    let notes = [
        record.masked.then_some("a credential was masked, so this is not quite what the rules saw"),
        record.truncated.then_some("the record was cut to fit the log"),
    ];
    rows(out, "note", notes.into_iter().flatten())?;
    rows(out, "to change", remedies(record, places))
}

fn row(out: &mut impl Write, name: &str, text: &str) -> io::Result<()> {
    writeln!(out, "{name:<9}  {}", Inert(text))
}

/// The name stands on the first row only.
fn rows(
    out: &mut impl Write,
    mut name: &str,
    texts: impl IntoIterator<Item = impl AsRef<str>>,
) -> io::Result<()> {
    texts.into_iter().try_for_each(|text| row(out, std::mem::take(&mut name), text.as_ref()))
}

fn call(out: &mut impl Write, record: &Record) -> io::Result<()> {
    row(out, "record", &record.id)?;
    row(out, "time", &record.time.to_zoned(TimeZone::system()).strftime("%F %T %Z").to_string())?;
    row(out, "tool", &record.tool)?;
    match record.input["command"].as_str().filter(|_| record.tool == "bash") {
        Some(command) => rows(out, "command", command.split('\n'))?,
        None => row(out, "input", &clip(record.input.to_string(), INPUT_BYTES))?,
    }
    let site = record.site.as_ref();
    rows(out, "folder", site.map(|site| &site.cwd))?;
    rows(out, "workspace", site.and_then(|site| site.workspace.as_ref()))?;
    rows(out, "agent", record.client.iter().chain(&record.agent))?;
    rows(out, "session", &record.session)
}

fn decision(record: &Record) -> Decision {
    Decision {
        strict: false,
        id: record.request_id.clone(),
        verdict: record.decision,
        origin: record.origin,
        reason: record.reason.clone(),
        delegable: record.delegable,
        handling: record.handling,
        effects: record.effects.clone(),
        operations: record.operations.clone(),
        record: Some(record.id.clone()),
        warnings: record.warnings.clone(),
    }
}

fn judgement(out: &mut impl Write, judge: &Judgement) -> io::Result<()> {
    let verdict = match judge.verdict {
        Some(Verdict::Ask) => "defer",
        Some(verdict) => verdict.as_str(),
        None => "no answer",
    };
    let model = judge.model.as_deref().unwrap_or("no model");
    let head = [format!("{verdict}: {}", judge.reason), format!("{model}, {} ms", judge.millis)];
    let notes = judge.notes.iter().map(|(name, value)| format!("{name}: {value}"));
    let turns = format!("the user's turns as evidence: {}", judge.user_messages.len());
    rows(out, "judge", head.into_iter().chain(notes).chain([turns]))
}

fn settlement(record: &Record) -> &'static str {
    let by_service =
        record.referral.as_ref().is_some_and(|it| it.decision == Some(record.decision));
    match (record.origin, record.decision, record.handling) {
        (_, Verdict::Ask, Some(Handling::Prompt)) => {
            "at the agent's own prompt, whose answer toolgate does not see"
        }
        (_, Verdict::Ask, Some(Handling::Abstain)) => {
            "by the agent's own rules and prompt, since toolgate gave no opinion"
        }
        (_, Verdict::Ask, None) => "not by toolgate: the ask went back to the caller",
        (Origin::Global | Origin::Project | Origin::Agent | Origin::ProjectAgent, ..) => {
            "by a rule in the config"
        }
        (Origin::Builtin | Origin::Baseline, ..) => "by the built-in rules",
        (Origin::Component, ..) => "by a custom ruleset",
        (Origin::Session, ..) => "by a grant that a person gave earlier",
        (Origin::Yolo, ..) => "by yoloMode",
        (Origin::AuthorizerModel, ..) => "by the judge",
        (Origin::AuthorizerUser, ..) => "at toolgate's prompt to the person",
        (Origin::AuthorizerParent, ..) if by_service => "by the parent service",
        (Origin::AuthorizerParent, ..) => "at the parent's prompt to the person",
        (Origin::AuthorizerDenying, ..) => "by the refusal, since nobody could be asked",
        (Origin::Fault, ..) => "by nobody: something failed, which denies the call",
    }
}

fn remedies(record: &Record, places: &Places) -> IndexSet<String> {
    let mut remedies = IndexSet::new();
    let of_origin = match record.origin {
        Origin::Fault => return ["correct the fault that the reason names".into()].into(),
        Origin::Yolo => Some("turn `yoloMode` off, and it is asked"),
        Origin::Session => Some("it is asked again once the grant is spent or expires"),
        Origin::AuthorizerModel => Some("`false` under `delegate` keeps such a call for a person"),
        _ => None,
    };
    remedies.extend(of_origin.map(String::from));
    let strictest = record.operations.iter().map(|op| op.ruling.verdict).max();
    let deciding = record.operations.iter().filter(|op| Some(op.ruling.verdict) == strictest);
    remedies.extend(deciding.filter_map(remedy));
    if Fate::of(record).was_asked() {
        remedies.extend(
            new_rules(record, places).unwrap_or_else(|error| {
                vec![format!("no new rule could be tried on it: {error:#}")]
            }),
        );
    }
    remedies
}

/// How to change the rule behind one operation's answer.
fn remedy(Operation { intent, ruling }: &Operation) -> Option<String> {
    let effects = intent.effects.join(", ");
    Some(match (&ruling.source, ruling.verdict, ruling.hold) {
        (Source::Rule { surface, pattern, location }, ..) => {
            format!("edit the {surface} rule \"{pattern}\" at {location}")
        }
        (Source::Parent, ..) => "change the tenant's policy on the parent service".into(),
        (Source::Component { path }, ..) => format!("change the component {path}"),
        _ if intent.effects.iter().any(|name| name == "guard.state") => {
            "nothing lets an agent do this; run it yourself".into()
        }
        (Source::Floor, ..) | (_, _, Some(Hold::Floor | Hold::Exact)) => {
            format!("only `effects` in trusted config lowers the floor; here they are {effects}")
        }
        (_, Verdict::Allow, _) => {
            "an \"ask\" or \"deny\" under `permission` or `effects` would stop it".into()
        }
        _ => return None,
    })
}

/// What `suggest` makes of this call alone, so that no rule is named that was not tried.
fn new_rules(record: &Record, places: &Places) -> Result<Vec<String>> {
    let mut advisor = Advisor::new(places, Wishes { min: 1, ..Wishes::DEFAULT })?;
    advisor.add(record);
    let advice = advisor.finish()?;
    let add = advice.suggestions.iter().map(|it| format!("allow {}", names(&it.rules)));
    let add = add.map(|text| text + " under `permission`, and it is not asked");
    let withheld = advice.withheld.iter();
    let withheld = withheld.map(|it| format!("{} is not advised: {}", names(&it.rules), it.reason));
    // The other causes have their rows already.
    let is_news = |left: &&Left| !matches!(left, Left::Floor | Left::OwnRule | Left::Withheld);
    let left = advice.left.keys().filter(is_news).map(|left| format!("no new rule: {left}"));
    Ok(add.chain(withheld).chain(left).collect())
}
