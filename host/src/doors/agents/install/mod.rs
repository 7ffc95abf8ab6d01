//! Registering toolgate with an agent, and taking it out again. Both are planned as [`Change`]s
//! first, so a file that cannot be edited stops the work before any other is touched.

mod change;
mod codex_trust;
mod events;
mod invocation;
mod obstacles;
mod pi;
mod settings;
mod widening;

use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

pub(crate) use self::change::Change;
use self::change::{backups, read};
pub(crate) use self::invocation::Invocation;
use self::settings::Settings;
use super::Agent;
use crate::base::places::Places;

/// One agent's user-level settings.
pub(crate) struct Target {
    pub(crate) agent: Agent,
    /// It need not exist.
    pub(crate) folder: PathBuf,
}

/// Something that the user has to see to.
pub(crate) struct Problem {
    /// Whether calls go ungated, or are all blocked, until then.
    pub(crate) is_grave: bool,
    pub(crate) cause: String,
    pub(crate) fix: String,
}

/// What an agent's files say of toolgate.
#[derive(Default)]
pub(crate) struct Survey {
    /// The command that gates calls.
    pub(crate) gate: Option<Invocation>,
    pub(crate) problems: Vec<Problem>,
}

impl Problem {
    pub(crate) fn grave(cause: impl Display, fix: impl Display) -> Self {
        Self { is_grave: true, cause: cause.to_string(), fix: fix.to_string() }
    }

    pub(crate) fn minor(cause: impl Display, fix: impl Display) -> Self {
        Self { is_grave: false, ..Self::grave(cause, fix) }
    }
}

impl Target {
    /// Where the agent looks. Its own variable counts if `heed_environment`.
    pub(crate) fn find(agent: Agent, places: &Places, heed_environment: bool) -> Result<Self> {
        let moved = |name| match std::env::var_os(name).map(PathBuf::from) {
            Some(path) if !heed_environment || path.as_os_str().is_empty() => Ok(None),
            Some(path) if path.is_relative() => {
                bail!("{name} is relative, so it names no one folder; make it absolute")
            }
            path => Ok(path),
        };
        let usual = |name| places.user_home.as_ref().map(|home| home.join(name));
        let folder = match agent {
            Agent::Claude => moved("CLAUDE_CONFIG_DIR")?.or(usual(".claude")),
            Agent::Codex => moved("CODEX_HOME")?.or(usual(".codex")),
            Agent::Gemini => {
                moved("GEMINI_CLI_HOME")?.map(|home| home.join(".gemini")).or(usual(".gemini"))
            }
            Agent::Pi => places.pi_agent.clone(),
        };
        let folder = folder.context("cannot tell where its settings are; set HOME")?;
        Ok(Self { agent, folder })
    }

    /// The file that holds the registration.
    pub(crate) fn file(&self) -> PathBuf {
        self.folder.join(match self.agent {
            Agent::Claude | Agent::Gemini => "settings.json",
            Agent::Codex => "hooks.json",
            Agent::Pi => pi::ENTRY,
        })
    }

    /// The changes that register `hook`. In their order, the agent is never widened under a hook
    /// that does not know it.
    pub(crate) fn install(&self, hook: &Invocation) -> Result<Vec<Change>> {
        let file = self.file();
        if self.agent == Agent::Pi {
            return pi::install(&file, hook);
        }
        let before = read(&file)?;
        let settings = Settings::parse(self.agent, &file, before.as_deref())?;
        settings.register(hook)?;
        if hook.widened
            && let Some(Problem { cause, fix, .. }) = obstacles::find(self, &[]).first()
        {
            bail!("{cause}, so widening would let every call run unchecked; {fix}");
        }
        let registration = Change::new(file, before, Some(settings.text()));
        let policy = widening::set(self, hook.widened)?;
        let changes = if hook.widened { [registration, policy] } else { [policy, registration] };
        Ok(changes.into_iter().flatten().collect())
    }

    /// The changes that remove toolgate, and what they leave to the user.
    pub(crate) fn uninstall(&self) -> Result<(Vec<Change>, Vec<Problem>)> {
        let (file, mut problems) = (self.file(), Vec::new());
        if self.agent == Agent::Pi {
            return Ok((pi::uninstall(&file)?, problems));
        }
        let removal = match read(&file)? {
            Some(text) => self.unregister(text, &mut problems)?,
            None => None,
        };
        Ok((widening::set(self, false)?.into_iter().chain(removal).collect(), problems))
    }

    fn unregister(&self, text: String, problems: &mut Vec<Problem>) -> Result<Option<Change>> {
        let file = self.file();
        let parse = |text: Option<&str>| Settings::parse(self.agent, &file, text);
        let settings = parse(Some(&text))?;
        let entries = settings.entries();
        let Some(hook) = entries.first().map(|entry| &entry.hook) else { return Ok(None) };
        if self.agent == Agent::Codex && entries.iter().any(|entry| entry.precedes_others) {
            problems.push(Problem::grave(
                "another hook in toolgate's group moves up, and Codex trusts hooks by position",
                codex_trust::REVIEW,
            ));
        }
        settings.unregister();
        let rest = settings.text();

        // An edit can reflow what is around it. An earlier text is the one to go back to if
        // installing and uninstalling would leave the same of it.
        let led_here = |earlier: Option<&str>| {
            let Ok(settings) = parse(earlier) else { return false };
            if !settings.entries().is_empty() || settings.register(hook).is_err() {
                return false;
            }
            parse(Some(&settings.text())).is_ok_and(|settings| {
                settings.unregister();
                settings.text() == rest
            })
        };
        let original = match backups(&file).into_iter().rfind(|text| led_here(Some(text))) {
            Some(backup) => Some(backup),
            None if led_here(None) && !file.is_symlink() => None,
            None => return Ok(Change::new(file, Some(text), Some(rest))),
        };
        Ok(Change::new(file, Some(text), original).map(Change::without_backup))
    }

    /// The registration, and what is wrong with it or around it. `project` holds the folders in
    /// which a repository's settings may be.
    pub(crate) fn survey(&self, project: &[&Path]) -> Survey {
        let file = self.file();
        let found = read(&file).and_then(|text| match (self.agent, text) {
            (_, None) => Ok(Survey::default()),
            (Agent::Pi, Some(text)) => pi::survey(&file, &text),
            (agent, Some(text)) => match Settings::parse(agent, &file, Some(&text)) {
                Ok(settings) => Ok(self.survey_hooks(&settings)),
                Err(_) if !text.contains("toolgate") => Ok(Survey::default()),
                Err(error) => Err(error),
            },
        });
        let mut survey = found.unwrap_or_else(|error| Survey {
            gate: None,
            problems: vec![Problem::grave(format_args!("{error:#}"), "see to that file first")],
        });
        if survey.gate.is_some() {
            survey.problems.extend(obstacles::find(self, project));
        }
        survey.problems.extend(widening::mismatch(self, survey.gate.as_ref()));
        survey
    }

    fn survey_hooks(&self, settings: &Settings) -> Survey {
        let entries = settings.entries();
        let mut survey = events::survey(self.agent, &entries);
        if self.agent == Agent::Codex {
            survey.problems.extend(codex_trust::problem(self, &entries));
        }
        survey
    }
}
