//! Shadow hearings, in a process of their own: whoever called `check` is waiting for it to exit.

use std::io::{self, BufWriter, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::mpsc::Receiver;

use anyhow::{Context, Result};
use tokio::runtime;

use crate::base::places::Places;
use crate::gate::{Gate, Shadow};

/// The shadows that a gate has left, and the processes that are hearing earlier ones.
pub(super) struct Backlog {
    places: Places,
    waiting: Receiver<Shadow>,
    workers: Vec<Child>,
}

impl Backlog {
    pub(super) fn new(places: Places, waiting: Receiver<Shadow>) -> Self {
        Self { places, waiting, workers: Vec::new() }
    }

    /// Starts a process on what is waiting, and does not wait for it.
    pub(super) fn hand_over(&mut self) -> Result<()> {
        self.workers.retain_mut(|worker| matches!(worker.try_wait(), Ok(None)));
        let mut waiting = self.waiting.try_iter().peekable();
        if waiting.peek().is_none() {
            return Ok(());
        }
        // A file with no name, since a pipe would block while the model thinks.
        let mut jobs = BufWriter::new(tempfile::tempfile()?);
        serde_json::to_writer(&mut jobs, &self.places)?;
        for shadow in waiting {
            serde_json::to_writer(&mut jobs, &shadow)?;
        }
        jobs.flush()?;
        jobs.rewind()?;
        let mut worker = Command::new(std::env::current_exe()?);
        worker.arg("shadow").stdin(jobs.into_inner()?).stdout(Stdio::null()).stderr(Stdio::null());
        self.workers
            .push(worker.process_group(0).spawn().context("cannot start the judge's shadow")?);
        Ok(())
    }
}

/// `toolgate shadow`: hears the calls that [`Backlog::hand_over`] wrote.
pub(super) fn run() -> Result<ExitCode> {
    let mut jobs = serde_json::Deserializer::from_reader(io::stdin().lock());
    let gate = Gate::builder(serde::Deserialize::deserialize(&mut jobs)?).build()?;
    let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
    for shadow in jobs.into_iter() {
        runtime.block_on(gate.shadow(shadow?))?;
    }
    runtime.shutdown_background();
    Ok(ExitCode::SUCCESS)
}
