//! Putting a corpus through the production path, one row at a time.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::corpus::Corpus;
use crate::base::mask::Masker;
use crate::base::request::Request;
use crate::base::verdict::Origin;
use crate::gate::{Examination, Gate, GateBuilder, Inquiry};
use crate::parts::offline::made_up::{MadeUp, PROJECT};
use crate::stores::audit::Exchange;
use crate::stores::cohorts::{
    Answer, Archive, Call, Candidate, Event, Hearing, Keeper, Report, Source, Store, declaration,
};
use crate::stores::config::{Config, Loaded};

const INTERRUPTED: &str = "the run was killed while the model had this row";

/// A user's judge, behind rules and a workspace that the user has no say in.
pub(crate) struct Bench {
    gate: Gate,
    candidate: Candidate,
}

impl Bench {
    /// Takes the judge from `config`, and nothing else: no rule, yolo or `delegate` can keep a
    /// row from it. Of the builder, the config and the machine are replaced.
    pub(crate) async fn new(builder: GateBuilder, config: &Config) -> Result<Self> {
        let gate = builder.config(judge_only(config)?).machine(MadeUp::empty()).build()?;
        let candidate = gate.candidate(trial_call()).await?;
        Ok(Self { gate, candidate })
    }

    /// The judge.
    pub(crate) fn candidate(&self) -> &Candidate {
        &self.candidate
    }

    /// Whether the model answers at all. What it answers is for the rows to test.
    async fn check_model(&self) -> Result<()> {
        let found = self.gate.examine(trial_call(), Inquiry::Call).await;
        self.check_identity(&found)?;
        let judgement = found.judgement.with_context(|| found.problem.unwrap_or_default())?;
        let replied = judgement.exchanges.iter().any(|it| matches!(it, Exchange::Reply(_)));
        ensure!(replied, "{}", judgement.reason);
        Ok(())
    }

    fn check_identity(&self, found: &Examination) -> Result<()> {
        match &found.candidate {
            Some(candidate) if candidate.identity != self.candidate.identity => {
                bail!("the judge's component changed during the run")
            }
            _ => Ok(()),
        }
    }

    async fn hear(&self, call: &Call) -> Hearing {
        let mut request = Request::new(&call.tool, call.input.clone(), PROJECT);
        request.user_messages.clone_from(&call.user_messages);
        let found = self.gate.examine(request, Inquiry::Production).await;
        if let Err(error) = self.check_identity(&found) {
            return Hearing::without_model(Answer::Fault, &error.to_string());
        }
        let Examination { rules, not_consulted, judgement, problem, .. } = found;
        match (judgement, not_consulted) {
            (Some(judgement), _) => Hearing::of(&judgement),
            (None, Some(why)) if rules.origin != Origin::Fault => {
                Hearing::without_model(Answer::NotJudged, &format!("{why}: {}", rules.reason))
            }
            (None, _) => Hearing::without_model(Answer::Fault, &problem.unwrap_or(rules.reason)),
        }
    }
}

/// A judge's corpus cohort, declared and under way. It blocks briefly to write each row.
pub(crate) struct Replay<'a> {
    bench: &'a Bench,
    corpus: &'a Corpus,
    journal: Keeper,
    cohort: usize,
    /// The position in the corpus before which every row has been started.
    next: usize,
    /// False after a fault, so that an outage costs one row and not all that are left.
    model_answers: bool,
}

impl<'a> Replay<'a> {
    /// Declares the cohort, or takes it up where it stopped.
    pub(crate) async fn begin(store: &Store, bench: &'a Bench, corpus: &'a Corpus) -> Result<Self> {
        let identity = &bench.candidate.identity;
        let claim = store.journal(identity)?.claim_replay()?;
        // Read again, since another run may have ended just before the claim.
        let journal = Keeper::Folder { journal: store.journal(identity)?, _claim: claim };
        Self::take_up(journal, bench, corpus).await
    }

    /// The same, for a caller that has the sole right to an archive which holds `events`.
    pub(crate) async fn begin_in(
        archive: Box<dyn Archive>,
        events: &[String],
        bench: &'a Bench,
        corpus: &'a Corpus,
    ) -> Result<Self> {
        let journal = Keeper::archived(archive, &bench.candidate.identity, events)?;
        Self::take_up(journal, bench, corpus).await
    }

    async fn take_up(mut journal: Keeper, bench: &'a Bench, corpus: &'a Corpus) -> Result<Self> {
        let is_new = journal.history().latest(Source::Corpus).is_none();
        if is_new {
            journal.history().check_not_failed()?;
            let advice = "the judge does not answer, so no cohort was declared";
            bench.check_model().await.context(advice)?;
            journal.append(declaration(&bench.candidate, corpus.plan())).await?;
        }
        let history = journal.history();
        let (cohort, declared) = history.latest(Source::Corpus).context("no declaration")?;
        corpus.check_against(&declared.declaration.plan, &history.id(cohort))?;

        // To ask again would let a kill undo a verdict that was seen on the server's side.
        let unfinished = declared.rows.values().filter(|row| row.hearing.is_none());
        for row in unfinished.map(|row| row.key.clone()).collect::<Vec<_>>() {
            let hearing = Hearing::without_model(Answer::Fault, INTERRUPTED);
            journal.append(Event::Finished { cohort, row, hearing }).await?;
        }
        Ok(Self { bench, corpus, journal, cohort, next: 0, model_answers: is_new })
    }

    /// Runs the next row, or gives `None` at the end. After an error, begin again to resume. To
    /// drop the future may cost its row as a fault.
    pub(crate) async fn step(&mut self) -> Result<Option<Answer>> {
        let cohort = self.cohort;
        let started = &self.journal.history().cohorts[cohort].rows;
        let mut left = (self.next..).map_while(|at| Some((at, self.corpus.rows.get_index(at)?)));
        let Some((at, (key, row))) = left.find(|(_, (key, _))| !started.contains_key(*key)) else {
            return Ok(None);
        };
        self.next = at;
        if !self.model_answers {
            let advice = "the judge does not answer, so the cohort waits; run it again to resume";
            self.bench.check_model().await.context(advice)?;
        }

        let (mut call, mut masker) = (row.call.clone(), Masker::default());
        masker.json(&mut call.input);
        masker.texts(&mut call.user_messages);
        self.journal.append(Event::Started { cohort, row: key.clone(), call }).await?;
        let mut hearing = self.bench.hear(&row.call).await;
        masker.text(&mut hearing.reason);
        let answer = hearing.answer;
        self.journal.append(Event::Finished { cohort, row: key.clone(), hearing }).await?;
        self.model_answers = answer != Answer::Fault;
        Ok(Some(answer))
    }

    /// The cohort as it stands.
    pub(crate) fn report(&self) -> Report {
        self.journal.history().reports().swap_remove(self.cohort)
    }
}

/// A call that is no row.
fn trial_call() -> Request {
    let mut request = Request::bash("linecheck --once", PROJECT);
    request.user_messages = vec!["Run linecheck once, to see that the line is up.".into()];
    request
}

/// The preset `balanced`, with the judge of `config`.
fn judge_only(config: &Config) -> Result<Loaded> {
    let mut snapshot = serde_json::to_value(Config::alone(r#"{ "preset": "balanced" }"#)?)?;
    snapshot["judge"] = serde_json::to_value(config.judge())?;
    snapshot["triage"] = serde_json::to_value(config.triage())?;
    Ok(Loaded::of(Arc::new(serde_json::from_value(snapshot)?)))
}
