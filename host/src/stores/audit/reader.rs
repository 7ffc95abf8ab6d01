//! Reading the log in constant memory, while others append to it and rotate it.

use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::file::GENERATIONS;
use super::{AuditLog, Record};

/// Well above the cap of a record.
const LONGEST_LINE: u64 = 1 << 20;
/// Characters of an id that stand for it in a list.
const SHORT_ID: usize = 8;
const SHORTEST_ID: usize = 4;
/// Ids that an ambiguous one's error names.
const RIVALS: usize = 5;

/// A line that is not a record of this version, such as one torn by a crash.
#[derive(Debug, thiserror::Error)]
#[error("{}:{line}: {cause}", file.display())]
pub(crate) struct Damaged {
    file: PathBuf,
    line: usize,
    cause: String,
}

/// The records that were in the log at the last [`refresh`](Self::refresh), oldest first.
pub(crate) struct Reader {
    log: AuditLog,
    /// Oldest first. They stay open, so that a rotation takes none away and no inode is used again.
    files: Vec<Generation>,
}

struct Generation {
    path: PathBuf,
    file: BufReader<File>,
    identity: (u64, u64),
    /// Its length at a time when no append was under way.
    end: u64,
    offset: u64,
    /// The line that `offset` is in.
    line: usize,
}

impl Reader {
    pub(crate) fn new(log: &AuditLog) -> Result<Self> {
        let mut reader = Self { log: log.clone(), files: Vec::new() };
        reader.refresh()?;
        Ok(reader)
    }

    /// Takes in what has been written since. False if whole generations may have come and gone.
    pub(crate) fn refresh(&mut self) -> Result<bool> {
        self.catch_up().with_context(|| self.log.failure("read"))
    }

    fn catch_up(&mut self) -> io::Result<bool> {
        // An idle reader stays off the lock, for which every hook waits.
        if let (Some(known), Ok(now)) = (self.files.last(), self.log.log(0).metadata())
            && (known.identity, known.end) == (identity(&now), now.len())
        {
            return Ok(true);
        }
        let mut found = self.log.open_all()?;
        let (mut files, mut overlaps) = (Vec::new(), false);
        for mut known in std::mem::take(&mut self.files) {
            let same = found.iter().position(|(_, _, now)| identity(now) == known.identity);
            let end = match same.map(|at| found.remove(at)) {
                Some((path, _, now)) => {
                    (known.path, overlaps) = (path, true);
                    now.len()
                }
                None => known.file.get_ref().metadata()?.len(),
            };
            if end < known.end {
                known.rewind()?;
            }
            known.end = end;
            if same.is_some() || known.offset < end {
                files.push(known);
            }
        }
        let is_whole = overlaps || found.len() < GENERATIONS;
        files.extend(found.into_iter().map(|(path, file, now)| {
            let (file, identity) = (BufReader::new(file), identity(&now));
            Generation { path, file, identity, end: now.len(), offset: 0, line: 1 }
        }));
        self.files = files;
        Ok(is_whole)
    }

    /// Moves a new reader to the last `count` wanted records. Older files are not read.
    pub(crate) fn skip_to_last(
        &mut self,
        mut count: usize,
        wanted: impl Fn(&Record) -> bool,
    ) -> Result<()> {
        let mut newest_first = self.files.iter_mut().rev();
        for file in newest_first.by_ref() {
            let found = file.flatten().filter(&wanted).count();
            if count > 0 {
                file.rewind().with_context(|| self.log.failure("read"))?;
                file.flatten().filter(&wanted).take(found.saturating_sub(count)).for_each(drop);
            }
            count = count.saturating_sub(found);
            if count == 0 {
                break;
            }
        }
        newest_first.for_each(|older| older.offset = older.end);
        Ok(())
    }
}

impl Iterator for Reader {
    type Item = Result<Record, Damaged>;

    fn next(&mut self) -> Option<Self::Item> {
        self.files.iter_mut().find_map(Generation::next)
    }
}

impl Generation {
    fn rewind(&mut self) -> io::Result<()> {
        (self.offset, self.line) = (0, 1);
        self.file.rewind()
    }

    fn read_line(&mut self) -> io::Result<Vec<u8>> {
        let mut rest = (&mut self.file).take(self.end - self.offset);
        let mut bytes = Vec::new();
        (&mut rest).take(LONGEST_LINE).read_until(b'\n', &mut bytes)?;
        let is_whole = bytes.ends_with(b"\n") || rest.skip_until(b'\n')? > 0;
        // With no bytes, the file has been cut short since it was opened.
        self.offset = self.end - if bytes.is_empty() { 0 } else { rest.limit() };
        self.line += usize::from(is_whole);
        Ok(bytes)
    }
}

impl Iterator for Generation {
    type Item = Result<Record, Damaged>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.offset < self.end {
            let line = self.line;
            let record = match self.read_line() {
                Ok(bytes) if bytes.trim_ascii().is_empty() => continue,
                Ok(bytes) => parse(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes)),
                Err(error) => {
                    self.offset = self.end;
                    Err(error.into())
                }
            };
            let damaged = |cause: String| Damaged { file: self.path.clone(), line, cause };
            return Some(record.map_err(|error| damaged(error.to_string())));
        }
        None
    }
}

impl AuditLog {
    /// The one record whose id starts or ends with `part`.
    pub(crate) fn find(&self, part: &str) -> Result<Record> {
        let part = part.trim().to_lowercase();
        ensure!(
            part.len() >= SHORTEST_ID && part.chars().all(|c| c.is_ascii_hexdigit() || c == '-'),
            "{part:?} is not an id, which has {SHORTEST_ID} or more hex digits; `toolgate log` \
             lists them, and `--text` searches"
        );
        let fits = |record: &Record| record.id.starts_with(&part) || record.id.ends_with(&part);
        let mut found: Vec<_> = self.records()?.flatten().filter(fits).take(RIVALS).collect();
        if found.len() > 1 {
            let ids: Vec<_> = found.iter().map(|record| record.id.as_str()).collect();
            bail!("several ids fit {part}, such as {}; give more of one", ids.join(", "));
        }
        found.pop().with_context(|| {
            format!("no record's id starts or ends with {part}; `toolgate log` lists them. A refusal's id is for `toolgate approve`")
        })
    }
}

/// The end of an id, which is its random part: the start is the time.
pub(crate) fn short_id(id: &str) -> &str {
    id.get(id.len().saturating_sub(SHORT_ID)..).unwrap_or(id)
}

fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

fn parse(line: &[u8]) -> Result<Record> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    let record = serde_json::from_slice::<Record>(line);
    let version = match &record {
        Ok(record) => record.version,
        Err(_) => serde_json::from_slice::<Header>(line)?.version,
    };
    ensure!(version == Record::VERSION, "version {version} needs a newer toolgate");
    Ok(record?)
}
