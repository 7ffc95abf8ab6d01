//! The flags that select a config, for commands that look at one without deciding a call.

use std::path::PathBuf;
use std::time::Instant;

use crate::stores::config::{Global, Loaded, Loader, Scope};
use crate::{Limits, LocalMachine, Machine, Places, Request};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Selection {
    /// Use this file in place of the global config, and trust it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// The folder whose config counts too [default: the current one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,

    /// Apply this agent's own config too
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,

    /// Leave out Pi's own config files, as other agents do
    #[arg(long)]
    no_pi_files: bool,
}

impl Selection {
    pub fn load(self, places: &Places) -> Result<Loaded> {
        let request = Request::bash("", super::working_folder(self.cwd.as_ref())?);
        let deadline = Instant::now() + Limits::default().deadline;
        let site = LocalMachine::new(places.clone()).locate(&request, deadline)?;
        let file = self.config.map(std::path::absolute).transpose()?;
        Ok(Loader::new(places.clone()).load(&Scope {
            cwd: site.cwd.into(),
            workspace: site.workspace.map(PathBuf::from),
            client: None,
            agent_name: self.agent,
            read_pi_files: !self.no_pi_files,
            global: file.map_or(Global::Default, Global::File),
        })?)
    }
}
