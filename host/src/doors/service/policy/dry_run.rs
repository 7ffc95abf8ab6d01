//! What other rules would answer: to one call, or to those in a tenant's log. Nothing is recorded,
//! and no model or person is asked.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::rules::Rules;
use crate::base::deadline::isolated_on;
use crate::base::decision::{Decision, Hold};
use crate::base::request::Request;
use crate::base::verdict::{Origin, Verdict};
use crate::doors::service::api::Problem;
use crate::doors::service::store::{Logged, Order};
use crate::doors::service::tenants::Tenant;
use crate::doors::service::{App, decide};
use crate::gate::{GateBuilder, Lane};
use crate::parts::offline::Recorded;
use crate::stores::audit::{AuditSink, Record, Sealed};
use crate::tools::replay::{self, Answer, Changes, Direction, Retrial, Standing};

/// Dry runs at once on a replica.
pub(super) const AT_ONCE: usize = 4;
/// After this, or after so many bytes of records, a dry run reports what it has.
const TIME: Duration = Duration::from_secs(20);
const BYTES: usize = 64 << 20;
const CHANGES: usize = 200;

/// How a candidate's rules differ from the answers in the log. All counts are of records.
#[derive(Serialize, JsonSchema)]
pub(in crate::doors::service) struct DryRun {
    /// The sum of the next four.
    calls: u64,
    same: u64,
    loosened: u64,
    tightened: u64,
    /// Those that could not be compared.
    skipped: u64,
    /// The same, by cause.
    causes: BTreeMap<String, u64>,
    /// What limits the comparison of the others.
    notes: BTreeMap<&'static str, u64>,
    /// False if it ran out of time or room before `limit`, or the start of the log.
    complete: bool,
    /// The first 200: loosenings, and of those the ones that end in allow; then the most frequent.
    changes: Vec<Change>,
}

/// Identical calls whose answer moves in the same way.
#[derive(Serialize, JsonSchema)]
struct Change {
    direction: Direction,
    count: u64,
    /// The id of the newest of their records.
    record: String,
    tool: String,
    input: Value,
    /// The rules' answer in the log.
    before: Verdict,
    /// Who might settle it, if it was an ask.
    before_hold: Option<Hold>,
    /// The candidate's.
    after: Verdict,
    after_hold: Option<Hold>,
    origin: Origin,
    reason: String,
    /// Questions that the records could not answer, so that the worse case was taken.
    unrecorded: Vec<String>,
}

impl From<replay::Change> for Change {
    fn from(it: replay::Change) -> Self {
        Self {
            direction: it.direction,
            count: it.count,
            record: it.record,
            tool: it.tool,
            input: it.input,
            before: it.before.verdict,
            before_hold: it.before.hold,
            after: it.after.verdict,
            after_hold: it.after.hold,
            origin: it.origin,
            reason: it.reason,
            unrecorded: it.unrecorded,
        }
    }
}

struct Discard;

#[async_trait]
impl AuditSink for Discard {
    async fn append(&self, _: Sealed) -> Result<()> {
        Ok(())
    }
}

/// The answer of the live rules.
pub(in crate::doors::service) async fn once(
    app: &Arc<App>,
    tenant: &Arc<Tenant>,
    request: Request,
    machine: Recorded,
) -> Result<Decision, Problem> {
    let gate = decide::confined(app, tenant, machine);
    Ok(answer(tenant.policy.equip_unjudged(app, tenant, gate).await?, request).await?)
}

async fn answer(gate: GateBuilder, request: Request) -> Result<Decision> {
    Ok(Decision { record: None, ..gate.audit(Discard).build()?.decide(request).await })
}

