//! The agent's hooks and permission requests, each put to the gate under the job's profile.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use agent_client_protocol::v1::schema::{
    PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse, SelectedPermissionOutcome, ToolCallStatus, ToolCallUpdate, ToolKind,
};
use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::calls::{self, Calls};
use super::grok::{Hook, HookAnswer};
use super::journal::Journal;
use crate::base::deadline::lock;
use crate::base::limits::clip;
use crate::base::places::Places;
use crate::base::request::{Request, Site};
use crate::base::verdict::Verdict;
use crate::capabilities::facts::Facts;
use crate::gate::{ConfigSource, Gate, LocalMachine, Machine};
use crate::parts::asking::ToWatcher;
use crate::stores::config::jobs::Permit;
use crate::stores::config::{CLASSES, Config, ConfigError, Loaded, Loader, Scope};
use crate::tools::jobs::redact::Secrets;
use crate::tools::jobs::store::Job;

const CLIENT: &str = "grok";
/// Calls under way that are kept track of.
const OPEN_CALLS: usize = 1_000;
const REASON_BYTES: usize = 2_000;

pub(super) struct Permissions {
    gate: Gate,
    journal: Arc<Journal>,
    cwd: PathBuf,
    credentials: Secrets,
    open: Mutex<IndexMap<String, Seen>>,
}

#[derive(Default)]
struct Seen {
    kind: Option<ToolKind>,
    allowed: bool,
    /// The digest of what the hook was allowed, which the permission request that follows it spends.
    pass: Option<[u8; 32]>,
}

impl Permissions {
    pub(super) fn new(places: &Places, journal: Arc<Journal>, cwd: PathBuf) -> Result<Self> {
        let spec = &journal.job.spec;
        let mut scope =
            crate::tools::jobs::scope(places, spec.config_home.clone(), spec.config_file.clone());
        (scope.client, scope.agent_name) = (Some(CLIENT.into()), Some(spec.profile_name.clone()));
        let loader = Loader::new(places.clone());
        let ceiling = Arc::new(Config::alone(&ceiling(&journal.job, places)?.to_string())?);
        let gate = Gate::builder(places.clone())
            .config(UnderProfile { loader, scope, ceiling })
            .machine(InWorktree(LocalMachine::new(places.clone())))
            .selector(ToWatcher(places.clone()))
            .build()?;
        let credentials = Secrets::credentials(&spec.env);
        Ok(Self { gate, journal, cwd, credentials, open: Mutex::default() })
    }

    pub(super) async fn hook(&self, hook: Hook) -> HookAnswer {
        let decided = async {
            let calls = calls::named(&hook.tool_name, &hook.tool_input, &self.cwd)?;
            let pass = digest(&calls);
            self.decide(calls, hook.time_left()).await?;
            self.note(&hook.tool_use_id, |seen| (seen.allowed, seen.pass) = (true, Some(pass)));
            Ok(())
        };
        match self.refusal(decided.await) {
            Some(system_message) => HookAnswer::Deny { system_message },
            None => HookAnswer::Continue,
        }
    }

    /// Only ever "once", so that the next call comes back here.
    pub(super) async fn answer(
        &self,
        request: RequestPermissionRequest,
    ) -> RequestPermissionResponse {
        let mut call = request.tool_call;
        let decided = async {
            let id = call.tool_call_id.to_string();
            let pass = self.note(&id, |seen| {
                seen.kind = call.fields.kind.or(seen.kind);
                (call.fields.kind, seen.allowed) = (seen.kind, false);
                seen.pass.take()
            });
            let calls = calls::requested(&call, &self.cwd)?;
            if pass != Some(digest(&calls)) {
                self.decide(calls, Duration::MAX).await?;
            }
            self.note(&id, |seen| seen.allowed = true);
            Ok(())
        };
        let allowed = self.refusal(decided.await).is_none();
        let kind = if allowed {
            PermissionOptionKind::AllowOnce
        } else {
            PermissionOptionKind::RejectOnce
        };
        let option = request.options.into_iter().find(|option| option.kind == kind);
        RequestPermissionResponse::new(option.map_or(
            RequestPermissionOutcome::Cancelled,
            |option| {
                RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id))
            },
        ))
    }

    /// Fails, with the reason, unless the gate allows them all.
    async fn decide(&self, calls: Calls, time: Duration) -> Result<()> {
        let job = &self.journal.job;
        for (tool, input) in calls {
            // Before the gate, whose log and judge know a credential only by its look.
            ensure!(
                !self.credentials.are_in(&input),
                "the call holds one of the job's credentials"
            );
            let decision = self.gate.decide(Request {
                workspace: Some(job.worktree()),
                client: Some(CLIENT.into()),
                agent: Some(job.spec.profile_name.clone()),
                session: Some(job.id.clone()),
                // A task is a model's text, so the judge gets no evidence of what the user wants.
                ..Request::new(tool, input, &self.cwd)
            });
            let decision = tokio::time::timeout(time, decision).await.ok();
            let decision = decision.context("nobody decided this call in time")?;
            ensure!(decision.verdict == Verdict::Allow, decision.reason);
            self.journal.event("allowed", &decision.reason)?;
        }
        Ok(())
    }

    fn refusal(&self, decided: Result<()>) -> Option<String> {
        let reason = clip(format!("{:#}", decided.err()?), REASON_BYTES);
        // The refusal stands even if it cannot be written down.
        let _ = self.journal.refused(&reason);
        Some(reason)
    }

    /// Fails if the agent reports a call that it was not allowed.
    pub(super) fn observe(&self, call: ToolCallUpdate) -> Result<()> {
        // An update repeats only the fields that have changed.
        let unasked = self.note(&call.tool_call_id.to_string(), |seen| {
            seen.kind = call.fields.kind.or(seen.kind);
            seen.kind.is_some_and(calls::is_gated) && !seen.allowed
        });
        if let Some(title) = &call.fields.title {
            self.journal.tool(title)?;
        }
        ensure!(
            !unasked || call.fields.status != Some(ToolCallStatus::Completed),
            "the agent ran a call without the gate's allow; accept a version of it that has client hooks"
        );
        Ok(())
    }

    fn note<T>(&self, id: &str, look: impl FnOnce(&mut Seen) -> T) -> T {
        let mut open = lock(&self.open);
        if open.len() > OPEN_CALLS {
            open.drain(..OPEN_CALLS / 2);
        }
        look(open.entry(id[..id.floor_char_boundary(200)].to_owned()).or_default())
    }
}

