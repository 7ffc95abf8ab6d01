//! A call from another machine, with what its sender tells of that machine.

use std::path::{Component, Path, PathBuf};

use crate::base::places::may_be_root;
use crate::base::request::{Request, Site};
use crate::parts::offline::Recorded;
pub(super) use crate::parts::remote::Call;

/// Stands for a home folder that was not told, so that `~` is still known for what it is.
const SOME_HOME: &str = "/home/user";

impl Call {
    /// An error is for the sender to mend.
    pub(super) fn open(self) -> Result<(Request, Recorded), String> {
        if self.tool.is_empty() || !self.input.is_object() {
            return Err("`tool` must name a tool, and `input` must be an object".into());
        }
        let cwd = absolute("cwd", &self.cwd)?;
        let home = self.home.map_or_else(|| Ok(home_of(&cwd)), |home| absolute("home", &home))?;
        let workspace =
            self.workspace.map_or_else(|| Ok(cwd.clone()), |it| absolute("workspace", &it))?;
        let all = |name, paths: Vec<String>| {
            paths.iter().map(|it| absolute(name, it)).collect::<Result<_, _>>()
        };
        let site = Site {
            workspace: may_be_root(workspace.as_ref(), Some(home.as_ref())).then_some(workspace),
            own_files: all("own_files", self.own_files)?,
            scratch: all("scratch", self.scratch)?,
            agent_folders: all("agent_folders", self.agent_folders)?,
            state: vec![format!("{home}/.local/state/toolgate")],
            home: Some(home),
            cwd: cwd.clone(),
            ..Site::default()
        };
        let Self { id, user_messages, client, agent, session, .. } = self;
        let request = Request {
            id,
            user_messages,
            client,
            agent,
            session,
            ..Request::new(self.tool, self.input, cwd)
        };
        Ok((request, Recorded::told(site, self.facts)))
    }
}

/// By its spelling alone.
fn absolute(name: &str, path: &str) -> Result<String, String> {
    if !path.starts_with('/') {
        return Err(format!("`{name}` must be an absolute path"));
    }
    let mut plain = PathBuf::new();
    for part in Path::new(path).components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    Ok(plain.to_string_lossy().into_owned())
}

fn home_of(cwd: &str) -> String {
    match Vec::from_iter(cwd.split('/').skip(1).take(2))[..] {
        [top @ ("home" | "Users"), user] => format!("/{top}/{user}"),
        ["root", ..] => "/root".into(),
        _ => SOME_HOME.into(),
    }
}
