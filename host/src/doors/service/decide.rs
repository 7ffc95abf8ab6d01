//! One tenant's call, through the same gate as every other front door's.

use std::sync::Arc;
use std::time::Instant;

use super::App;
use super::api::{Caller, Problem};
use super::remote::Call;
use super::tenants::Tenant;
use crate::base::decision::Decision;
use crate::gate::GateBuilder;
use crate::parts::offline::Recorded;

/// A gate that knows nothing of this machine, and runs within the tenant's limits.
pub(super) fn confined(app: &App, tenant: &Tenant, machine: Recorded) -> GateBuilder {
    let gate = GateBuilder::detached(app.sandbox.clone()).machine(machine);
    gate.limits(tenant.quota.limits()).lane(tenant.usage.lane.clone())
}

pub(super) async fn decide(
    app: &Arc<App>,
    caller: &Caller,
    mut call: Call,
) -> Result<Decision, Problem> {
    let (start, tenant, waits) = (Instant::now(), &caller.tenant, call.wait_seconds > 0);
    let (seconds, asked) = (call.wait_seconds, std::mem::take(&mut call.asked));
    let (request, machine) = call.open().map_err(Problem::bad_request)?;
    let gate = confined(app, tenant, machine)
        .audit(app.recorder.sink(tenant.id.clone(), tenant.policy.version));
    let gate = tenant.policy.equip(app, tenant, gate).await?;
    let gate = if asked.is_empty() { gate } else { gate.referee(super::sender::Sender(asked)) };
    let decision = match seconds {
        0 => gate.build()?.decide(request).await,
        _ => Box::pin(super::asks::decide(app, caller, gate, request, seconds)).await?,
    };
    if decision.record.is_none() {
        return Err(Problem::unavailable(
            "the decision could not be recorded, so there is none; try again",
        ));
    }
    let labels = [("decision", decision.verdict.as_str()), ("origin", decision.origin.as_str())];
    app.metrics.decisions.get_or_create(&labels).inc();
    if !waits {
        app.metrics.seconds.observe(start.elapsed().as_secs_f64());
    }
    Ok(decision)
}
