//! The audit log as files that many processes share.
//!
//! A generation is `audit.jsonl` and the folder `configs`, which holds each config that its
//! records name. They rotate together, so no config outlives its records or goes before them.

use std::fs::{self, File, Metadata, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use async_trait::async_trait;
use sha2::{Digest, Sha256};

use super::{AuditSink, Damaged, Reader, Record, Sealed};
use crate::base::deadline::{Deadline, lock};
use crate::base::disk;
use crate::base::places::{Places, create_private_dir, write_private};
use crate::base::threads::Threads;
use crate::base::verdict::Origin;
use crate::stores::config::Config;

const FILE_SIZE: u64 = 16 << 20;
pub(super) const GENERATIONS: usize = 8;
const KNOWN_CONFIGS: usize = 64;
/// How long a stopped process that holds the lock can delay an answer.
const PATIENCE: Duration = Duration::from_secs(5);

/// The append-only log in the state folder.
#[derive(Debug, Clone)]
pub(crate) struct AuditLog {
    folder: Arc<Path>,
    file_size: u64,
    /// Left open by the last append. A writer takes it, so that writers never share a lock.
    kept: Arc<Mutex<Option<Current>>>,
}

/// The newest generation, open for appending.
#[derive(Debug)]
struct Current {
    folder: File,
    file: File,
    path: PathBuf,
    identity: (u64, u64),
    /// The length at which it is known to end in a whole line.
    whole_at: u64,
    /// The digests of some configs that it is known to hold.
    configs: Vec<String>,
}

impl Current {
    /// Its length, unless it has been rotated or removed.
    fn length(&self) -> Option<u64> {
        let file = self.path.metadata().ok()?;
        ((file.dev(), file.ino()) == self.identity).then_some(file.len())
    }

    fn append(&mut self, record: &Sealed, length: u64) -> io::Result<()> {
        let mut last = *b"\n";
        if length > 0 && length != self.whole_at {
            self.file.read_exact_at(&mut last, length - 1)?;
        }
        let separator = if last == *b"\n" { "" } else { "\n" };
        let line = [separator, record.json(), "\n"].concat();
        // A full disk leaves no piece of a record behind. The lock keeps other writers off.
        self.file.write_all(line.as_bytes()).inspect_err(|_| drop(self.file.set_len(length)))?;
        self.whole_at = length + line.len() as u64;
        Ok(())
    }
}

impl AuditLog {
    /// The log of this user. Nothing is opened yet.
    pub(crate) fn new(places: &Places) -> Self {
        Self::at(places.state.join("audit"), FILE_SIZE)
    }

    /// The log of shadow verdicts: copies of decisions' records, with what the judge would have said.
    pub(crate) fn shadow(places: &Places) -> Self {
        Self::at(places.state.join("shadow"), FILE_SIZE)
    }

    fn at(folder: PathBuf, file_size: u64) -> Self {
        Self { folder: folder.into(), file_size, kept: Arc::default() }
    }

    /// Every record, oldest first, read as it is needed.
    pub(crate) fn records(&self) -> Result<impl Iterator<Item = Result<Record, Damaged>> + use<>> {
        Reader::new(self)
    }

    /// The config that records name by this digest.
    pub(crate) fn config(&self, digest: &str) -> Result<Config> {
        let is_digest = digest.len() == 64 && digest.bytes().all(|byte| byte.is_ascii_hexdigit());
        anyhow::ensure!(is_digest, "{digest:?} is not the digest of a config");
        // Newest first, which is the way that a rotation moves it.
        for path in (0..GENERATIONS).map(|age| self.snapshot(age, digest)) {
            let damaged = || format!("the config snapshot {} cannot be used", path.display());
            if let Some(bytes) = if_found(disk::read(&path)).with_context(damaged)? {
                if hex::encode(Sha256::digest(&bytes)) != digest {
                    anyhow::bail!("{}: it has changed since it was written", damaged());
                }
                return serde_json::from_slice(&bytes).with_context(damaged);
            }
        }
        anyhow::bail!("the config snapshot {digest} is missing from {}", self.folder.display())
    }

    /// Opens each generation, oldest first, with no append or rotation under way.
    pub(super) fn open_all(&self) -> io::Result<Vec<(PathBuf, File, Metadata)>> {
        let Some(_turn) = if_found(self.lock())? else { return Ok(Vec::new()) };
        let mut files = Vec::new();
        for path in (0..GENERATIONS).rev().map(|age| self.log(age)) {
            if let Some(file) = if_found(disk::open(&path))? {
                let metadata = file.metadata()?;
                files.push((path, file, metadata));
            }
        }
        Ok(files)
    }

    /// Appends if that takes no waiting: for a lock, a rotation or a flush. `None` if it would.
    fn write_at_once(&self, record: &Sealed) -> Option<io::Result<()>> {
        (!must_survive_a_crash(record)).then_some(())?;
        let kept = lock(&self.kept).take();
        let mut current = match kept {
            Some(current) => current.folder.try_lock().is_ok().then_some(current)?,
            None => self
                .open(disk::open_folder(&self.folder).ok().filter(|it| it.try_lock().is_ok())?)
                .ok()?,
        };
        let length = current.length().filter(|length| *length < self.file_size)?;
        for digest in record.configs().iter().map(|config| config.digest()) {
            if !current.configs.iter().any(|known| known == digest) {
                self.snapshot(0, digest).exists().then_some(())?;
                current.configs.truncate(KNOWN_CONFIGS);
                current.configs.insert(0, digest.to_owned());
            }
        }
        let written = current.append(record, length);
        if current.folder.unlock().is_ok() {
            *lock(&self.kept) = Some(current);
        }
        Some(written)
    }

    fn write(&self, record: &Sealed) -> Result<()> {
        create_private_dir(&self.folder)?;
        let turn = self.lock()?;
        if if_found(self.log(0).metadata())?.is_some_and(|log| log.len() >= self.file_size) {
            self.rotate()?;
        }
        for config in record.configs() {
            let path = self.snapshot(0, config.digest());
            if !path.exists() {
                write_private(&path, &serde_json::to_vec(config.as_ref())?)?;
            }
        }
        let mut current = self.open(turn)?;
        current.append(record, current.file.metadata()?.len())?;
        if must_survive_a_crash(record) {
            current.file.sync_data()?;
            // The file's name may be new too.
            current.folder.sync_all()?;
        }
        Ok(())
    }

    fn open(&self, folder: File) -> io::Result<Current> {
        let path = self.log(0);
        let file = disk::open_with(&path, OpenOptions::new().read(true).append(true).create(true))?;
        let metadata = file.metadata()?;
        let identity = (metadata.dev(), metadata.ino());
        Ok(Current { folder, file, path, identity, whole_at: 0, configs: Vec::new() })
    }

    /// The lock is on the folder, which rotation does not replace.
    fn lock(&self) -> io::Result<File> {
        let folder = disk::open_folder(&self.folder)?;
        let start = Instant::now();
        loop {
            match folder.try_lock() {
                Ok(()) => return Ok(folder),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if start.elapsed() > PATIENCE => {
                    return Err(io::Error::other("another process keeps it locked"));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_micros(500)),
            }
        }
    }

    fn rotate(&self) -> io::Result<()> {
        if_found(fs::remove_dir_all(self.configs(GENERATIONS - 1)))?;
        for age in (1..GENERATIONS).rev() {
            if_found(fs::rename(self.configs(age - 1), self.configs(age)))?;
            if_found(fs::rename(self.log(age - 1), self.log(age)))?;
        }
        Ok(())
    }

    pub(super) fn log(&self, age: usize) -> PathBuf {
        generation(&self.folder, "audit", age, ".jsonl")
    }

    fn configs(&self, age: usize) -> PathBuf {
        generation(&self.folder, "configs", age, "")
    }

    fn snapshot(&self, age: usize, digest: &str) -> PathBuf {
        self.configs(age).join(format!("{digest}.json"))
    }

    pub(super) fn failure(&self, verb: &str) -> String {
        format!("cannot {verb} the audit log in {}", self.folder.display())
    }
}

#[async_trait]
impl AuditSink for AuditLog {
    async fn append(&self, record: Sealed) -> Result<()> {
        self.clone().on(Threads::Pool).append(record).await
    }
}

impl AuditLog {
    /// The log as a sink that writes on these threads.
    pub(crate) fn on(self, threads: Threads) -> impl AuditSink {
        Sink { log: self.into(), threads }
    }
}

struct Sink {
    log: Arc<AuditLog>,
    threads: Threads,
}

#[async_trait]
impl AuditSink for Sink {
    async fn append(&self, record: Sealed) -> Result<()> {
        // Handing the usual append to a thread would cost more than the append.
        if let Some(written) = self.log.write_at_once(&record) {
            return written.with_context(|| self.log.failure("write"));
        }
        let (log, deadline) = (self.log.clone(), Deadline::after(2 * PATIENCE));
        let written = self.threads.run(&deadline, move || log.write(&record)).await;
        let written = written.unwrap_or_else(|stopped| Err(stopped.into()));
        written.with_context(|| self.log.failure("write"))
    }
}

fn generation(folder: &Path, stem: &str, age: usize, extension: &str) -> PathBuf {
    folder.join(match age {
        0 => format!("{stem}{extension}"),
        _ => format!("{stem}.{age}{extension}"),
    })
}

fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Rules can be run again. A model's allow has no other trace.
fn must_survive_a_crash(record: &Sealed) -> bool {
    record.record().origin == Origin::AuthorizerModel
}

#[cfg(test)]
mod tests;
