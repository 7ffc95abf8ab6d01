//! Changing a file that is another program's, and the user's.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use crate::base::places::create_private_dir;
use crate::base::text_file;

const MAX_BYTES: u64 = 4 << 20;
/// Links that are followed, as in the kernel.
const LINKS: usize = 40;

/// A file's text as it is and as it should be. `None` is no file.
pub(crate) struct Change {
    pub(crate) file: PathBuf,
    pub(crate) before: Option<String>,
    pub(crate) after: Option<String>,
    back_up: bool,
    takes_folder: bool,
}

impl Change {
    /// `None` if there is nothing to do.
    pub(crate) fn new(
        file: PathBuf,
        before: Option<String>,
        after: Option<String>,
    ) -> Option<Self> {
        (before != after).then_some(Self {
            file,
            before,
            after,
            back_up: true,
            takes_folder: false,
        })
    }

    /// For a change that takes away only what toolgate wrote.
    pub(super) fn without_backup(self) -> Self {
        Self { back_up: false, ..self }
    }

    /// For a removal from a folder of toolgate's own, which goes with its last file.
    pub(super) fn with_empty_folder(self) -> Self {
        Self { takes_folder: true, ..self }
    }

    /// Makes the change, and gives the file that holds the old text.
    pub(crate) fn apply(&self) -> Result<Option<PathBuf>> {
        let Self { file, before, after, back_up, takes_folder } = self;
        let shown = file.display();
        // Agents write their own settings while they run.
        ensure!(read(file)? == *before, "{shown} has just been changed; run this again");
        let backup =
            before.as_deref().filter(|_| *back_up).map(|text| keep(file, text)).transpose();
        let backup = backup.with_context(|| {
            format!("cannot back up {shown}; make its folder writable, with room on its disk")
        })?;
        match after {
            Some(text) => replace(file, text),
            None => fs::remove_file(file),
        }
        .with_context(|| {
            format!("cannot write {shown}; make it and its folder writable, with room on the disk")
        })?;
        if let Some(folder) = file.parent().filter(|_| *takes_folder) {
            // It fails while anything is left there.
            let _ = fs::remove_dir(folder);
        }
        Ok(backup)
    }
}

/// The text of a file that may be missing.
pub(super) fn read(file: &Path) -> Result<Option<String>> {
    match text_file::read(file, MAX_BYTES) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) if error.kind() == ErrorKind::InvalidData => {
            anyhow::bail!("{} is not UTF-8; save it as that", file.display())
        }
        text => text.map(Some).with_context(|| format!("cannot read {}", file.display())),
    }
}

/// The texts of a file's backups, oldest first.
pub(super) fn backups(file: &Path) -> Vec<String> {
    (1..).map_while(|number| read(&backup_name(file, number)).ok()?).collect()
}

fn backup_name(file: &Path, number: u32) -> PathBuf {
    match number {
        1 => file.with_added_extension("toolgate-backup"),
        _ => file.with_added_extension(format!("toolgate-backup-{number}")),
    }
}

/// Backs a text up, unless a backup has it already. Settings can hold keys, so it is private.
fn keep(file: &Path, text: &str) -> io::Result<PathBuf> {
    let mut number = 1;
    loop {
        let name = backup_name(file, number);
        if name.symlink_metadata().is_err() {
            draft(&name, text)?.persist_noclobber(&name)?;
            return Ok(name);
        }
        if read(&name).is_ok_and(|kept| kept.as_deref() == Some(text)) {
            return Ok(name);
        }
        number += 1;
    }
}

/// Replaces by rename what a path leads to, so that a link into a dotfiles folder stays one.
fn replace(file: &Path, text: &str) -> io::Result<()> {
    let mut real = file.to_owned();
    for _ in 0..LINKS {
        let Ok(next) = real.read_link() else { break };
        real = real.parent().unwrap_or(&real).join(next);
    }
    let draft = draft(&real, text)?;
    if let Ok(old) = real.metadata() {
        // Only root can give a file away, and only root's draft has another owner.
        let _ = fchown(draft.as_file(), Some(old.uid()), Some(old.gid()));
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.persist(real)?;
    Ok(())
}

/// A private file with this text, beside `file`.
fn draft(file: &Path, text: &str) -> io::Result<NamedTempFile> {
    let folder = file.parent().ok_or(ErrorKind::InvalidInput)?;
    create_private_dir(folder)?;
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    Ok(draft)
}
