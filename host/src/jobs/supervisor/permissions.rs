//! The agent's permission requests, each put to the gate under the job's profile.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use agent_client_protocol::v1::schema::{
    PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse, SelectedPermissionOutcome, ToolCallStatus, ToolCallUpdate, ToolKind,
};
use anyhow::{Result, ensure};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::calls;
use super::journal::Journal;
use crate::agents::hook::ToWatcher;
use crate::config::jobs::Permit;
use crate::config::{Config, ConfigError, Loaded, Loader, Scope};
use crate::deadline::lock;
use crate::facts::Facts;
use crate::gate::{ConfigSource, Gate, LocalMachine, Machine};
use crate::jobs::store::Job;
use crate::limits::clip;
use crate::places::Places;
use crate::request::{Request, Site};
use crate::verdict::Verdict;

const CLIENT: &str = "grok";
/// Calls under way that are kept track of.
const OPEN_CALLS: usize = 1_000;

pub(super) struct Permissions {
    gate: Gate,
    journal: Arc<Journal>,
    cwd: PathBuf,
    open: Mutex<IndexMap<String, Seen>>,
}

#[derive(Default)]
struct Seen {
    kind: Option<ToolKind>,
    allowed: bool,
}

impl Permissions {
    pub(super) fn new(places: &Places, journal: Arc<Journal>, cwd: PathBuf) -> Result<Self> {
        let spec = &journal.job.spec;
        let mut scope =
            crate::jobs::scope(places, spec.config_home.clone(), spec.config_file.clone());
        (scope.client, scope.agent_name) = (Some(CLIENT.into()), Some(spec.profile_name.clone()));
        let loader = Loader::new(places.clone());
        let ceiling = Arc::new(Config::alone(&ceiling(&journal.job)?.to_string())?);
        let gate = Gate::builder(places.clone())
            .config(UnderProfile { loader, scope, ceiling })
            .machine(InWorktree(LocalMachine::new(places.clone())))
            .selector(ToWatcher(places.clone()))
            .build()?;
        Ok(Self { gate, journal, cwd, open: Mutex::default() })
    }

    /// Only ever "once", so that the next call comes back here.
    pub(super) async fn answer(
        &self,
        request: RequestPermissionRequest,
    ) -> RequestPermissionResponse {
        let allowed = self.decide(request.tool_call).await.unwrap_or(false);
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

    async fn decide(&self, mut call: ToolCallUpdate) -> Result<bool> {
        let job = &self.journal.job;
        call.fields.kind = self.note(&call, |seen| seen.kind);
        for (tool, input) in calls::of(&call.fields) {
            let decision = self.gate.decide(Request {
                workspace: Some(job.worktree()),
                client: Some(CLIENT.into()),
                agent: Some(job.spec.profile_name.clone()),
                session: Some(job.id.clone()),
                // A task is a model's text, so the judge gets no evidence of what the user wants.
                ..Request::new(tool, input, &self.cwd)
            });
            let decision = decision.await;
            if decision.verdict != Verdict::Allow {
                return self.journal.refused(&decision.reason).map(|()| false);
            }
            self.journal.event("allowed", &decision.reason)?;
        }
        self.note(&call, |seen| seen.allowed = true);
        Ok(true)
    }

    /// Fails if the agent reports a change that it was not allowed, as its own settings can make it.
    pub(super) fn observe(&self, call: ToolCallUpdate) -> Result<()> {
        let unasked =
            self.note(&call, |seen| seen.kind.is_some_and(calls::is_change) && !seen.allowed);
        if let Some(title) = &call.fields.title {
            self.journal.event("tool", title)?;
        }
        ensure!(
            !unasked || call.fields.status != Some(ToolCallStatus::Completed),
            "the agent changed a file without the gate's allow; remove the allow rules from its own settings"
        );
        Ok(())
    }

    /// An update repeats only the fields that have changed.
    fn note<T>(&self, call: &ToolCallUpdate, look: impl FnOnce(&mut Seen) -> T) -> T {
        let mut open = lock(&self.open);
        if open.len() > OPEN_CALLS {
            open.drain(..OPEN_CALLS / 2);
        }
        let seen = open.entry(clip(call.tool_call_id.to_string(), 200)).or_default();
        seen.kind = call.fields.kind.or(seen.kind);
        look(seen)
    }
}

/// The profile as a config. The gate decides with it and with the user's, and the stricter wins.
fn ceiling(job: &Job) -> Result<Value> {
    let (name, profile) = (&job.spec.profile_name, &job.spec.profile);
    let deny = |reason: &str| json!({ "action": "deny", "reason": format!("the profile `{name}` {reason}") });
    let mut effects = serde_json::Map::new();
    for class in [
        "change",
        "runner",
        "query",
        "network",
        "unknown",
        "external.read",
        "external.write",
        "secret",
        "irreversible",
        "opaque",
    ] {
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

    // Otherwise a checkout in a temporary folder would count as scratch.
    let (checkout, worktree) = (job.spec.repository.root.display(), job.worktree().canonicalize()?);
    let (elsewhere, worktree) = (deny("keeps a job in its own worktree"), worktree.display());
    let paths = json!({
        format!("{checkout}"): elsewhere, format!("{checkout}/*"): elsewhere,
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

/// The worktree lies in the state folder, which is otherwise closed to every call. The rest of that
/// folder is outside the workspace, where no profile permits a change.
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
