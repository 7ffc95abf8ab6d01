//! From an empty folder to a pinned policy: [`create`], [`build`] and [`install`].
//! `docs/policies.md` is the guide.

mod build;
mod config_text;
mod install;
mod project;

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tempfile::NamedTempFile;

pub use self::build::build;
pub(crate) use self::install::is_copy_of;
pub use self::install::{Installation, Installed, install};
pub use self::project::create;
pub use crate::sandbox::{Inspection, World};

/// The component that [`build`] leaves in a project.
pub const COMPONENT: &str = "policy.wasm";

/// The file that `path` names: itself, or the built component of the project that it is.
pub fn component_file(path: &Path) -> Result<PathBuf> {
    if !path.is_dir() {
        return Ok(path.to_owned());
    }
    let file = path.join(COMPONENT);
    if !file.exists() {
        bail!("{0} has no {COMPONENT}; run `toolgate policy build {0}`", path.display());
    }
    Ok(file)
}

/// A file beside `path` that is ready to take its place, with its permissions.
fn stage(path: &Path, content: &[u8]) -> io::Result<NamedTempFile> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    let mut file =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    if let Ok(old) = path.metadata() {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(content)?;
    file.as_file().sync_all()?;
    Ok(file)
}

/// Replaces a file by rename, so that a decision under way sees the old content or the new.
pub(crate) fn replace(path: &Path, content: &[u8]) -> Result<()> {
    stage(path, content)
        .and_then(|file| Ok(file.persist(path).map(drop)?))
        .with_context(|| format!("cannot write {}", path.display()))
}
