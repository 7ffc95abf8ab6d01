//! Recorded authority: the config and the rulesets. All of it blocks, and one deadline covers it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result, anyhow, ensure};

use super::outcome::Outcome;
use super::ruling::{self, Ballot};
use super::{Case, Parts};
use crate::base::deadline::Deadline;
use crate::base::decision::Operation;
use crate::base::limits::Limits;
use crate::base::request::Request;
use crate::base::verdict::Verdict;
use crate::sandbox::{Analyser, Call, Links, Policy, Ruleset, Run, SharedFacts, Tape};
use crate::stores::config::{ComponentEntry, Config, ConfigError, Loaded, Loader, Scope};

/// Where the gate gets its config. [`Loader`] reads files, and a [`Loaded`] is itself for every
/// scope.
pub trait ConfigSource: Send + Sync {
    /// The config of one scope. It may block, and an error denies the call.
    fn load(&self, scope: &Scope) -> Result<Loaded, ConfigError>;
}

impl ConfigSource for Loader {
    fn load(&self, scope: &Scope) -> Result<Loaded, ConfigError> {
        Self::load(self, scope)
    }
}

impl ConfigSource for Loaded {
    fn load(&self, _: &Scope) -> Result<Loaded, ConfigError> {
        Ok(self.clone())
    }
}

/// Runs the rulesets. `case` keeps what was learnt, also when they fail.
pub(super) fn apply(
    parts: &Parts,
    limits: Limits,
    request: &Request,
    deadline: &Deadline,
    tape: &Tape,
    case: &mut Case,
) -> Result<Outcome> {
    let input = checked_input(request, &limits)?;
    let site = case.site.insert(parts.machine.locate(request, deadline.instant())?);
    let loaded = parts.config.load(&Scope {
        cwd: site.cwd.clone().into(),
        workspace: site.workspace.clone().map(PathBuf::from),
        client: request.client.clone(),
        agent_name: request.agent.clone(),
        read_pi_files: request.read_pi_files,
        global: request.config.clone(),
    })?;
    case.warnings = loaded.warnings;
    case.configs = [loaded.trusted.clone()].into_iter().chain(loaded.with_untrusted).collect();
    case.ceiling = loaded.ceiling;

    // All is loaded before anything runs, since compiling moves the deadline.
    let benches =
        case.configs.iter().chain(&case.ceiling).map(|config| Bench::load(parts, config, deadline));
    let benches = benches.collect::<Result<Vec<_>>>()?;
    let deadline = deadline.instant();

    let roots = [loaded.trusted.workspace_roots(), &request.roots].concat();
    let facts = Arc::new(Mutex::new(parts.machine.facts(site, &roots, deadline)));
    let files = loaded.files.into_iter().chain(request.guarded.clone());
    site.config_files = files.filter_map(|it| it.into_os_string().into_string().ok()).collect();
    let call = Arc::new(Call {
        tool: request.tool.clone(),
        input,
        site: site.clone(),
        user_messages: Vec::new(),
        links: Some(Links { facts: facts.clone(), spellings: OnceLock::new() }),
    });
    let run = Run { call, limits, deadline, tape: tape.clone() };

    let outcome = strictest(benches, &run, &facts, &mut case.operations);
    // What a guest was told goes on the record.
    if let Some(spellings) = run.call.links.as_ref().and_then(|it| it.spellings.get()) {
        site.config_files.clone_from(spellings);
    }
    outcome
}

/// The strictest answer among the configs. `kept` gets the operations as that config saw them.
fn strictest(
    benches: Vec<Bench>,
    run: &Run,
    facts: &SharedFacts,
    kept: &mut Vec<Operation>,
) -> Result<Outcome> {
    let mut strictest: Option<Outcome> = None;
    for bench in benches {
        let (outcome, mut operations) = bench.decide(run, facts)?;
        let is_final = outcome.verdict() == Verdict::Deny;
        let both_ask = outcome.open().and(strictest.as_ref().and_then(Outcome::open)).is_some();
        if strictest.as_ref().is_none_or(|so_far| outcome.is_stricter_than(so_far)) {
            strictest = Some(outcome);
            std::mem::swap(kept, &mut operations);
        }
        if both_ask {
            add_asks(kept, operations);
        }
        if is_final {
            break;
        }
    }
    strictest.context("there is no config")
}

