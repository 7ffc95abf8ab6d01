//! The audit log as files that many processes share.
//!
//! A generation is `audit.jsonl` and the folder `configs`, which holds each config that its
//! records name. They rotate together, so no config outlives its records or goes before them.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::{AuditSink, Record, Sealed};
use crate::config::Config;
use crate::deadline::Deadline;
use crate::places::{Places, create_private_dir, write_private};
use crate::verdict::Origin;

const FILE_SIZE: u64 = 16 << 20;
const GENERATIONS: usize = 8;
/// How long a stopped process that holds the lock can delay an answer.
const PATIENCE: Duration = Duration::from_secs(5);

/// The append-only log in the state folder.
#[derive(Debug, Clone)]
pub struct AuditLog {
    folder: PathBuf,
    file_size: u64,
}

/// A line that is not a record of this version, such as one torn by a crash.
#[derive(Debug, thiserror::Error)]
#[error("{}:{line}: {cause}", file.display())]
pub struct Damaged {
    file: PathBuf,
    line: usize,
    cause: String,
}

impl AuditLog {
    /// The log of this user. Nothing is opened yet.
    pub fn new(places: &Places) -> Self {
        Self { folder: places.state.join("audit"), file_size: FILE_SIZE }
    }

    /// The log of shadow verdicts: copies of decisions' records, with what the judge would have said.
    pub fn shadow(places: &Places) -> Self {
        Self { folder: places.state.join("shadow"), file_size: FILE_SIZE }
    }

    /// Every record, oldest first, read as it is needed.
    pub fn records(&self) -> Result<impl Iterator<Item = Result<Record, Damaged>> + use<>> {
        let files = self.open_all().with_context(|| self.failure("read"))?;
        Ok(files.into_iter().flat_map(|(path, file)| {
            let lines = BufReader::new(file).split(b'\n').zip(1..);
            lines.map(move |(bytes, line)| {
                (bytes.map_err(anyhow::Error::from).and_then(|bytes| parse(&bytes)))
                    .map_err(|error| Damaged { file: path.clone(), line, cause: error.to_string() })
            })
        }))
    }

    /// The config that records name by this digest.
    pub fn config(&self, digest: &str) -> Result<Config> {
        let is_digest = digest.len() == 64 && digest.bytes().all(|byte| byte.is_ascii_hexdigit());
        anyhow::ensure!(is_digest, "{digest:?} is not the digest of a config");
        // Newest first, which is the way that a rotation moves it.
        for path in (0..GENERATIONS).map(|age| self.configs(age).join(format!("{digest}.json"))) {
            let damaged = || format!("the config snapshot {} cannot be used", path.display());
            if let Some(bytes) = if_found(fs::read(&path)).with_context(damaged)? {
                if hex::encode(Sha256::digest(&bytes)) != digest {
                    anyhow::bail!("{}: it has changed since it was written", damaged());
                }
                return serde_json::from_slice(&bytes).with_context(damaged);
            }
        }
        anyhow::bail!("the config snapshot {digest} is missing from {}", self.folder.display())
    }

    /// Opens each generation as far as it is written, with no append or rotation under way.
    fn open_all(&self) -> io::Result<Vec<(PathBuf, io::Take<File>)>> {
        let Some(_turn) = if_found(self.lock())? else { return Ok(Vec::new()) };
        let mut files = Vec::new();
        for path in (0..GENERATIONS).rev().map(|age| self.log(age)) {
            if let Some(file) = if_found(File::open(&path))? {
                let length = file.metadata()?.len();
                files.push((path, io::Read::take(file, length)));
            }
        }
        Ok(files)
    }

