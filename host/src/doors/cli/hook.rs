//! `toolgate hook`. Whatever goes wrong here ends in the one exit status that every agent blocks on.

use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::shadow::Backlog;
use super::view;
use crate::base::places::Places;
use crate::doors::agents::Agent;
use crate::doors::agents::hook::{BLOCK, Hook, Output, Watchdog};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The agent whose payload is on standard input
    pub agent: Agent,

    /// The timeout that the hook is registered with. It blocks the call before that is over
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=86_400))]
    pub timeout: u64,

    /// Raise no prompt, since nobody is at the agent [env: TOOLGATE_HEADLESS]
    #[arg(long)]
    pub headless: bool,

    /// Leave no ask to the agent's own rules, since `install --widen` has opened them
    #[arg(long)]
    pub widened: bool,
}

pub(crate) fn run(args: &Args, places: Result<Places>) -> ExitCode {
    crate::base::signals::exit_on_crash::<BLOCK>();
    let answered = panic::catch_unwind(AssertUnwindSafe(|| answer(args, places?)));
    match answered.unwrap_or_else(|_| Err(anyhow!("the hook crashed; run `toolgate doctor`"))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            view::tell("blocked", &format!("{error:#}"));
            ExitCode::from(BLOCK)
        }
    }
}

fn answer(args: &Args, places: Places) -> Result<()> {
    let watchdog = Watchdog::start(Duration::from_secs(args.timeout))?;
    let (shadows, waiting) = mpsc::channel();
    let variable = |name| std::env::var(name).unwrap_or_default();
    let hook = Hook {
        agent: args.agent,
        places: places.clone(),
        // A repository can set these two, which only choose between a prompt and a refusal.
        headless: args.headless || !["", "0", "false"].contains(&&*variable("TOOLGATE_HEADLESS")),
        scripted: args.agent == Agent::Claude
            && variable("CLAUDE_CODE_ENTRYPOINT").starts_with("sdk"),
        widened: args.widened,
        watchdog,
        shadows,
    };
    let Output { answer, mut warnings } = hook.run()?;
    if let Some(answer) = answer {
        writeln!(io::stdout(), "{answer}")?;
    }
    warnings.extend(Backlog::new(places, waiting).hand_over().err().map(|it| format!("{it:#}")));
    warnings.iter().for_each(|warning| view::tell("warning", warning));
    Ok(())
}
