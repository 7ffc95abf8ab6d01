//! Putting a request to the authority. An [`Order`] comes from here alone.

use std::fs::File;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::facts::Facts;
use super::redact::Secrets;
use super::report::Refusal;
use super::store::Root;
use super::{Action, Arguments, Jobs, TOOL};
use crate::base::deadline::Deadline;
use crate::base::limits::Limits;
use crate::base::request::{Request, Site};
use crate::base::verdict::{Origin, Verdict};
use crate::gate::Gate;
use crate::sandbox::{Call, Opinion, Run, Tape};
use crate::stores::config::Config;
use crate::stores::grants::{Approvals, Ask, Exact};

pub(super) enum Admission {
    Admitted(Box<Order>),
    Refused(Refusal),
    NeedsConsent(Refusal, Box<Ask>),
}

/// What was admitted, with the facts and config that it was admitted on.
pub(super) struct Order {
    pub(super) action: Action,
    pub(super) profile: Option<String>,
    pub(super) arguments: Arguments,
    pub(super) disposition: String,
    pub(super) reason: String,
    pub(super) facts: Facts,
    pub(super) config: Arc<Config>,
    pub(super) warnings: Vec<String>,
    /// Keeps those facts true until a job or turn has been added, or a job removed.
    pub(super) lock: Option<File>,
    _admitted: (),
}

pub(super) fn seek(
    jobs: &Jobs,
    root: &Root,
    request: &Value,
    agreed: Option<&Ask>,
) -> Result<Admission> {
    let (input, limit) = (request.to_string(), Limits::default().input);
    anyhow::ensure!(input.len() <= limit, "the request is over {limit} bytes; shorten it");
    let loaded = jobs.config()?;
    let config = loaded.trusted;
    let facts = Facts::gather(jobs, &config, root, request)?;
    let changes = ["start", "send", "cleanup"].iter().any(|action| request["action"] == *action);
    let lock = changes.then(|| root.lock()).transpose()?;

    let site = Site { cwd: jobs.cwd.to_string_lossy().into(), ..Site::default() };
    let call =
        Arc::new(Call { tool: TOOL.into(), input, site, user_messages: Vec::new(), links: None });
    let ask_authority =
        |consent| consult(jobs, &config, &call, &facts.json(root, &config, consent));
    let (mut opinion, mut origin) = ask_authority(false)?;
    if opinion.verdict == Verdict::Ask {
        let (ask, approvals) =
            (ask_of(jobs, &config, &facts, request, &opinion), Approvals::new(&jobs.places));
        if agreed.is_some_and(|it| it.call == ask.call) {
            approvals.dismiss(&ask.call)?;
        } else if approvals.spend(&ask.call, &ask.operations)?.is_none() {
            approvals.keep(&ask)?;
            let reason = format!(
                "It needs the user's consent: {}. {}",
                opinion.reason,
                ask.call.hint(&jobs.places)
            );
            let refusal = Refusal {
                approval: Some(ask.call.id()),
                ..Refusal::new(disposition(&opinion), reason)
            };
            return Ok(Admission::NeedsConsent(refusal, ask.into()));
        }
        (opinion, origin) = ask_authority(true)?;
    }
    if opinion.verdict != Verdict::Allow {
        let refusal = Refusal::new(disposition(&opinion), opinion.reason.clone());
        drop(lock);
        // The refusal stands even if it cannot be written down.
        let _ = record(jobs, &config, request, origin, &refusal);
        return Ok(Admission::Refused(refusal));
    }
    Ok(Admission::Admitted(Box::new(Order {
        action: serde_json::from_value(opinion.note("action").into())
            .context("the authority named no action")?,
        profile: opinion.note("profile").map(String::from),
        arguments: serde_json::from_value(request.clone())?,
        disposition: disposition(&opinion).into(),
        reason: opinion.reason,
        facts,
        config,
        warnings: loaded.warnings,
        lock,
        _admitted: (),
    })))
}

