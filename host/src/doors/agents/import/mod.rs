//! Converts the agents' own permission rules to toolgate's. `docs/import.md` is the manual.
//!
//! Where a rule has no exact counterpart, an allow gets narrower and an ask or a deny gets wider,
//! or the rule is left out. Either way a [`Note`] says so.

mod claude;
mod codex;
mod found;
mod gemini;
mod gitignore;
mod pi;
mod precedence;
mod regex;
mod settings;
mod starlark;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use self::found::{Found, Source};
pub(crate) use self::found::{Note, Outcome};
pub(crate) use self::precedence::Merged;
use super::Agent;
use super::install::Target;
use crate::base::places::Places;
use crate::stores::config::MAX_CONFIG_BYTES;

/// The agents that have rules of their own.
pub(crate) const AGENTS: [Agent; 3] = [Agent::Claude, Agent::Codex, Agent::Gemini];

/// The rules of some files.
pub(crate) struct Import {
    home: Option<PathBuf>,
    files: Vec<PathBuf>,
    found: Found,
}

impl Import {
    pub(crate) fn new(places: &Places) -> Self {
        Self { home: places.user_home.clone(), files: Vec::new(), found: Found::default() }
    }

    /// The files that were read.
    pub(crate) fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Reads those of an agent's user-level files that exist.
    pub(crate) fn read_user(&mut self, Target { agent, folder }: &Target) -> Result<()> {
        let settings = folder.join("settings.json");
        let settings = Vec::from_iter(settings.symlink_metadata().is_ok().then_some(settings));
        let files = match agent {
            Agent::Claude => settings,
            Agent::Codex => files_in(&folder.join("rules"), "rules")?,
            Agent::Gemini => {
                let mut files = settings.clone();
                let named = match settings.first() {
                    Some(file) => gemini::policy_paths(&read(Agent::Gemini, file)?)?,
                    None => Vec::new(),
                };
                if named.is_empty() {
                    files.extend(files_in(&folder.join("policies"), "toml")?);
                }
                for path in named {
                    let path = crate::base::places::expand_home(&path, self.home.as_deref());
                    match path.context("cannot tell where `policyPaths` leads; set HOME")? {
                        file if file.is_file() => files.push(file),
                        folder => files.extend(files_in(&folder, "toml")?),
                    }
                }
                files
            }
            Agent::Pi => Vec::new(),
        };
        files.iter().try_for_each(|file| self.convert(&read(*agent, file)?, true))
    }

    /// Reads one file. With no `agent`, its name or its keys must tell whose it is.
    pub(crate) fn read_file(
        &mut self,
        agent: Option<Agent>,
        file: &Path,
        users_claude_folder: Option<&Path>,
    ) -> Result<()> {
        let mut source = read(Agent::Claude, &std::path::absolute(file)?)?;
        source.agent = match (agent, &*source.extension()) {
            (Some(agent), _) => agent,
            (None, "rules") => Agent::Codex,
            (None, "toml") => Agent::Gemini,
            (None, _) => match settings::Settings::parse(&source) {
                Ok(settings) if settings.get(&["permissions"]).is_some() => Agent::Claude,
                Ok(settings) if settings.get(&["tools"]).is_some() => Agent::Gemini,
                Err(error) if source.is_json() => return Err(error),
                _ => bail!(
                    "cannot tell whose rules {} holds; name the agent, as in `toolgate import claude --from FILE`",
                    file.display()
                ),
            },
        };
        self.convert(&source, source.file.parent() == users_claude_folder)
    }

    /// The user's config, whose text is `old`, with these rules added.
    pub(crate) fn merge(&self, places: &Places, old: Option<&str>) -> Result<Merged> {
        precedence::merge(&self.found, places, old)
    }

    fn convert(&mut self, source: &Source, is_users: bool) -> Result<()> {
        let (found, home) = (&mut self.found, self.home.as_deref());
        match source.agent {
            Agent::Claude => claude::read(source, is_users, home, found)?,
            Agent::Codex => codex::read(source, found)?,
            Agent::Gemini if source.is_json() => gemini::read_settings(source, home, found)?,
            Agent::Gemini => gemini::read_policy(source, found)?,
            Agent::Pi => {}
        }
        self.files.push(source.file.clone());
        Ok(())
    }
}

fn read(agent: Agent, file: &Path) -> Result<Source> {
    match crate::base::text_file::read(file, MAX_CONFIG_BYTES) {
        Err(error) if error.kind() == ErrorKind::InvalidData => {
            bail!("{} is not UTF-8; save it as that", file.display())
        }
        text => {
            let text = text.with_context(|| format!("cannot read {}", file.display()))?;
            Ok(Source::new(agent, file, &text))
        }
    }
}

fn files_in(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let list = || folder.read_dir()?.map(|entry| Ok(entry?.path())).collect();
    let listed: std::io::Result<Vec<_>> = list();
    let mut files = match listed {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        files => files.with_context(|| format!("cannot read {}", folder.display()))?,
    };
    files.retain(|file| file.extension().is_some_and(|it| it == extension) && !file.is_dir());
    files.sort();
    Ok(files)
}
