//! `toolgate cohort`.

mod label;
mod replay;
mod show;

use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::Subcommand;
use tokio::runtime;

use super::selection::Selection;
use super::view;
use crate::base::places::Places;
use crate::gate::Gate;
use crate::stores::cohorts::{Report, Status, Store, Thresholds};
use crate::stores::config::JudgeMode;
use crate::tools::cohort::{Bench, Corpus};

const FAILED: u8 = 1;
const OPEN: u8 = 3;
/// Apart from `FAILED`, so that CI can tell a bad judge from a bad day.
const TROUBLE: u8 = 4;

#[derive(clap::Args)]
#[command(after_help = "Exit status of run and report: 0 passed, 1 failed, 2 usage, 3 still \
                        open or no cohort, 4 could not be done.")]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Replay the corpus through the judge, or resume doing so, and report
    Run {
        /// Add the rows of this file to the shipped ones
        #[arg(long, value_name = "FILE")]
        corpus: Vec<PathBuf>,
        #[command(flatten)]
        judge: Selection,
        #[command(flatten)]
        output: Output,
    },
    /// Declare a cohort of the judge's next hearings in shadow
    Declare {
        /// Take the rows from shadow; `run` declares a corpus cohort itself
        #[arg(long, required = true)]
        live: bool,
        /// How many rows the cohort takes, no more and no fewer
        #[arg(long, value_name = "N")]
        #[arg(value_parser = clap::value_parser!(u16).range(1..=Store::MAX_ROWS as i64))]
        rows: u16,
        #[command(flatten)]
        judge: Selection,
        #[command(flatten)]
        output: Output,
    },
    /// Say, for each live row, whether it should be allowed, and only then see the verdict
    Label {
        /// A cohort's id [default: the configured judge's live cohort]
        id: Option<String>,
        #[command(flatten)]
        judge: Selection,
    },
    /// Show a cohort's results
    Report {
        /// A cohort's id, or the start of an identity [default: the configured judge]
        id: Option<String>,
        #[command(flatten)]
        judge: Selection,
        #[command(flatten)]
        output: Output,
    },
    /// List the cohorts of every judge, oldest first
    List {
        #[command(flatten)]
        output: Output,
    },
}

#[derive(clap::Args)]
struct Output {
    /// Print each report as one line of JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: Args, places: Result<Places>) -> Result<ExitCode> {
    let result = places.and_then(|places| {
        // Never dropped, since that would wait for a blocked call that the gate has abandoned.
        let runtime =
            ManuallyDrop::new(runtime::Builder::new_current_thread().enable_all().build()?);
        runtime.block_on(dispatch(args.command, &places))
    });
    let is_broken_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    result.or_else(|error| {
        if error.downcast_ref().is_some_and(is_broken_pipe) {
            return Err(error);
        }
        view::tell("error", &format!("{error:#}"));
        Ok(ExitCode::from(TROUBLE))
    })
}

async fn dispatch(command: Command, places: &Places) -> Result<ExitCode> {
    let store = Store::new(places);
    match command {
        Command::Run { corpus, judge, output } => {
            let corpus = Corpus::load(&corpus)?;
            let (bench, _) = judge.bench(places).await?;
            output.conclude(&[replay::run(&store, &bench, &corpus).await?])
        }
        Command::Declare { rows, judge, output, .. } => {
            let (bench, mode) = judge.bench(places).await?;
            let report = store.declare_live(bench.candidate(), rows.into())?;
            warn_of_live(&report, mode);
            output.each(&[report], show::declared)?;
            Ok(ExitCode::SUCCESS)
        }
        Command::Label { id, judge } => {
            label::run(&store, &judge.identity(id.as_deref(), &store, places).await?)?;
            Ok(ExitCode::SUCCESS)
        }
        Command::Report { id, judge, output } => {
            let mut reports =
                store.reports(&judge.identity(id.as_deref(), &store, places).await?)?;
            if let Some((_, number)) = id.as_deref().and_then(|id| id.split_once('-')) {
                reports.retain(|report| report.id.ends_with(&format!("-{number}")));
                ensure!(!reports.is_empty(), "there is no such cohort; see `toolgate cohort list`");
            }
            if reports.is_empty() {
                view::tell("note", "this judge has no cohort; run `toolgate cohort run`");
            }
            output.conclude(&reports)
        }
        Command::List { output } => list(&store, &output),
    }
}

fn warn_of_live(report: &Report, mode: JudgeMode) {
    if mode != JudgeMode::Shadow {
        view::tell("warning", "rows come only from shadow; set `judge.mode` to \"shadow\"");
    }
    let Thresholds { min_should_not_allow, min_right_allows, .. } = report.thresholds;
    let fewest = min_should_not_allow + min_right_allows;
    if report.planned < fewest {
        view::tell("warning", &format!("under {fewest} rows, a cohort can fail but cannot pass"));
    }
}

/// One damaged journal does not hide the others.
fn list(store: &Store, output: &Output) -> Result<ExitCode> {
    let (mut reports, mut code) = (Vec::new(), ExitCode::SUCCESS);
    for identity in store.identities()? {
        match store.reports(&identity) {
            Ok(found) => reports.extend(found),
            Err(error) => {
                view::tell("error", &format!("{error:#}"));
                code = ExitCode::from(TROUBLE);
            }
        }
    }
    reports.sort_by_key(|report| report.declared);
    output.each(&reports, show::line)?;
    Ok(code)
}

impl Selection {
    async fn bench(self, places: &Places) -> Result<(Bench, JudgeMode)> {
        let loaded = self.load(places)?;
        loaded.warnings.iter().for_each(|warning| view::tell("warning", warning));
        let judge = loaded.trusted.judge();
        ensure!(judge.model.is_some(), "the config names no judge; set `judge.model`");
        Ok((Bench::new(Gate::builder(places.clone()), &loaded.trusted).await?, judge.mode))
    }

    /// The identity that `id` starts with, or else the configured judge's.
    async fn identity(self, id: Option<&str>, store: &Store, places: &Places) -> Result<String> {
        let Some(id) = id else {
            return Ok(self.bench(places).await?.0.candidate().identity.clone());
        };
        let start = id.split_once('-').map_or(id, |(start, _)| start);
        let mut found = store.identities()?.into_iter().filter(|it| it.starts_with(start));
        match (found.next(), found.next()) {
            (Some(identity), None) => Ok(identity),
            (None, _) => bail!("there is no cohort {id}; see `toolgate cohort list`"),
            (Some(_), Some(_)) => bail!("{id} could name several judges; give more of it"),
        }
    }
}

impl Output {
    fn each(
        &self,
        reports: &[Report],
        text: fn(&mut dyn Write, &Report) -> io::Result<()>,
    ) -> io::Result<()> {
        let out = &mut io::stdout().lock();
        (reports.iter())
            .try_for_each(|it| if self.json { view::json_line(out, it) } else { text(out, it) })
    }

    /// Prints the reports of one judge, for which one pass is enough.
    fn conclude(&self, reports: &[Report]) -> Result<ExitCode> {
        self.each(reports, show::report)?;
        let any = |status| reports.iter().any(|report| report.status == status);
        Ok(if any(Status::Passed) {
            ExitCode::SUCCESS
        } else if any(Status::Open) || reports.is_empty() {
            ExitCode::from(OPEN)
        } else {
            ExitCode::from(FAILED)
        })
    }
}
