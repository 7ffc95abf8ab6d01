//! Running a judge's cohort in the background, with its journal in the database.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::oneshot;

use super::judge::{bare, discreet};
use super::models::Metered;
use super::rules::{Rules, Unready};
use crate::doors::service::App;
use crate::doors::service::api::Problem;
use crate::doors::service::store::Lease;
use crate::doors::service::tenants::Tenant;
use crate::gate::Preloaded;
use crate::stores::cohorts::{Archive, Report, Status};
use crate::stores::config::JudgeMode;
use crate::tools::cohort::{Bench, Corpus, Replay};

/// Cohorts that a tenant may declare in 24 hours. Each is kept for good.
const DAILY: i64 = 50;
/// Rows of each kind that a report lists. Its matrix counts them all.
const FINDINGS: usize = 50;
/// The time between reports of a cohort that is running.
const PROGRESS: Duration = Duration::from_secs(1);

/// A judge's cohort.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(in crate::doors::service) struct Cohort {
    /// The model, as the operator names it.
    model: String,
    /// The version of the policy whose judge it was last run with.
    policy_version: i64,
    /// Whether a replica is working on it.
    pub(in crate::doors::service) running: bool,
    /// Why it stopped before its end. To start it again resumes it.
    error: Option<String>,
    /// What `toolgate cohort report --json` prints, less `parts`.
    report: Value,
}

/// A tenant's judge, on the made-up machine of all cohorts.
pub(in crate::doors::service) struct Trial {
    app: Arc<App>,
    tenant: Arc<Tenant>,
    bench: Bench,
    model: String,
    calls: Arc<AtomicU64>,
}

type Reply = oneshot::Sender<Result<Cohort, Problem>>;

impl Trial {
    pub(in crate::doors::service) async fn new(
        app: &Arc<App>,
        tenant: &Arc<Tenant>,
        rules: &Rules,
    ) -> Result<Self, Problem> {
        let offered = rules.model.clone().ok_or_else(|| {
            refused("this policy has no judge; name one of `GET /v1/models` in `judge.model`")
        })?;
        let triage = rules.triage(app, tenant).await.map_err(|unready| match unready {
            Unready::Ever(error) => refused(error),
            Unready::Now(problem) => problem,
        })?;
        let (model, calls) = (offered.name.clone(), Arc::<AtomicU64>::default());
        let metered = Metered { offered, tenant: tenant.clone(), account: Some(calls.clone()) };
        let components = Preloaded { rulesets: Vec::new(), triage };
        let gate = bare(app, tenant).preloaded(components).model(metered);
        let bench = Bench::new(gate, &rules.configs.trusted).await.map_err(refused)?;
        Ok(Self { app: app.clone(), tenant: tenant.clone(), bench, model, calls })
    }

    /// Declares the cohort or resumes it, and answers while its rows go on. One that has ended is
    /// only reported.
    pub(in crate::doors::service) async fn start(
        self,
        corpus: Corpus,
        version: i64,
    ) -> Result<Cohort, Problem> {
        let (app, identity) = (self.app.clone(), &self.bench.candidate().identity);
        let lease = app.store.lease(&self.tenant.id, identity).await?.ok_or_else(|| {
            refused("one of this tenant's cohorts is running; `GET /v1/cohorts` shows its progress")
        })?;
        let (reply, answer) = oneshot::channel();
        app.policies.tasks.spawn(async move {
            let mut reply = Some(reply);
            let ended = tokio::select! {
                ended = self.run(&lease, &corpus, version, &mut reply) => ended,
                never = lease.keep() => match never {},
            };
            // If this fails, it expires.
            let _ = discreet(lease.release()).await;
            reply.map(|reply| reply.send(ended).is_ok())
        });
        answer.await.map_err(anyhow::Error::from)?
    }

