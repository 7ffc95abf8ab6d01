//! The command that an agent runs.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::Parser;

use super::events::{OR_BLOCK, OR_GO_ON};
use crate::base::places::Places;
use crate::doors::agents::Agent;

/// Seconds for a call, in which an ask can wait for a person in another terminal.
pub(super) const TIMEOUT: u64 = 660;
/// What the hook assumes without `--timeout`.
const USUAL_TIMEOUT: u64 = 60;

/// A run of `toolgate hook`.
#[derive(Debug, Clone, PartialEq, Eq, Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
pub(crate) struct Invocation {
    pub(crate) binary: PathBuf,
    #[arg(value_parser = ["hook"])]
    verb: String,
    pub(crate) agent: Agent,
    #[arg(long)]
    pub(crate) home: Option<PathBuf>,
    #[arg(long)]
    pub(crate) state: Option<PathBuf>,
    #[arg(long)]
    pub(crate) user_home: Option<PathBuf>,
    #[arg(long)]
    pub(crate) pi_agent: Option<PathBuf>,
    #[arg(long)]
    temp: Option<PathBuf>,
    #[arg(long, default_value_t = USUAL_TIMEOUT)]
    pub(crate) timeout: u64,
    #[arg(long)]
    pub(crate) headless: bool,
    #[arg(long)]
    pub(crate) widened: bool,
}

impl Invocation {
    /// This binary, pinned to these places.
    pub(crate) fn new(agent: Agent, places: &Places) -> Result<Self> {
        let binary = std::env::current_exe().context("cannot tell where this binary is")?;
        places.user_home.as_ref().context("cannot tell the home folder; set HOME")?;
        let words = [binary.into(), "hook".into(), agent.name().into()];
        let hook = Self::try_parse_from(words.into_iter().chain(places.flags()))?;
        Ok(Self { timeout: TIMEOUT, ..hook })
    }

    /// These words, if they are a run of the hook and no more.
    pub(super) fn of_words(words: Vec<String>) -> Option<Self> {
        // Most commands are another program's, and not worth building a parser for.
        words.iter().any(|word| word == "hook").then(|| Self::try_parse_from(words).ok())?
    }

    /// A command in an agent's settings, if it is toolgate's. A binary of another name is known
    /// by its pins.
    pub(super) fn of_command(command: &str) -> Option<Self> {
        let bare = [OR_BLOCK, OR_GO_ON].into_iter().find_map(|end| command.strip_suffix(end));
        Self::of_words(shlex::split(bare.unwrap_or(command))?).filter(|hook| {
            hook.binary.ends_with("toolgate") || (hook.home.is_some() && hook.user_home.is_some())
        })
    }

    /// The flags that say where things are.
    pub(super) fn pins(&self) -> Vec<OsString> {
        let pins = [
            ("--home", &self.home),
            ("--state", &self.state),
            ("--user-home", &self.user_home),
            ("--pi-agent", &self.pi_agent),
            ("--temp", &self.temp),
        ];
        let pins =
            pins.into_iter().filter_map(|(flag, path)| Some([flag.into(), path.clone()?.into()]));
        pins.flatten().collect()
    }

    /// The hook's own flags.
    pub(super) fn flags(&self) -> Vec<String> {
        let mut flags = vec!["--timeout".into(), self.timeout.to_string()];
        flags.extend(self.headless.then(|| "--headless".into()));
        flags.extend(self.widened.then(|| "--widened".into()));
        flags
    }

    /// The whole command, for a shell.
    pub(crate) fn command(&self) -> Result<String> {
        let start = [self.binary.clone().into(), (&self.verb).into(), self.agent.name().into()];
        let words = texts(start.into_iter().chain(self.pins()))?;
        let command = shlex::try_join(words.iter().chain(&self.flags()).map(String::as_str))?;
        // Agents expand `$NAME` in their settings, whatever the quotes. shlex puts every `$`
        // between single ones, where this parts it from the name.
        Ok(command.replace('$', "$''"))
    }

    /// The advice to register this again, with the same choices.
    pub(crate) fn reinstall(&self) -> String {
        let headless = if self.headless { " --headless" } else { "" };
        let widen = if self.widened { " --widen" } else { "" };
        format!("run `toolgate install {}{headless}{widen}`", self.agent.name())
    }
}

/// Words as JSON can hold them.
pub(super) fn texts(words: impl IntoIterator<Item = OsString>) -> Result<Vec<String>> {
    let refusal = |word| anyhow!("the path {word:?} is not UTF-8, as settings must be; rename it");
    words.into_iter().map(|word| word.into_string().map_err(refusal)).collect()
}