fn digest(calls: &Calls) -> [u8; 32] {
    Sha256::digest(json!(calls).to_string()).into()
}

/// The profile as a config. The gate decides with it and with the user's, and the stricter wins.
fn ceiling(job: &Job, places: &Places) -> Result<Value> {
    let (name, profile) = (&job.spec.profile_name, &job.spec.profile);
    let deny = |reason: &str| json!({ "action": "deny", "reason": format!("the profile `{name}` {reason}") });
    let mut effects = serde_json::Map::new();
    // Reading is every job's, and the floor denies the catastrophic.
    for &class in CLASSES.iter().filter(|it| !["read", "catastrophic"].contains(it)) {
        let permitted = serde_json::from_value::<Permit>(class.into())
            .is_ok_and(|it| profile.permit.contains(&it));
        // The floor still asks about the last two.
        let by_writing =
            profile.write && ["change", "runner", "irreversible", "opaque"].contains(&class);
        if !permitted && !by_writing {
            effects.insert(class.into(), deny(&format!("does not permit the effect `{class}`")));
        }
    }
    effects.insert("package.publish".into(), deny("cannot publish: that is a person's to do"));

    // Otherwise a checkout or state folder in a temporary folder would count as scratch.
    let state = places.state.canonicalize()?;
    let state = state.display();
    let (checkout, worktree) = (job.spec.repository.root.display(), job.worktree().canonicalize()?);
    let (elsewhere, worktree) = (deny("keeps a job in its own worktree"), worktree.display());
    let paths = json!({
        format!("{checkout}"): elsewhere, format!("{checkout}/*"): elsewhere,
        format!("{state}"): elsewhere, format!("{state}/*"): elsewhere,
        format!("{worktree}"): "allow", format!("{worktree}/*"): "allow",
    });
    Ok(json!({ "preset": "hands-off", "effects": effects, "permission": { "path": paths } }))
}

/// The user's config for the checkout, since trust and project rules belong to that, not to the copy.
struct UnderProfile {
    loader: Loader,
    scope: Scope,
    ceiling: Arc<Config>,
}

impl ConfigSource for UnderProfile {
    fn load(&self, _: &Scope) -> Result<Loaded, ConfigError> {
        Ok(Loaded { ceiling: Some(self.ceiling.clone()), ..self.loader.load(&self.scope)? })
    }
}

/// The worktree lies in the state folder, which is otherwise closed to every call. The ceiling
/// closes the rest of that folder.
struct InWorktree(LocalMachine);

impl Machine for InWorktree {
    fn locate(&self, request: &Request, deadline: Instant) -> Result<Site> {
        let mut site = self.0.locate(request, deadline)?;
        let real = PathBuf::from(&site.cwd);
        site.state.retain(|guarded| {
            !real.starts_with(guarded)
                && !request.workspace.iter().any(|it| it.starts_with(guarded))
        });
        Ok(site)
    }

    fn facts(&self, site: &Site, _: &[PathBuf], deadline: Instant) -> Box<dyn Facts> {
        // The user's `workspaceRoots` are not the job's.
        self.0.facts(site, &[], deadline)
    }
}