    async fn run(
        &self,
        lease: &Lease,
        corpus: &Corpus,
        version: i64,
        reply: &mut Option<Reply>,
    ) -> Result<Cohort, Problem> {
        let (events, mut paid) = (lease.events().await?, 0);
        if events.is_empty() {
            if self.app.store.recent_cohorts(&self.tenant.id).await? >= DAILY {
                return Err(Problem::too_many(format!(
                    "a tenant may declare {DAILY} cohorts a day"
                )));
            }
            // For the call that checks the model. The sender is waiting, so this does not.
            let quota = self.tenant.usage.policy.model_calls.as_ref();
            quota.and_then(|it| it.check().ok()).ok_or_else(|| {
                let most = self.tenant.quota.model_calls_per_minute;
                Problem::too_many(format!("this tenant's limit is {most} model calls a minute"))
            })?;
            paid += 1;
        }
        let archive = Box::new(lease.clone());
        let begun = Replay::begin_in(archive, &events, &self.bench, corpus).await;
        let mut replay = begun.map_err(refused)?;

        let sum_up = async |report, error| self.sum_up(lease, report, version, error).await;
        let report = replay.report();
        let has_ended = report.settled == report.planned;
        let cohort = sum_up(report, None).await?;
        let Some(reply) = reply.take_if(|_| !has_ended) else { return Ok(cohort) };
        let _ = reply.send(Ok(Cohort { running: true, ..cohort }));

        let mut reported = Instant::now();
        let error = loop {
            let step = match self.pay(&mut paid).await {
                Ok(()) => replay.step().await,
                Err(error) => Err(error),
            };
            match step {
                Ok(Some(_)) if reported.elapsed() < PROGRESS => {}
                Ok(Some(_)) => {
                    // The last one is the one that counts.
                    let _ = sum_up(replay.report(), None).await;
                    reported = Instant::now();
                }
                Ok(None) => break None,
                Err(error) => break Some(hosted(&format!("{error:#}"))),
            }
        };
        Ok(sum_up(replay.report(), error).await?)
    }

    /// Waits until the quota has covered every call so far, and one more.
    async fn pay(&self, paid: &mut u64) -> Result<()> {
        let quota = self.tenant.usage.policy.model_calls.as_ref();
        let quota = quota.context("this tenant may call no model")?;
        let wait = async {
            while *paid <= self.calls.load(Ordering::Relaxed) {
                quota.until_ready().await;
                *paid += 1;
            }
        };
        match self.app.stopping.run_until_cancelled(wait).await {
            Some(()) => Ok(()),
            None => bail!("its replica shut down"),
        }
    }

    async fn sum_up(
        &self,
        lease: &Lease,
        mut report: Report,
        policy_version: i64,
        error: Option<String>,
    ) -> Result<Cohort> {
        let Report { false_allows, missed_allows, faults, not_judged, .. } = &mut report;
        for findings in [false_allows, missed_allows, faults, not_judged] {
            findings.truncate(FINDINGS);
        }
        report.reasons.iter_mut().for_each(|reason| *reason = hosted(reason));
        let passed = (report.status == Status::Passed)
            .then(|| Vec::from_iter(report.served.keys().cloned()));
        let mut report = serde_json::to_value(report)?;
        // They hold the model's address.
        report.as_object_mut().map(|keys| keys.shift_remove("parts"));
        let model = self.model.clone();
        let cohort = Cohort { model, policy_version, running: false, error, report };
        discreet(lease.sum_up(passed.as_deref(), serde_json::to_string(&cohort)?)).await?;
        Ok(cohort)
    }
}

/// A warning, if these rules ask for an `enforce` that they will not get.
pub(in crate::doors::service) async fn unproven(
    app: &Arc<App>,
    tenant: &Arc<Tenant>,
    rules: &Rules,
) -> Result<Option<String>, Problem> {
    let judge = rules.configs.trusted.judge();
    if judge.mode != JudgeMode::Enforce || judge.allow_unproven {
        return Ok(None);
    }
    let trial = Trial::new(app, tenant, rules).await?;
    let passed = app.store.passed(&tenant.id, &trial.bench.candidate().identity).await?;
    let warning = "this judge has passed no cohort, so `enforce` acts as `shadow`; qualify it with \
                   `POST /v1/cohorts`";
    Ok(passed.is_none().then(|| warning.into()))
}

#[async_trait]
impl Archive for Lease {
    async fn append(&self, position: usize, event: String) -> Result<()> {
        discreet(self.add_event(position, event)).await
    }
}

fn refused(cause: impl std::fmt::Display) -> Problem {
    Problem::new(StatusCode::CONFLICT, "cohort-refused", hosted(&format!("{cause:#}")))
}

/// Advice that names a command, for a reader who has routes.
fn hosted(advice: &str) -> String {
    match advice.split_once("`toolgate cohort report") {
        Some((start, _)) => format!("{start}`GET /v1/cohorts`"),
        None => advice.replace("`toolgate cohort run`", "`POST /v1/cohorts`"),
    }
}
