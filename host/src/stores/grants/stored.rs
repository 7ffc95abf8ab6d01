//! Small versioned files of short-lived state. One that is damaged reads as missing: all that can
//! be lost so is a grant or a record of ownership, which means one more ask.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::base::disk;
use crate::base::places::create_private_dir;
use crate::base::version::refuse_newer;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    version: u32,
    content: T,
}

/// A file that processes read and change under its lock.
pub(crate) struct Stored(pub(crate) PathBuf);

impl Stored {
    /// The file in `folder` that stands for `key`, whatever text that holds.
    pub(crate) fn named(folder: &Path, key: &Value) -> Self {
        Self(folder.join(digest(key)))
    }

    pub(crate) fn read<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let read = || {
            let file = disk::open(&self.0)?;
            file.lock_shared()?;
            Ok::<_, io::Error>(content(&file)?.1)
        };
        match read() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            other => other.with_context(|| format!("cannot read {}", self.0.display())),
        }
    }

    pub(crate) fn write<T: Serialize + DeserializeOwned>(&self, value: T) -> Result<()> {
        self.update(|_| value)
    }

    pub(crate) fn update<T: Serialize + DeserializeOwned>(
        &self,
        change: impl FnOnce(Option<T>) -> T,
    ) -> Result<()> {
        let update = || {
            create_private_dir(self.0.parent().ok_or(io::ErrorKind::InvalidInput)?)?;
            let file =
                disk::open_with(&self.0, File::options().read(true).write(true).create(true))?;
            file.lock()?;
            let (old, content) = content(&file)?;
            let new = serde_json::to_vec(&Envelope { version: VERSION, content: change(content) })?;
            disk::rewrite(&file, &old, &new)
        };
        update().with_context(|| format!("cannot write {}", self.0.display()))
    }

    /// Reads and removes. Of processes that race, one gets the content.
    pub(crate) fn take<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let Some(content) = self.read()? else { return Ok(None) };
        match fs::remove_file(&self.0) {
            Ok(()) => Ok(Some(content)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error).with_context(|| format!("cannot remove {}", self.0.display())),
        }
    }

    /// If this file is yet to be made, removes those beside it that are older than `age`.
    pub(crate) fn sweep_beside(&self, age: Duration) {
        let Some(folder) = self.0.parent().filter(|_| !self.0.exists()) else { return };
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let changed = entry.metadata().and_then(|it| it.modified());
            if changed.is_ok_and(|time| time.elapsed().is_ok_and(|since| since > age)) {
                // Another process may have been first, and the next sweep tries again.
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

pub(super) fn digest(key: &Value) -> String {
    hex::encode(Sha256::digest(key.to_string()))
}

/// A file's bytes, and what they hold.
fn content<T: DeserializeOwned>(mut file: &File) -> io::Result<(Vec<u8>, Option<T>)> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let envelope = serde_json::from_slice::<Envelope<T>>(&bytes).ok();
    let content = envelope.filter(|it| it.version == VERSION).map(|it| it.content);
    if content.is_none() {
        refuse_newer(&bytes, VERSION).map_err(io::Error::other)?;
    }
    Ok((bytes, content))
}