/// The built-in component's opinion, unless a custom one's is stricter.
fn consult(
    jobs: &Jobs,
    config: &Config,
    call: &Arc<Call>,
    facts: &Value,
) -> Result<(Opinion, Origin)> {
    let (operator, limits) = (config.jobs(), Limits::default());
    let shown = json!({ "profiles": operator.profiles, "maxConcurrent": operator.max_concurrent, "preauthorize": operator.preauthorize });
    let ask = |entry: Option<&crate::stores::config::ComponentEntry>| {
        let name = entry.map_or("the built-in authority".into(), |it| {
            format!("the authority {}", it.path.display())
        });
        let deadline = Deadline::after(limits.deadline);
        let policy =
            jobs.sandbox.authority(entry, &deadline).map_err(|error| anyhow!("{name} {error}"))?;
        let mut settings = vec![("jobs", shown.to_string()), ("facts", facts.to_string())];
        settings.extend(entry.and_then(|it| Some(("config", it.config.as_ref()?.to_string()))));
        let run =
            Run { call: call.clone(), limits, deadline: deadline.instant(), tape: Tape::default() };
        policy
            .admit(&run, settings)
            .map_err(|error| anyhow!("{name} {error}, so the request is refused"))
    };
    let builtin = ask(None)?;
    if builtin.verdict == Verdict::Deny || operator.component.is_none() {
        return Ok((builtin, Origin::Builtin));
    }
    let mut custom = ask(operator.component.as_ref())?;
    // What is to be done stays the built-in one's to say.
    custom.notes.retain(|(name, _)| name == "disposition");
    custom.notes.extend(builtin.notes.iter().filter(|(name, _)| name != "disposition").cloned());
    Ok(if custom.verdict > builtin.verdict {
        (custom, Origin::Component)
    } else {
        (builtin, Origin::Builtin)
    })
}

/// Writes a refusal to the audit log.
fn record(
    jobs: &Jobs,
    config: &Config,
    request: &Value,
    by: Origin,
    refusal: &Refusal,
) -> Result<()> {
    // The log knows a credential only by its look.
    let secrets = Secrets::of(&config.jobs().env);
    let mut input = request.clone();
    secrets.mask_json(&mut input);
    let reason = secrets.mask(&format!("{} ({})", refusal.reason, refusal.disposition));
    let gate = Gate::builder(jobs.places.clone()).sandbox(jobs.sandbox.clone()).build()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(gate.refuse(Request::new(TOOL, input, &jobs.cwd), by, reason));
    runtime.shutdown_background();
    Ok(())
}

fn disposition(opinion: &Opinion) -> &str {
    opinion.note("disposition").unwrap_or("policy-owned")
}

/// Consent is bound to all that the person is shown, so it lapses if the config changes under it.
fn ask_of(jobs: &Jobs, config: &Config, facts: &Facts, request: &Value, opinion: &Opinion) -> Ask {
    let profile = opinion.note("profile").and_then(|name| config.jobs().profiles.get(name));
    let mut input = json!({
        "action": opinion.note("action"),
        "job": request["job"],
        "task": request["task"],
        "profile": opinion.note("profile"),
        "write": profile.map(|it| it.write),
        "dirty": profile.and_then(|it| it.dirty),
        "permit": profile.map(|it| &it.permit).filter(|it| !it.is_empty()),
        "executable": config.jobs().executable,
    });
    input.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    let of_job = facts.job.as_ref().map(|job| &job.spec.repository.root);
    let cwd = facts.folder.as_ref().map(|it| &it.path).or(of_job).unwrap_or(&jobs.cwd);
    Ask {
        call: Exact { tool: TOOL.into(), input, cwd: cwd.to_string_lossy().into() },
        time: Timestamp::now(),
        client: None,
        agent: None,
        session: None,
        site: Site::default(),
        reason: opinion.reason.clone(),
        operations: Vec::new(),
    }
}
