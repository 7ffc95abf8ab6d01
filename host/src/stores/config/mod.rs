//! Layered JSONC config: a superset of pi-permission-system's, in which key order is meaning.
//!
//! A [`Loader`] finds the files of a [`Scope`], checks each as a layer, and merges them into a
//! [`Config`]. `docs/config.md` is the manual.

mod auto_review;
mod cache;
mod document;
pub(crate) mod edit;
mod error;
mod file;
mod front_matter;
mod hosted;
pub(crate) mod jobs;
mod jsonc;
mod judge;
mod layer;
mod lint;
mod loader;
mod merged;
mod node;
mod parent;
mod replacement;
mod sheet;
mod sources;
#[cfg(test)]
mod tests;
pub(crate) mod trust;
mod values;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha2::{Digest, Sha256};

pub(crate) use self::document::{ComponentEntry, Preset, schema};
pub use self::error::ConfigError;
pub(crate) use self::hosted::{Hosted, Offer};
pub(crate) use self::judge::{Judge, JudgeApi, JudgeMode, MaxTokensField};
use self::layer::Layer;
pub(crate) use self::lint::lint;
pub use self::loader::Loader;
pub use self::merged::Config;
pub(crate) use self::merged::Rule;
pub(crate) use self::parent::{Parent, Sending, is_loopback};
pub(crate) use self::replacement::Replacement;
pub(crate) use self::sheet::{Sheet, places_of_config};
use self::sources::Source;
pub(crate) use self::values::{CLASSES, Either};
pub(crate) use crate::base::request::Global;

/// The largest config file, or inline config, in bytes.
pub(crate) const MAX_CONFIG_BYTES: u64 = 4 << 20;

/// What selects the config for a call.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Scope {
    /// The absolute folder that the call starts in. Pi's project files are looked for here.
    pub cwd: PathBuf,
    /// The workspace root. toolgate's project files are looked for here, else in `cwd`.
    pub workspace: Option<PathBuf>,
    /// The agent program, such as `claude`. It selects per-agent layers, before `agent_name`'s.
    pub client: Option<String>,
    /// Selects the per-agent layers.
    pub agent_name: Option<String>,
    /// Whether the files of pi-permission-system and pi-permission-auto-review count.
    pub read_pi_files: bool,
    /// The source of the global layer.
    pub global: Global,
}

impl Scope {
    /// The scope of a call in `cwd`, with no workspace and no agent.
    pub(crate) fn at(cwd: impl Into<PathBuf>) -> Self {
        Self {
            cwd: cwd.into(),
            workspace: None,
            client: None,
            agent_name: None,
            read_pi_files: false,
            global: Global::Default,
        }
    }

    /// The folder that holds `.toolgate`, and under which trust is recorded.
    fn root(&self) -> &Path {
        self.workspace.as_deref().unwrap_or(&self.cwd)
    }
}

/// The config of one scope.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Loaded {
    /// The layers that the user wrote or trusts. Nothing in it depends on an untrusted file.
    pub trusted: Arc<Config>,
    /// Present when the repository has config that is not trusted: all layers, less that config's
    /// components and judge. The gate decides with both, and the stricter answer wins.
    pub with_untrusted: Option<Arc<Config>>,
    /// A config that the others can only tighten, such as a job's profile.
    pub ceiling: Option<Arc<Config>>,
    /// What the user should know, though it does not stop a decision.
    pub warnings: Vec<String>,
    /// Every file that config or a component is or could be read from, and the folders of
    /// per-agent files.
    pub files: Vec<PathBuf>,
}

impl Loaded {
    /// One config, from no file.
    pub fn of(trusted: Arc<Config>) -> Self {
        Self {
            trusted,
            with_untrusted: None,
            ceiling: None,
            warnings: Vec::new(),
            files: Vec::new(),
        }
    }
}

impl Config {
    /// The config that this JSONC text makes with no other layer. It reads no file, and a relative
    /// path starts at `/`.
    pub fn alone(text: &str) -> Result<Self, ConfigError> {
        Self::merge(&Vec::from_iter(&own_layer(None, text)?), None, &Scope::at("/"), None)
    }
}

/// Checks the text of one of toolgate's own files, and gives its components as they are written.
pub(crate) fn components_in(path: &Path, text: &str) -> Result<Vec<ComponentEntry>, ConfigError> {
    Ok(own_layer(Some(path), text)?.iter().flat_map(Layer::components).cloned().collect())
}

fn own_layer(path: Option<&Path>, text: &str) -> Result<Option<Layer>, ConfigError> {
    let source = Source::own(path);
    if text.len() as u64 > MAX_CONFIG_BYTES {
        return Err(source.blame(file::too_large(MAX_CONFIG_BYTES)));
    }
    Layer::parse(&source, text.as_bytes())
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
