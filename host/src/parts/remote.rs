//! A call as one gate sends it to another: the body of `POST /v1/decisions`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::decision::Operation;
use crate::stores::audit::Fact;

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