/// Puts the newest `limit` records to a candidate.
pub(in crate::doors::service) async fn over_log(
    app: &Arc<App>,
    tenant: &Arc<Tenant>,
    candidate: Arc<Rules>,
    limit: u32,
) -> Result<DryRun, Problem> {
    let own = tenant.usage.policy.dry_running.try_acquire();
    let _own = own.map_err(|_| Problem::too_many("this tenant has a dry run under way"))?;
    let any = app.policies.dry_runs.try_acquire();
    let _any = any.map_err(|_| Problem::unavailable("other dry runs are under way; try again"))?;
    // With a lane of its own, it holds up none of the tenant's live calls.
    let lane = Lane::new(app.background.clone(), tenant.quota.cpu_percent).into();
    let (app, tenant, end) = (app.clone(), tenant.clone(), Instant::now() + TIME);
    let run = Arc::new(Run { app: app.clone(), tenant, candidate, lane, end });

    let (mut changes, mut ids) = (Changes::default(), String::new().."~".into());
    let (mut left, mut bytes, mut complete) = (limit, 0, true);
    while left > 0 && complete {
        let mut page = app.store.logged(&run.tenant.id, &ids, Order::NewestFirst, None).await?;
        page.truncate(left as usize);
        let Some((last, ..)) = page.last() else { break };
        ids.end.clone_from(last);
        left -= page.len() as u32;
        bytes += page.iter().map(|(.., record)| record.len()).sum::<usize>();
        let compared = isolated_on(&app.background, run.clone().compare_all(page, changes)).await;
        (changes, complete) = compared.map_err(anyhow::Error::from)?;
        complete &= bytes < BYTES;
    }

    let replay::Tally { same, loosened, tightened, changes, skipped: causes, notes } =
        changes.finish();
    let changes = changes.into_iter().take(CHANGES).map(Change::from).collect();
    let skipped = causes.values().sum();
    let calls = same + loosened + tightened + skipped;
    Ok(DryRun { calls, same, loosened, tightened, skipped, causes, notes, complete, changes })
}

struct Run {
    app: Arc<App>,
    tenant: Arc<Tenant>,
    candidate: Arc<Rules>,
    lane: Arc<Lane>,
    end: Instant,
}

impl Run {
    /// With false if the time ran out.
    async fn compare_all(
        self: Arc<Self>,
        page: Vec<Logged>,
        mut changes: Changes,
    ) -> (Changes, bool) {
        for (.., record) in page {
            if Instant::now() > self.end {
                return (changes, false);
            }
            if let Err(cause) = self.compare(&record, &mut changes).await {
                changes.skip(cause.to_string());
            }
            tokio::task::yield_now().await;
        }
        (changes, true)
    }

    async fn compare(&self, record: &str, changes: &mut Changes) -> Result<()> {
        let record: Record = serde_json::from_str(record).context("the record cannot be read")?;
        let before = Answer::recorded(&record);
        // A request that was refused before the gate knew its site is refused under any config.
        if record.site.is_none() && before.is_fault() {
            changes.same();
            return Ok(());
        }
        let after = self.retry(&record, &self.candidate).await?;
        let doubt = replay::doubt(&record);
        // A fault denies, but a candidate that fails is not thereby stricter.
        if after.origin == Origin::Fault && doubt.is_none() {
            bail!("the candidate fails: {}", after.reason);
        }
        if let Some(doubt) = doubt.filter(|_| after.standing != before.rules) {
            // The candidate is to blame only if the live rules still give the recorded answer.
            let live = self.tenant.policy.rules.as_ref().ok().context(doubt)?;
            ensure!(self.retry(&record, live).await?.standing == before.rules, doubt);
        }
        changes.count(&record, before.rules, after);
        Ok(())
    }

    async fn retry(&self, record: &Record, rules: &Rules) -> Result<Retrial> {
        let Self { app, tenant, .. } = self;
        let site = record.site.as_ref().context("the record has no folder")?;
        let components =
            rules.rulesets(app, tenant).await.ok().context("a component does not load")?;
        let mut configs = rules.unjudged();
        configs.files = site.config_files.iter().map(Into::into).collect();
        let (request, machine) = replay::recall(record, site);
        let gate = decide::confined(app, tenant, machine.clone()).lane(self.lane.clone());
        let decision = answer(gate.config(configs).preloaded(components), request).await?;
        let standing = Standing::of(&decision);
        let Decision { origin, reason, .. } = decision;
        Ok(Retrial { standing, origin, reason, unrecorded: machine.unrecorded() })
    }
}
