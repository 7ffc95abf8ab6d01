//! The flags that say where things are. `install` pins them all, since a repository can set the
//! environment of a hook.

use std::path::{PathBuf, absolute};

use anyhow::Result;

use crate::base::places::Places;

#[derive(clap::Args)]
pub(super) struct Folders {
    /// Keep config and state in this folder [env: TOOLGATE_HOME]
    #[arg(long, global = true, value_name = "DIR")]
    home: Option<PathBuf>,

    /// Keep state in this folder
    #[arg(long, global = true, value_name = "DIR", hide_short_help = true)]
    state: Option<PathBuf>,

    /// The user's home folder. With this, no folder comes from the environment
    #[arg(long, global = true, value_name = "DIR", hide_short_help = true)]
    user_home: Option<PathBuf>,

    /// Pi's agent folder [env: PI_CODING_AGENT_DIR]
    #[arg(long, global = true, value_name = "DIR", hide_short_help = true)]
    pi_agent: Option<PathBuf>,

    /// The temporary folder [env: TMPDIR]
    #[arg(long, global = true, value_name = "DIR", hide_short_help = true)]
    temp: Option<PathBuf>,
}

impl Folders {
    pub(super) fn places(self) -> Result<Places> {
        let given = |path: Option<PathBuf>| path.map(absolute).transpose();
        let found = match given(self.user_home)? {
            Some(home) => Places::from_variables(self.home, |name| {
                (name == "HOME").then(|| home.clone().into())
            })?,
            None => Places::from_env(self.home)?,
        };
        Ok(Places {
            state: given(self.state)?.unwrap_or(found.state),
            pi_agent: given(self.pi_agent)?.or(found.pi_agent),
            temp: given(self.temp)?.or(found.temp),
            ..found
        })
    }
}
