//! A call from another machine, with what its sender tells of that machine.

use std::path::{Component, Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::decision::Operation;
use crate::base::request::{Request, Site};
use crate::capabilities::facts::may_be_root;
use crate::stores::audit::Fact;
use crate::tools::replay::Recorded;

/// Stands for a home folder that was not told, so that `~` is still known for what it is.
const SOME_HOME: &str = "/home/user";

/// A tool call. Other fields are ignored, `config` among them.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(expecting = "a request: an object with \"tool\", \"input\" and \"cwd\"")]
pub(crate) struct Call {
    /// Any value. The decision repeats it.
    #[serde(default)]
    pub(crate) id: Value,
    /// Pi's name for the tool: `bash`, `read`, `write`, `edit`, `mcp` and so on.
    pub(crate) tool: String,
    /// Its input, an object.
    pub(crate) input: Value,
    /// The absolute folder that the call starts in.
    pub(crate) cwd: String,
    /// The root of the workspace. The default is `cwd`.
    pub(crate) workspace: Option<String>,
    /// The user's home folder. By default it is guessed from `cwd`.
    pub(crate) home: Option<String>,
    /// The user's own turns, oldest first, for the judge.
    #[serde(default)]
    pub(crate) user_messages: Vec<String>,
    /// The agent program, for the log.
    pub(crate) client: Option<String>,
    /// The subagent, for the log.
    pub(crate) agent: Option<String>,
    /// The agent's session, for the log and the judge's breaker.
    pub(crate) session: Option<String>,
    /// Answers about the disk, as an audit record has them. Without one, the worse case counts.
    #[serde(default)]
    pub(crate) facts: Vec<Fact>,
    /// Files that the agent created in this session.
    #[serde(default)]
    pub(crate) own_files: Vec<String>,
    /// Temporary folders beyond the well-known ones.
    #[serde(default)]
    pub(crate) scratch: Vec<String>,
    /// The folders of Pi's own settings and skills.
    #[serde(default)]
    pub(crate) agent_folders: Vec<String>,
    /// The operations that the sender's own rules ask about. The tenant's rules cannot allow them,
    /// and its judge only where their `hold` is `judge`.
    #[serde(default)]
    pub(crate) asked: Vec<Operation>,
    /// How long an ask may wait for an approver, 600 at most. By default it is returned at once.
    #[serde(default)]
    pub(crate) wait_seconds: u64,
}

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
