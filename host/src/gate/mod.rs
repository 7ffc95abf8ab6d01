//! One decision, from request to audited answer. Every front door comes through here.
//!
//! ```text
//! rulesets ──allow / deny───────────────────────────┐
//!    └ ask → yolo or a grant ──allow────────────────┤
//!             └ triage, if delegable ──allow / deny─┤→ audit → answer
//!                └ inner authorizer ────────────────┘
//! ```

mod authorizer;
mod builder;
mod candidate;
mod conclusion;
mod conversation;
mod detached;
mod examine;
mod hearing;
mod judge;
mod lane;
mod ledger;
mod machine;
mod outcome;
mod referral;
mod rules;
mod ruling;
mod shadow;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use anyhow::{Context, Result};

pub use self::authorizer::{Authorizer, Consent, Denying, Role};
pub(crate) use self::authorizer::{Inner, Question, Selector};
pub use self::builder::GateBuilder;
pub(crate) use self::conversation::Conversation;
pub(crate) use self::detached::Preloaded;
pub(crate) use self::examine::{Examination, Inquiry};
use self::hearing::Hearing;
use self::judge::Triaged;
pub(crate) use self::lane::Lane;
use self::ledger::LocalLedger;
pub use self::ledger::{Ledger, Turn};
pub use self::machine::{LocalMachine, Machine};
use self::outcome::{Open, Outcome};
pub(crate) use self::referral::{Matter, Referee, Review};
pub use self::rules::ConfigSource;
pub(crate) use self::shadow::Shadow;
use crate::base::deadline::{Deadline, isolated};
use crate::base::decision::{Decision, Handling, Operation};
use crate::base::limits::Limits;
use crate::base::places::Places;
use crate::base::request::{Request, Site};
use crate::base::threads::Threads;
use crate::base::verdict::Origin;
use crate::capabilities::model::{Connections, Model};
use crate::sandbox::{Sandbox, Tape};
use crate::stores::audit::{AuditSink, Judgement, Referral};
use crate::stores::config::{Config, Preset};

/// Decides tool calls. Clones are cheap, and any number of decisions may run at once.
#[derive(Clone)]
pub struct Gate {
    parts: Arc<Parts>,
}

struct Parts {
    sandbox: Arc<Sandbox>,
    config: Box<dyn ConfigSource>,
    machine: Box<dyn Machine>,
    audit: Arc<dyn AuditSink>,
    /// Stands in for the model that the config names.
    model: Option<Arc<dyn Model>>,
    connections: Arc<Connections>,
    selector: Box<dyn Selector>,
    conversation: Option<Arc<dyn Conversation>>,
    referee: Option<Arc<dyn Referee>>,
    ledger: Box<dyn Ledger>,
    /// Takes the shadows, in place of a task on the caller's runtime.
    shadows: Option<Box<dyn Fn(Shadow) + Send + Sync>>,
    limits: Limits,
    /// Stands in for the files of custom components.
    preloaded: Option<Preloaded>,
    lane: Option<Arc<Lane>>,
    threads: Threads,
}

/// What the gate has learnt of one call.
#[derive(Default)]
struct Case {
    site: Option<Site>,
    /// The trusted config, then the one with untrusted layers, if any.
    configs: Vec<Arc<Config>>,
    ceiling: Option<Arc<Config>>,
    operations: Vec<Operation>,
    judgement: Option<Judgement>,
    referral: Option<Referral>,
    authorizer_failed: bool,
    handling: Option<Handling>,
    warnings: Vec<String>,
}

impl Case {
    /// Whether somebody chose a preset so that it would ask.
    fn is_strict(&self) -> bool {
        self.all_configs().any(|it| matches!(it.preset(), Preset::Strict | Preset::None))
    }

    fn all_configs(&self) -> impl Iterator<Item = &Arc<Config>> {
        self.configs.iter().chain(&self.ceiling)
    }
}

impl Gate {
    /// Starts from the config, state and disk of the user with these folders.
    pub fn builder(places: Places) -> GateBuilder {
        GateBuilder::new(places)
    }

    /// Decides a call. It cannot fail: what goes wrong is a deny with [`Origin::Fault`], or sends
    /// an ask on to the authorizer. With no authorizer, the ask is the answer.
    ///
    /// It needs a tokio runtime with time and I/O enabled.
    pub async fn decide(&self, request: Request) -> Decision {
        self.decide_metered(request).await.0
    }

    /// The decision, and the fuel that its guests burnt.
    pub(crate) async fn decide_metered(&self, request: Request) -> (Decision, u64) {
        let mut trial = self.trial(request);
        let outcome = trial.apply_rules().await;
        let mut outcome = trial.mind_session(outcome).await;
        if let Some(referee) = trial.referee(&outcome) {
            outcome = Box::pin(trial.refer(referee, outcome)).await;
        }
        let tape = trial.tape.clone();
        let decision = match outcome.open() {
            Some(open) => trial.settle(open, outcome).await,
            None => trial.finish(&outcome).await,
        };
        (decision, tape.fuel())
    }

