//! The service as a parent: it gets the call with what is known of this machine.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use async_trait::async_trait;
use reqwest::Method;

use super::{Watchdog, client};
use crate::base::decision::{Decision, Hold, Operation, Source};
use crate::base::limits::{MESSAGE, clip};
use crate::base::verdict::{Origin, Verdict};
use crate::gate::{Matter, Referee, Review};
use crate::parts::remote::Call;
use crate::stores::config::{Config, Sending};
use crate::stores::grants::{Approvals, Exact};

/// For the service's rules and its judge.
const DECIDING: Duration = Duration::from_secs(45);
/// For the answer to arrive once a wait is over.
const RETURN: Duration = Duration::from_secs(5);

pub(super) struct Service {
    pub(super) watchdog: Watchdog,
    /// `None` where the call is only reviewed, so that no approver is asked twice.
    pub(super) approvals: Option<Approvals>,
    /// Set where the service allowed the call, and no approver did.
    pub(super) is_unattended: Arc<AtomicBool>,
}

#[async_trait]
impl Referee for Service {
    fn hears(&self, config: &Config, verdict: Verdict) -> bool {
        config.parent().is_some_and(|it| it.send == Sending::All || verdict == Verdict::Ask)
    }

    async fn review(&self, matter: Matter<'_>) -> Result<Review> {
        let Matter { request, site, config, rules, binding, facts, user_messages } = matter;
        let parent = config.parent().context("there is no parent")?;
        let spare = self.watchdog.spare();
        // A person who has approved this very call is not asked again.
        let may_wait = parent.wait_seconds > 0
            && self.approvals.as_ref().is_some_and(|it| !it.is_given(&Exact::of(request, site)));
        let longest = (spare - RETURN.min(spare / 2)).as_secs();
        let wait_seconds = if may_wait { parent.wait_seconds.min(longest).max(1) } else { 0 };
        let call = Call {
            id: request.id.clone(),
            tool: request.tool.clone(),
            input: request.input.clone(),
            cwd: site.cwd.clone(),
            // The root is no workspace, and keeps the service from taking `cwd` for one.
            workspace: Some(site.workspace.clone().unwrap_or_else(|| "/".into())),
            home: site.home.clone(),
            user_messages,
            client: request.client.clone(),
            agent: request.agent.clone(),
            session: request.session.clone(),
            facts,
            own_files: site.own_files.clone(),
            scratch: site.scratch.clone(),
            agent_folders: site.agent_folders.clone(),
            asked: binding,
            wait_seconds,
        };
        let patience = spare.min(Duration::from_secs(wait_seconds) + DECIDING);
        let (route, body) = ((Method::POST, "/v1/decisions"), serde_json::to_vec(&call)?);
        let review: Review =
            (client::exchange(parent, route, body, patience).await).map_err(|error| {
                anyhow!("{error:#}. No call goes ahead without the parent; run `toolgate doctor`")
            })?;
        let asks = review.operations.iter().any(|it| it.ruling.verdict == Verdict::Ask);
        ensure!(asks || review.decision != Verdict::Ask, "{} asks about no operation", parent.url);
        let is_unattended =
            review.decision == Verdict::Allow && review.origin != Origin::AuthorizerParent;
        self.is_unattended.store(is_unattended, Ordering::Relaxed);
        Ok(Review {
            reason: attributed(&review.reason),
            operations: further_asks(review.operations, review.strict, &rules),
            ..review
        })
    }
}

fn attributed(reason: &str) -> String {
    clip(format!("the service: {reason}"), MESSAGE)
}

/// The service's asks that do not just repeat ours. They are the tenant's, so neither the local judge
/// nor the agent's own rules may settle them.
fn further_asks(mut operations: Vec<Operation>, strict: bool, rules: &Decision) -> Vec<Operation> {
    fn key(Operation { intent, ruling }: &Operation) -> (&str, Option<&str>, Option<Hold>) {
        (&intent.text, intent.cwd.as_deref(), ruling.hold)
    }
    let is_built_in = |op: &Operation| matches!(op.ruling.source, Source::Preset | Source::Floor);
    // Those that yolo has lifted are no longer ours.
    let asked = || rules.asked().filter(|_| rules.verdict == Verdict::Ask);
    let reasons: HashSet<_> = asked().map(|op| (key(op), op.ruling.reason.as_str())).collect();
    let ours: HashSet<_> = asked().map(key).collect();
    operations.retain(|op| {
        let repeats = is_built_in(op) && ours.contains(&key(op))
            || reasons.contains(&(key(op), op.ruling.reason.as_str()));
        // Our own preset may make the same ask, and then leave it to the agent.
        let is_meant = strict && !rules.strict && op.ruling.source == Source::Preset;
        op.ruling.verdict == Verdict::Ask && (is_meant || !repeats)
    });
    for Operation { ruling, .. } in &mut operations {
        (ruling.origin, ruling.source) = (Origin::AuthorizerParent, Source::Parent);
        ruling.hold = ruling.hold.max(Some(Hold::Person));
        ruling.reason = attributed(&ruling.reason);
    }
    operations
}
