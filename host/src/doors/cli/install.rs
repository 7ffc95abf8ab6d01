//! `toolgate install` and `toolgate uninstall`.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use super::view::{self, Inert};
use crate::base::deadline::Deadline;
use crate::base::limits::Limits;
use crate::base::places::Places;
use crate::capabilities::facts::workspace_of;
use crate::doors::agents::Agent;
use crate::doors::agents::install::{Change, Invocation, Problem, Target};
use crate::sandbox::Sandbox;

const WIDENED: &str = "Headless, and in accept-edits mode (Shift+Tab), Gemini CLI no longer prompts \
    for commands, edits, fetches or MCP tools. Where the hook does not run or is killed, nothing stops \
    them: under --acp, or in a repository that switches hooks off. `toolgate install gemini` narrows \
    it again.";

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    choice: Choice,

    /// Nobody is at these agents, so raise no prompt
    #[arg(long)]
    headless: bool,

    /// Open Gemini CLI's own rules, so that what toolgate allows runs without a prompt. Where the
    /// hook does not run, nothing then stops a call
    #[arg(long)]
    widen: bool,
}

#[derive(clap::Args)]
pub(super) struct Choice {
    /// The agents [default: each whose settings folder exists]
    #[arg(value_name = "AGENT")]
    agents: Vec<Agent>,

    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,

    #[arg(from_global)]
    user_home: Option<PathBuf>,
}

pub(super) fn install(args: &Args, places: &Places) -> Result<ExitCode> {
    let Args { choice, headless, widen } = args;
    let agents = choice.agents(places)?;
    ensure!(
        !agents.is_empty(),
        "found no agent's settings folder; name one: toolgate install claude|codex|gemini|pi"
    );
    let project = project_folders(&super::working_folder(None).unwrap_or_default(), places);
    let project: Vec<_> = project.iter().map(PathBuf::as_path).collect();
    let is_done = choice.each(&agents, places, |target, out| {
        let mut hook = Invocation::new(target.agent, places)?;
        (hook.headless, hook.widened) = (*headless, *widen && target.agent == Agent::Gemini);
        let earlier = target.survey(&[]).gate;
        let changes = target.install(&hook)?;
        if changes.is_empty() {
            row(out, "unchanged", target.file().display())?;
        }
        choice.apply(&changes, out)?;
        row(out, "hook", hook.command()?)?;
        for note in notes(&hook, earlier.as_ref(), *widen) {
            row(out, "note", note)?;
        }
        if !choice.dry_run {
            conclude(target, &changes, &target.survey(&project).problems, out)?;
        }
        Ok(())
    });
    if is_done.contains(&true) && !choice.dry_run {
        if let Err(error) = compile(places) {
            view::tell("warning", &format!("cannot compile the built-in policies: {error:#}"));
        }
        let _ = writeln!(io::stdout(), "Check it all with `toolgate doctor`.");
    }
    Ok(status(&is_done))
}

pub(super) fn uninstall(choice: &Choice, places: &Places) -> Result<ExitCode> {
    let agents = choice.agents(places)?;
    if agents.is_empty() {
        writeln!(io::stdout(), "Found no agent's settings folder, so there is nothing to remove.")?;
    }
    Ok(status(&choice.each(&agents, places, |target, out| {
        let (changes, problems) = target.uninstall()?;
        if changes.is_empty() {
            row(out, "unchanged", format_args!("toolgate is not in {}", target.file().display()))?;
        }
        choice.apply(&changes, out)?;
        if !choice.dry_run {
            conclude(target, &changes, &problems, out)?;
        }
        Ok(())
    })))
}

/// The folders in which a repository's settings for an agent may be, from `cwd` up to its root.
pub(super) fn project_folders(cwd: &Path, places: &Places) -> Vec<PathBuf> {
    let root = workspace_of(cwd, places.user_home.as_deref());
    let is_inside = |folder: &&Path| root.as_ref().is_some_and(|root| folder.starts_with(root));
    cwd.ancestors().take_while(is_inside).map(Path::to_owned).collect()
}

