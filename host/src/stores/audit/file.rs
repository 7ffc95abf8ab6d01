//! The audit log as files that many processes share.
//!
//! A generation is `audit.jsonl` and the folder `configs`, which holds each config that its
//! records name. They rotate together, so no config outlives its records or goes before them.

use std::fs::{self, File, Metadata, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use async_trait::async_trait;
use sha2::{Digest, Sha256};

use super::{AuditSink, Damaged, Reader, Record, Sealed};
use crate::base::deadline::Deadline;
use crate::base::places::{Places, create_private_dir, write_private};
use crate::base::verdict::Origin;
use crate::stores::config::Config;

const FILE_SIZE: u64 = 16 << 20;
pub(super) const GENERATIONS: usize = 8;
/// How long a stopped process that holds the lock can delay an answer.
const PATIENCE: Duration = Duration::from_secs(5);

/// The append-only log in the state folder.
#[derive(Debug, Clone)]
pub struct AuditLog {
    folder: PathBuf,
    file_size: u64,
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
        Reader::new(self)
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

    /// Opens each generation, oldest first, with no append or rotation under way.
    pub(super) fn open_all(&self) -> io::Result<Vec<(PathBuf, File, Metadata)>> {
        let Some(_turn) = if_found(self.lock())? else { return Ok(Vec::new()) };
        let mut files = Vec::new();
        for path in (0..GENERATIONS).rev().map(|age| self.log(age)) {
            if let Some(file) = if_found(File::open(&path))? {
                let metadata = file.metadata()?;
                files.push((path, file, metadata));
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

    pub(super) fn log(&self, age: usize) -> PathBuf {
        generation(&self.folder, "audit", age, ".jsonl")
    }

    fn configs(&self, age: usize) -> PathBuf {
        generation(&self.folder, "configs", age, "")
    }

    pub(super) fn failure(&self, verb: &str) -> String {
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

    fn take(reader: &mut Reader) -> Vec<usize> {
        reader.flatten().map(|record| serde_json::from_value(record.request_id).unwrap()).collect()
    }

    #[test]
    fn a_reader_that_races_writes_and_rotations_sees_each_record_once() {
        let folder = tempfile::tempdir().unwrap();
        let file_size = 50 * record(0).json().len() as u64;
        let log = &AuditLog { folder: folder.path().join("audit"), file_size };
        let (mut reader, mut seen) = (Reader::new(log).unwrap(), Vec::new());
        std::thread::scope(|scope| {
            let writer = scope.spawn(|| (0..300).for_each(|n| log.write(&record(n)).unwrap()));
            let mut is_done = false;
            while !is_done {
                is_done = writer.is_finished();
                assert!(reader.refresh().unwrap());
                seen.extend(take(&mut reader));
            }
        });
        assert_eq!(seen, Vec::from_iter(0..300));
        assert!(log.log(5).exists());
    }

    #[test]
    fn a_reader_outlasts_a_log_that_is_removed_emptied_or_rotated_away() {
        let folder = tempfile::tempdir().unwrap();
        let log = AuditLog { folder: folder.path().into(), file_size: 1 };
        let write = |mut numbers: std::ops::Range<usize>| {
            numbers.try_for_each(|number| log.write(&record(number))).unwrap();
        };
        write(0..2);
        let mut reader = Reader::new(&log).unwrap();
        let mut news = || (reader.refresh().unwrap(), take(&mut reader));
        assert_eq!(news(), (true, vec![0, 1]));
        fs::remove_file(log.log(0)).unwrap();
        write(2..3);
        assert_eq!(news(), (true, vec![2]));
        fs::write(log.log(0), "").unwrap();
        assert_eq!(news(), (true, vec![]));
        write(3..4);
        assert_eq!(news(), (true, vec![3]));
        write(4..20);
        assert_eq!(news(), (false, Vec::from_iter(20 - GENERATIONS..20)));
    }

    #[test]
    fn the_last_records_are_found_across_generations() {
        let folder = tempfile::tempdir().unwrap();
        let file_size = 4 * record(0).json().len() as u64;
        let log = AuditLog { folder: folder.path().into(), file_size };
        (0..14).for_each(|number| log.write(&record(number)).unwrap());
        let is_even = |record: &Record| record.request_id.as_u64().unwrap().is_multiple_of(2);
        for count in 0..9 {
            let mut reader = Reader::new(&log).unwrap();
            reader.skip_to_last(count, is_even).unwrap();
            let found: Vec<_> = take(&mut reader).into_iter().filter(|it| it % 2 == 0).collect();
            assert_eq!(found, [0, 2, 4, 6, 8, 10, 12][7usize.saturating_sub(count)..]);
        }
    }

    #[test]
    fn a_log_saved_by_an_editor_reads_the_same_and_damage_is_located() {
        let folder = tempfile::tempdir().unwrap();
        let log = AuditLog { folder: folder.path().into(), file_size: FILE_SIZE };
        let [a, b, c] = [0, 1, 2].map(|number| record(number).json().to_owned());
        let (long, newer) = ("x".repeat(3 << 20), r#"{"version": 2}"#);
        fs::write(log.log(0), format!("\u{feff}{a}\r\n\r\n{long}\n{b}\n{newer}\n{c}")).unwrap();
        assert_eq!(take(&mut Reader::new(&log).unwrap()), [0, 1, 2]);
        let damage = log.records().unwrap().filter_map(Result::err);
        let damage: Vec<_> = damage.map(|it| it.to_string()).collect();
        assert!(damage.len() == 2 && damage[0].contains("audit.jsonl:3:"), "{damage:?}");
        assert!(damage[1].ends_with(":5: version 2 needs a newer toolgate"), "{damage:?}");
    }
}