    /// Records a refusal that no ruleset had a part in, such as the job authority's.
    pub(crate) async fn refuse(&self, request: Request, by: Origin, reason: String) -> Decision {
        self.trial(request).conclude(&Outcome::refusal(by, reason)).await
    }

    fn trial(&self, request: Request) -> Trial<'_> {
        Trial {
            parts: &self.parts,
            request: Arc::new(request),
            tape: Tape::default(),
            case: Case::default(),
        }
    }
}

/// One decision under way.
struct Trial<'a> {
    parts: &'a Arc<Parts>,
    request: Arc<Request>,
    tape: Tape,
    case: Case,
}

impl Trial<'_> {
    async fn apply_rules(&mut self) -> Outcome {
        if let Some(outcome) = self.sprint() {
            return outcome;
        }
        let limit = self.parts.limits.deadline;
        let deadline = Deadline::after(limit);
        let work = {
            let (parts, request) = (self.parts.clone(), self.request.clone());
            let (deadline, tape) = (deadline.clone(), self.tape.clone());
            move || {
                let mut case = Case::default();
                (rules::apply(&parts, parts.limits, &request, &deadline, &tape, &mut case), case)
            }
        };
        let done = match &self.parts.lane {
            Some(lane) => lane.run(&deadline, work).await,
            None => self.parts.threads.run(&deadline, work).await,
        };
        match done {
            Ok((result, case)) => {
                self.case = case;
                result.unwrap_or_else(|error| Outcome::fault(format_args!("{error:#}")))
            }
            Err(stopped) => Outcome::fault(format_args!(
                "the rulesets gave no answer: {stopped}. They have {limit:?}; try again, and if it \
                 recurs, check the disk and the config's `components`"
            )),
        }
    }

    /// Applies the rules on this thread, if the lane's small budget is enough.
    fn sprint(&mut self) -> Option<Outcome> {
        let lane = self.parts.lane.as_ref()?;
        let has_components =
            self.parts.preloaded.as_ref().is_some_and(|it| !it.rulesets.is_empty());
        let (tape, mut case) = (Tape::default(), Case::default());
        let outcome = lane.sprint(&self.parts.limits, has_components, |limits| {
            let deadline = Deadline::after(limits.deadline);
            let apply =
                || rules::apply(self.parts, limits, &self.request, &deadline, &tape, &mut case);
            catch_unwind(AssertUnwindSafe(apply)).ok()?.ok()
        })?;
        (self.tape, self.case) = (tape, case);
        Some(outcome)
    }

    async fn settle(mut self, open: Open, ask: Outcome) -> Decision {
        if let Some(outcome) = self.granted(open).await {
            return self.finish(&outcome).await;
        }
        let triaged = match open.delegable() {
            Some(proof) => self.triage(proof).await,
            None => Triaged::Inward,
        };
        let hearing = match triaged {
            Triaged::Settled(decision) => return *decision,
            Triaged::Inward => None,
            Triaged::Shadow(hearing) => Some(*hearing),
        };
        let outcome = (self.ask_inner(open, ask).await)
            .unwrap_or_else(|error| self.authorizer_failed(&error));
        let Some(hearing) = hearing else { return self.finish(&outcome).await };
        let decision = self.conclude(&outcome).await;
        self.leave_shadow(hearing, &decision);
        decision
    }

    fn authorizer_failed(&mut self, error: &anyhow::Error) -> Outcome {
        self.case.authorizer_failed = true;
        Outcome::fault(format_args!("the authorizer failed: {error:#}"))
    }

    fn leave_shadow(&self, hearing: Hearing, decision: &Decision) {
        let (Some(id), Some(config)) = (&decision.record, self.case.configs.first()) else {
            return;
        };
        let Ok(sealed) = self.record(id.clone(), decision).seal(Vec::new()) else { return };
        let shadow = Shadow { record: sealed.record().clone(), hearing, config: config.clone() };
        match &self.parts.shadows {
            Some(take) => take(shadow),
            None => {
                let gate = Gate { parts: self.parts.clone() };
                tokio::spawn(async move { gate.shadow(shadow).await });
            }
        }
    }

    async fn ask_inner(&mut self, open: Open, outcome: Outcome) -> Result<Outcome> {
        let (request, ask) = (self.request.clone(), self.explain(&outcome));
        let site = self.case.site.as_ref().context("the call's folder is not known")?;
        let question = Question { request: &request, ask: &ask, site, configs: &self.case.configs };
        let authorizer = match self.parts.selector.select(&question)? {
            Inner::Authorizer(authorizer) => authorizer,
            Inner::Caller(handling) => {
                self.case.handling = handling;
                return Ok(outcome);
            }
        };
        isolated(async move {
            let consent = authorizer.authorize(&request, &ask).await?;
            Ok(Outcome::by_authorizer(open, authorizer.role(), consent))
        })
        .await?
    }
}
