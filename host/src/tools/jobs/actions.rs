//! Carrying out what was admitted.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde_json::json;
use uuid::Uuid;

use super::admission::Order;
use super::doctor::Checkup;
use super::redact::Secrets;
use super::report::{Answer, Body, Changes, Report, Summary};
use super::store::{self, Job, Root, Spec, State};
use super::{Action, Jobs, processes, supervisor};

const POLL: Duration = Duration::from_millis(25);
/// For a supervisor to end its job and save the diff.
const ENDING: Duration = Duration::from_secs(30);
const LISTED: usize = 20;

pub(super) fn carry_out(jobs: &Jobs, root: &Root, mut order: Order) -> Result<Report> {
    let task = order.arguments.task.take().unwrap_or_default();
    let job = match order.action {
        Action::Start => Some(start(jobs, root, &order, &task)?),
        _ => order.facts.job.take(),
    };
    let Order { action, arguments, disposition, reason, config, warnings, lock, .. } = order;
    let mut body = Body::default();
    let Some(job) = job else {
        let all: Vec<_> =
            root.jobs().filter(|job| jobs.lists(job)).map(|job| Summary::of(&job)).collect();
        // Those that need attention are never left out.
        let older = all.len().saturating_sub(LISTED);
        let listed = all
            .into_iter()
            .enumerate()
            .filter(|(at, it)| *at >= older || it.state.is_alive() || it.state == State::Orphaned);
        body.jobs = Some(listed.map(|(_, summary)| summary).collect());
        body.checkup =
            (action == Action::Doctor).then(|| Checkup::of(jobs, root, &config, warnings));
        return Ok(Report { action, disposition, body });
    };

    if matches!(action, Action::Start | Action::Send | Action::Cancel) {
        let event = json!({ "time": Timestamp::now(), "event": action, "disposition": disposition, "reason": reason });
        job.append("events.jsonl")?.write_all(format!("{event}\n").as_bytes())?;
    }
    match action {
        Action::Send => job.add_turn(&task)?,
        Action::Cancel | Action::Cleanup => job.dir.write("cancel", "")?,
        _ => {}
    }
    drop(lock);
    wait(Duration::from_secs(arguments.wait_seconds.unwrap_or(0)), || !Summary::of(&job).busy);

    match action {
        Action::Start | Action::Send | Action::Result => {
            body.answer = Some(Answer::of(&job, arguments.turn.map(|turn| turn as usize))?);
        }
        Action::Changes => {
            refresh(&job)?;
            let ended = |error: anyhow::Error| match job.status().reason {
                Some(reason) => anyhow::anyhow!("the job has no diff: {reason}"),
                None => error,
            };
            body.changes = Some(Changes::of(&job).map_err(ended)?);
        }
        Action::Cancel => end(&job, true)?,
        Action::Cleanup => {
            end(&job, false)?;
            root.remove(&job).with_context(|| format!("cannot remove {}", job.path.display()))?;
            body.removed = Some(job.id);
            return Ok(Report { action, disposition, body });
        }
        Action::Doctor | Action::Status => {}
    }
    body.job = Some(Summary::of(&job));
    Ok(Report { action, disposition, body })
}

fn start(jobs: &Jobs, root: &Root, order: &Order, task: &str) -> Result<Job> {
    let operator = order.config.jobs();
    let mark = Uuid::new_v4().simple().to_string();
    let admitted = || {
        let (name, folder) = (order.profile.clone()?, order.facts.folder.as_ref()?);
        let repository = folder.repository.clone()?;
        Some(Spec {
            version: store::VERSION,
            created: Timestamp::now(),
            profile: operator.profiles.get(&name)?.clone(),
            profile_name: name,
            executable: operator.executable.clone()?,
            env: operator.env.clone(),
            folder: folder.path.strip_prefix(&repository.root).ok()?.to_owned(),
            repository,
            config_home: jobs.cwd.clone(),
            config_file: jobs.config_file.clone(),
            secrets: Secrets::of(&operator.env).fingerprint(&mark),
            mark,
        })
    };
    let (job, alive) = root.create(admitted().context("the admission is incomplete")?, task)?;

    // It inherits the lock, so there is no moment at which the job looks orphaned.
    let mut supervisor = Command::new(std::env::current_exe()?);
    supervisor.args(jobs.places.flags()).args(["supervise", &job.id]).current_dir(&job.path);
    supervisor.stdin(alive).stdout(Stdio::null()).stderr(job.append("stderr.log")?);
    let spawned = supervisor.spawn().inspect_err(|_| drop(root.remove(&job)));
    let mut supervisor = spawned.context("cannot start the job's supervisor")?;
    std::thread::spawn(move || supervisor.wait());
    Ok(job)
}

/// Brings the diff up to date, since a command may have gone on writing after its turn.
fn refresh(job: &Job) -> Result<()> {
    match job.status().state {
        State::Orphaned => supervisor::save_changes(job),
        State::Idle => {
            job.dir.write("refresh", "")?;
            let is_done = || !job.dir.exists("refresh") || job.status().state != State::Idle;
            wait(ENDING, is_done).then_some(()).context("the diff is not ready yet; try again")
        }
        _ => Ok(()),
    }
}

/// Waits for the supervisor to end the job, and does it in its stead if it has died.
fn end(job: &Job, keep_diff: bool) -> Result<()> {
    ensure!(wait(ENDING, || !job.is_supervised()), "the job has not ended yet; try again");
    let mut status = job.status();
    if status.state == State::Orphaned {
        let ended = processes::end_marked(&job.spec.mark);
        let failed = keep_diff.then(|| supervisor::save_changes(job).err()).flatten();
        let saved = failed.map(|error| format!("; no new diff was saved: {error:#}"));
        status.state = State::Cancelled;
        status.reason = Some(format!(
            "it was orphaned, and had {ended} processes left{}",
            saved.unwrap_or_default()
        ));
        job.set_status(&status)?;
    }
    Ok(())
}

fn wait(time: Duration, is_done: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !is_done() {
        if start.elapsed() >= time {
            return false;
        }
        std::thread::sleep(POLL);
    }
    true
}
