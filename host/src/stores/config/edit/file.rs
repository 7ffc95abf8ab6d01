//! One of toolgate's config files, open for editing.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstObject, CstRootNode};

use crate::base::disk;
use crate::base::{places, text_file};
use crate::stores::config::{self, MAX_CONFIG_BYTES};

const BOM: char = '\u{feff}';

/// A valid config, or the place for one. Other editors wait until it is dropped.
pub(crate) struct ConfigFile {
    /// With links resolved, such as one into a repository of dotfiles.
    real: PathBuf,
    text: Option<String>,
    _turn: File,
}

impl ConfigFile {
    /// `path` is absolute.
    pub(crate) fn lock(path: &Path) -> Result<Self> {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        // The folder is locked, since the file is replaced.
        let folder = real.parent().context("the config must be a file")?;
        let _turn = fs::create_dir_all(folder)
            .and_then(|()| disk::open_folder(folder))
            .and_then(|handle| handle.lock().map(|()| handle))
            .with_context(|| format!("cannot open {}", folder.display()))?;
        Ok(Self { text: read(path)?, real, _turn })
    }

    /// `None` if there is no file yet.
    pub(crate) fn text(&self) -> Option<&str> {
        self.text.as_deref()
    }

    /// Writes nothing if the text is the same.
    pub(crate) fn save(&self, text: &str) -> Result<()> {
        if text == self.text().unwrap_or_default() {
            return Ok(());
        }
        places::replace(&self.real, text.as_bytes())
    }
}

/// The text of a valid config.
pub(super) fn read(path: &Path) -> Result<Option<String>> {
    let text = match text_file::read(path, MAX_CONFIG_BYTES) {
        Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => return Ok(None),
        text => text.with_context(|| format!("cannot read {}", path.display()))?,
    };
    config::components_in(path, &text)?;
    Ok(Some(text))
}

/// A config's text as a tree that keeps its comments, order and line ends.
pub(crate) struct ConfigText {
    prefix: String,
    root: CstRootNode,
}

impl ConfigText {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let body = text.trim_start_matches(BOM);
        Ok(Self {
            prefix: text[..text.len() - body.len()].to_owned(),
            root: CstRootNode::parse(body, &ParseOptions::default())?,
        })
    }

    pub(crate) fn text(&self) -> String {
        format!("{}{}", self.prefix, self.root)
    }

    /// The top object, which is made if it is missing.
    pub(crate) fn root(&self) -> CstObject {
        self.root.object_value_or_set()
    }
}