    fn write(&self, record: &Sealed) -> Result<()> {
        create_private_dir(&self.folder)?;
        let _turn = self.lock()?;
        if if_found(self.log(0).metadata())?.is_some_and(|log| log.len() >= self.file_size) {
            self.rotate()?;
        }
        for config in record.configs() {
            let path = self.configs(0).join(format!("{}.json", config.digest()));
            if !path.exists() {
                write_private(&path, &serde_json::to_vec(config.as_ref())?)?;
            }
        }

        let mut file = OpenOptions::new()
            .read(true)
            .append(true)
            .create(true)
            .mode(0o600)
            .open(self.log(0))?;
        let separator = if ends_in_torn_line(&file)? { "\n" } else { "" };
        file.write_all([separator, record.json(), "\n"].concat().as_bytes())?;
        // Rules can be run again. A model's allow has no other trace, so it must survive a crash.
        if record.record().origin == Origin::AuthorizerModel {
            file.sync_data()?;
        }
        Ok(())
    }

    /// The lock is on the folder, which rotation does not replace.
    fn lock(&self) -> io::Result<File> {
        let folder = File::open(&self.folder)?;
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

    fn log(&self, age: usize) -> PathBuf {
        generation(&self.folder, "audit", age, ".jsonl")
    }

    fn configs(&self, age: usize) -> PathBuf {
        generation(&self.folder, "configs", age, "")
    }

    fn failure(&self, verb: &str) -> String {
        format!("cannot {verb} the audit log in {}", self.folder.display())
    }
}

#[async_trait]
impl AuditSink for AuditLog {
    async fn append(&self, record: Sealed) -> Result<()> {
        let log = self.clone();
        let written = Deadline::after(2 * PATIENCE).blocking(move || log.write(&record)).await;
        written.unwrap_or_else(|stopped| Err(stopped.into())).with_context(|| self.failure("write"))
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

fn ends_in_torn_line(file: &File) -> io::Result<bool> {
    let Some(offset) = file.metadata()?.len().checked_sub(1) else { return Ok(false) };
    let mut last = [0];
    file.read_exact_at(&mut last, offset)?;
    Ok(last != *b"\n")
}

fn parse(line: &[u8]) -> Result<Record> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    let Header { version } = serde_json::from_slice(line)?;
    anyhow::ensure!(version == Record::VERSION, "version {version} needs a newer toolgate");
    Ok(serde_json::from_slice(line)?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn record(number: usize) -> Sealed {
        let record: Record = serde_json::from_value(json!({
            "version": 1, "id": "", "time": "2026-01-01T00:00:00Z", "decision": "allow",
            "origin": "builtin", "reason": "", "delegable": false, "effects": [],
            "request_id": number, "tool": "bash", "input": {}, "operations": [], "configs": [],
            "components": [], "facts": [], "logs": [], "warnings": [], "masked": false,
            "truncated": false,
        }))
        .unwrap();
        record.seal(Vec::new()).unwrap()
    }

    fn numbers(log: &AuditLog) -> Vec<usize> {
        let records = log.records().unwrap();
        records.map(|record| serde_json::from_value(record.unwrap().request_id).unwrap()).collect()
    }

    #[test]
    fn rotation_keeps_the_newest_generations_in_order() {
        let folder = tempfile::tempdir().unwrap();
        let log = AuditLog { folder: folder.path().join("audit"), file_size: 1 };
        assert!(numbers(&log).is_empty());
        for number in 0..GENERATIONS + 3 {
            log.write(&record(number)).unwrap();
        }
        assert_eq!(numbers(&log), Vec::from_iter(3..GENERATIONS + 3));
    }

    #[test]
    fn writers_that_race_a_rotation_lose_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let file_size = 40 * record(0).json().len() as u64;
        let log = &AuditLog { folder: folder.path().into(), file_size };
        std::thread::scope(|scope| {
            for writer in 0..8 {
                scope.spawn(move || {
                    (0..25).for_each(|n| log.write(&record(25 * writer + n)).unwrap())
                });
            }
        });
        let mut found = numbers(log);
        found.sort_unstable();
        assert_eq!(found, Vec::from_iter(0..200));
        assert!(log.log(4).exists());
    }
}