/// Keeps the asks of the other config too, since a grant must cover them all.
fn add_asks(operations: &mut Vec<Operation>, others: Vec<Operation>) {
    for (at, other) in others.into_iter().enumerate() {
        match operations.get_mut(at).filter(|it| it.intent == other.intent) {
            _ if other.ruling.verdict != Verdict::Ask => {}
            Some(same) if same.ruling.verdict == Verdict::Allow => *same = other,
            Some(same) if same.ruling == other.ruling => {}
            _ => operations.push(other),
        }
    }
}

/// The input as JSON, if it is within the limits.
fn checked_input(request: &Request, limits: &Limits) -> Result<String> {
    ensure!(!request.tool.is_empty(), "`tool` is empty; name the tool, such as \"bash\"");
    ensure!(
        request.input.is_object(),
        "`input` must be an object, such as {{\"command\": \"ls\"}}"
    );
    let command = request.input["command"].as_str().map_or(0, str::len);
    ensure!(
        command <= limits.command,
        "the command has {command} bytes, and the limit is {}; put it in a script, or split it",
        limits.command
    );
    let input = serde_json::to_string(&request.input)?;
    ensure!(
        input.len() <= limits.input,
        "the input has {} bytes, and the limit is {}; split the call",
        input.len(),
        limits.input
    );
    Ok(input)
}

/// The rulesets of one config.
struct Bench<'a> {
    config: &'a Arc<Config>,
    builtin: Arc<Policy<Analyser>>,
    custom: Vec<(&'a ComponentEntry, Arc<Policy<Ruleset>>)>,
}

impl<'a> Bench<'a> {
    fn load(parts: &Parts, config: &'a Arc<Config>, deadline: &Deadline) -> Result<Self> {
        let builtin = (parts.sandbox.builtin(deadline))
            .map_err(|error| anyhow!("the built-in ruleset {error}"))?;
        let custom = config.components().iter().map(|entry| {
            let policy = (parts.ruleset(entry, deadline))
                .map_err(|error| anyhow!("the ruleset {} {error}", entry.path.display()))?;
            Ok((entry, policy))
        });
        Ok(Self { config, builtin, custom: custom.collect::<Result<_>>()? })
    }

    fn decide(&self, run: &Run, facts: &SharedFacts) -> Result<(Outcome, Vec<Operation>)> {
        let (intents, findings) =
            self.builtin.analyse(run, self.config, facts).map_err(|error| {
                anyhow!(
                    "the built-in ruleset {error}. Correct the call, or split it into simpler ones"
                )
            })?;
        let intents = Arc::new(intents);
        let mut ballots: Vec<_> = findings.into_iter().map(Ballot::new).collect();

        for (entry, policy) in &self.custom {
            let path = Path::to_string_lossy(&entry.path);
            let answers =
                policy.evaluate(run, &intents, setting(entry), facts).map_err(|error| {
                    anyhow!("the ruleset {path} {error}. Fix it, or remove it from `components`")
                })?;
            for answer in answers {
                let ballot = ballots.get_mut(answer.operation).context("unknown operation")?;
                ballot.add(answer, &path);
            }
        }

        let operations: Vec<_> = (Arc::unwrap_or_clone(intents).into_iter().zip(ballots))
            .map(|(intent, ballot)| Operation { intent, ruling: ballot.close() })
            .collect();
        // Among equal answers, one that does something speaks before one that only reads.
        let (reading, doing): (Vec<_>, Vec<_>) = operations
            .iter()
            .partition(|it| it.intent.effects.first().is_some_and(|class| class == "read"));
        let deciding = ruling::deciding(doing.into_iter().chain(reading).map(|it| &it.ruling))
            .context("the built-in ruleset found no operation in the call")?;
        Ok((Outcome::by_rules(deciding, self.config.yolo()), operations))
    }
}

/// A custom component's setting `config`.
pub(super) fn setting(entry: &ComponentEntry) -> Option<String> {
    entry.config.as_ref().map(ToString::to_string)
}