impl Choice {
    fn agents(&self, places: &Places) -> Result<Vec<Agent>> {
        if !self.agents.is_empty() {
            return Ok(Agent::ALL.into_iter().filter(|it| self.agents.contains(it)).collect());
        }
        // An agent whose folder cannot be told stays in, so that its error is seen.
        let is_missing = |agent| self.target(agent, places).is_ok_and(|it| !it.folder.is_dir());
        let found: Vec<_> = Agent::ALL.into_iter().filter(|agent| !is_missing(*agent)).collect();
        if !found.is_empty() {
            let titles: Vec<_> = found.iter().map(|agent| agent.title()).collect();
            writeln!(io::stdout(), "Found the settings of {}.", titles.join(", "))?;
        }
        Ok(found)
    }

    fn target(&self, agent: Agent, places: &Places) -> Result<Target> {
        Target::find(agent, places, self.user_home.is_none())
    }

    /// Does the work for each agent, whatever became of the one before, and says where it is done.
    fn each(
        &self,
        agents: &[Agent],
        places: &Places,
        work: impl Fn(&Target, &mut Vec<u8>) -> Result<()>,
    ) -> Vec<bool> {
        let one = |agent: &Agent| {
            // Printed afterwards, so that a closed output cannot leave an agent half changed.
            let mut out = Vec::new();
            let result = self.target(*agent, places).and_then(|target| work(&target, &mut out));
            if !out.is_empty() {
                let _ =
                    write!(io::stdout(), "{}\n{}", agent.title(), String::from_utf8_lossy(&out));
            }
            let result = result.context(agent.title());
            result.inspect_err(|error| view::tell("error", &format!("{error:#}"))).is_ok()
        };
        agents.iter().map(one).collect()
    }

    fn apply(&self, changes: &[Change], out: &mut impl Write) -> Result<()> {
        for change in changes {
            let (planned, done) = match (&change.before, &change.after) {
                (None, _) => ("would create", "created"),
                (_, None) => ("would remove", "removed"),
                _ => ("would change", "changed"),
            };
            if self.dry_run {
                row(out, planned, change.file.display())?;
                continue;
            }
            let backup = change.apply()?;
            row(out, done, change.file.display())?;
            if let Some(backup) = backup {
                row(out, "backup", backup.display())?;
            }
        }
        Ok(())
    }
}

fn notes(hook: &Invocation, earlier: Option<&Invocation>, widen: bool) -> Vec<&'static str> {
    let mut notes = Vec::new();
    if earlier.is_some_and(|it| it.headless) && !hook.headless {
        notes.push("The hook is no longer --headless.");
    }
    if earlier.is_some_and(|it| it.widened) && !hook.widened {
        notes.push("Gemini CLI is no longer widened, and its own prompts are back.");
    }
    notes.extend(match (hook.agent, widen) {
        (Agent::Gemini, true) => Some(WIDENED),
        (Agent::Claude, true) => Some("Nothing to widen: toolgate's allow already skips Claude Code's prompt."),
        (Agent::Codex, true) => Some(
            "Not widened: Codex prompts before a command leaves its sandbox, and toolgate does not answer that for you.",
        ),
        (Agent::Pi, true) => Some("Nothing to widen: Pi has no prompt of its own."),
        (_, false) => None,
    });
    if hook.agent == Agent::Gemini {
        notes.push("Gemini CLI runs no hook in a folder that you have not trusted in it.");
    }
    notes
}

/// The steps that are left to the user.
fn conclude(
    target: &Target,
    changes: &[Change],
    problems: &[Problem],
    out: &mut impl Write,
) -> io::Result<()> {
    for Problem { cause, fix, .. } in problems {
        row(out, "to do", format_args!("{cause}: {fix}."))?;
    }
    if !changes.is_empty() {
        row(out, "to do", format_args!("Restart {}, if it is running.", target.agent.title()))?;
    }
    Ok(())
}

/// Fills the code cache, so that the first hook only maps its components.
fn compile(places: &Places) -> Result<()> {
    let sandbox = Sandbox::cached_in(places.state.join("code"))?;
    let deadline = Deadline::after(Limits::default().deadline);
    sandbox.builtin(&deadline)?;
    sandbox.triage(None, &deadline)?;
    Ok(())
}

fn row(out: &mut impl Write, name: &str, text: impl Display) -> io::Result<()> {
    writeln!(out, "  {name:<12} {}", Inert(&text.to_string()))
}

fn status(is_done: &[bool]) -> ExitCode {
    if is_done.contains(&false) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
