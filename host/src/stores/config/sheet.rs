//! A JSONC file of another format, read with the config's own parser and messages. It may hold a
//! config, which then stands alone: no file of the user's or of a repository's joins it.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::error::ConfigError;
use super::layer::{self, Layer};
use super::node::Node;
use super::sources::{self, Format, Source};
use super::{Config, MAX_CONFIG_BYTES, Scope, file, jsonc};
use crate::base::places::Places;
use crate::base::verdict::Origin;

pub(crate) struct Sheet {
    source: Source,
    tree: Node,
    pub(crate) warnings: Vec<String>,
}

impl Sheet {
    /// `None` if the file is missing.
    pub(crate) fn open(path: &Path) -> Result<Option<Self>, ConfigError> {
        let bytes = file::read(path, MAX_CONFIG_BYTES)?;
        bytes.map(|bytes| Self::parse(path, &bytes)).transpose()
    }

    fn parse(path: &Path, bytes: &[u8]) -> Result<Self, ConfigError> {
        let source =
            Source { path: Some(path.into()), origin: Origin::Global, format: Format::Toolgate };
        let mut warnings = Vec::new();
        let tree = (layer::text(bytes).and_then(|text| jsonc::parse(&text, &mut warnings)))
            .map_err(|error| source.blame(error))?;
        let warnings = warnings.into_iter().map(|it| source.blame(it).to_string()).collect();
        Ok(Self { source, tree, warnings })
    }

    pub(crate) fn read<T: DeserializeOwned>(&mut self) -> Result<T, ConfigError> {
        self.tree.read(None).map_err(|error| self.source.blame(error))
    }

    /// For a file whose `version` is optional, as a config's is.
    pub(crate) fn versioned(self) -> Result<Self, ConfigError> {
        self.tree.check_version().map_err(|error| self.source.blame(error))?;
        Ok(self)
    }

    pub(crate) fn line(&self, key: &[&str]) -> u32 {
        self.tree.line_of(key)
    }

    /// `message` gives the cause and then the fix.
    pub(crate) fn error(&self, key: &[&str], message: impl Into<String>) -> ConfigError {
        self.source.blame(ConfigError::new(message).on_line(self.line(key)).at_key(key))
    }

    /// The config at `key`, or the default one if that is not written, and its warnings. Its
    /// component paths start at `folder`.
    pub(crate) fn config(
        &self,
        key: &[&str],
        folder: &Path,
        places: &Places,
        scope: &Scope,
    ) -> Result<(Config, Vec<String>), ConfigError> {
        let layer = (self.tree.get(key))
            .map(|tree| Layer::embedded(&self.source, tree.clone(), folder))
            .transpose()?;
        let config =
            Config::merge(&Vec::from_iter(&layer), None, scope, places.user_home.as_deref())?;
        Ok((config, layer.map(|layer| layer.warnings).unwrap_or_default()))
    }
}

/// Every place that config could be read from. It looks at none of them.
pub(crate) fn places_of_config(places: &Places, scope: &Scope) -> Vec<PathBuf> {
    sources::all_places(places, scope).collect()
}
