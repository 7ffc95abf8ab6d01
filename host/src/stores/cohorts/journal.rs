//! One identity's events, in files that many processes share.
//!
//! Each line of `journal` is `HASH JSON`, where the hash covers the line before, or at first the
//! identity. So no row or cohort can be changed, removed or borrowed. A chain cannot show that its
//! end was cut off, so `head` names the last line that was acknowledged.

use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::history::{Event, History};
use super::sha256;
use crate::base::disk;
use crate::base::places::{create_private_dir, write_private};
use crate::base::version::refuse_newer;

const VERSION: u32 = 1;
/// How long a stopped process that holds the lock can delay another.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
struct Entry<E> {
    version: u32,
    event: E,
}

#[derive(Serialize, Deserialize)]
struct Head {
    version: u32,
    lines: usize,
    hash: String,
}

/// A reader's place in a journal. After an error it is of no further use.
pub(crate) struct Journal {
    folder: PathBuf,
    /// Bytes of whole lines that have been read.
    length: u64,
    head: Head,
    history: History,
}

impl Journal {
    /// Reads a journal, which need not exist.
    pub(crate) fn open(root: &Path, identity: &str) -> Result<Self> {
        ensure!(is_identity(identity), "{identity:?} is not a judge's identity");
        let mut journal = Self {
            folder: root.join(identity),
            length: 0,
            head: Head { version: VERSION, lines: 0, hash: identity.to_owned() },
            history: History { identity: identity.to_owned(), cohorts: Vec::new() },
        };
        if journal.folder.try_exists().with_context(|| journal.failure("read"))? {
            let _turn = journal.catch_up(File::try_lock_shared)?;
        }
        Ok(journal)
    }

    pub(crate) fn history(&self) -> &History {
        &self.history
    }

    pub(crate) fn append(&mut self, event: Event) -> Result<()> {
        self.append_with(|_| Some(event))
    }

    /// Appends the event that `choose` makes of the history, with no other writer in between.
    pub(crate) fn append_with(
        &mut self,
        choose: impl FnOnce(&History) -> Option<Event>,
    ) -> Result<()> {
        create_private_dir(&self.folder).with_context(|| self.failure("write"))?;
        let _turn = self.catch_up(File::try_lock)?;
        let Some(event) = choose(&self.history) else { return Ok(()) };
        let json = encode(&event)?;
        // JSON can be too deep to read back, and such a line would spoil the journal for good.
        self.history.apply(parse(&json)?)?;
        self.write(&json).with_context(|| self.failure("write"))
    }

    /// The sole right to replay this identity's corpus, until the file is dropped.
    pub(crate) fn claim_replay(&self) -> Result<File> {
        let file = create_private_dir(&self.folder)
            .and_then(|()| self.open_to_write("replay.lock"))
            .with_context(|| self.failure("write"))?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => {
                bail!("another process is running this judge's cohort; wait for it to end")
            }
            Err(TryLockError::Error(error)) => Err(error).context(self.failure("lock")),
        }
    }

    fn write(&mut self, json: &str) -> io::Result<()> {
        if self.head.lines == 0 {
            self.write_head()?;
        }
        let hash = self.next_hash(json);
        let line = format!("{hash} {json}\n");
        let file = self.open_to_write("journal")?;
        // All that can lie past this point is a line that a crash tore before it was acknowledged.
        file.set_len(self.length)?;
        file.write_all_at(line.as_bytes(), self.length)?;
        file.sync_data()?;
        self.advance(hash, line.len());
        self.write_head()
    }

    fn write_head(&self) -> io::Result<()> {
        write_private(&self.folder.join("head"), &serde_json::to_vec(&self.head)?)
    }

    fn open_to_write(&self, name: &str) -> io::Result<File> {
        let path = self.folder.join(name);
        disk::open_with(&path, File::options().write(true).create(true))
    }

    /// Takes the lock, and reads what has been appended since the last time.
    fn catch_up(&mut self, lock: fn(&File) -> Result<(), TryLockError>) -> Result<File> {
        let turn = self.lock(lock).with_context(|| self.failure("lock"))?;
        self.read().with_context(|| {
            format!(
                "the cohorts in {} cannot be verified, so none counts as passed; restore the \
                 folder from a backup",
                self.folder.display()
            )
        })?;
        Ok(turn)
    }

    fn lock(&self, lock: fn(&File) -> Result<(), TryLockError>) -> io::Result<File> {
        let folder = disk::open_folder(&self.folder)?;
        let start = Instant::now();
        loop {
            match lock(&folder) {
                Ok(()) => return Ok(folder),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if start.elapsed() > PATIENCE => {
                    return Err(io::Error::other("another process keeps them locked"));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
            }
        }
    }

    fn read(&mut self) -> Result<()> {
        let head = if_found(disk::read(&self.folder.join("head")))?;
        let file = if_found(disk::open(&self.folder.join("journal")))?;
        let head: Head = match head {
            Some(bytes) => {
                refuse_newer(&bytes, VERSION)?;
                serde_json::from_slice(&bytes).context("`head` is damaged")?
            }
            None if file.is_none() && self.length == 0 => return Ok(()),
            None => bail!("`head` is missing"),
        };
        let mut reached = head.lines < self.head.lines || head.hash == self.head.hash;
        if let Some(mut file) = file {
            file.seek(SeekFrom::Start(self.length))?;
            let (mut reader, mut line) = (BufReader::new(file), Vec::new());
            while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
                let number = self.head.lines + 1;
                self.accept(&line).with_context(|| format!("line {number} of `journal`"))?;
                reached |= head.hash == self.head.hash;
                line.clear();
            }
        }
        ensure!(reached, "`journal` no longer holds the {} lines that were written", head.lines);
        Ok(())
    }

    fn accept(&mut self, line: &[u8]) -> Result<()> {
        let parts = str::from_utf8(line).ok().and_then(|text| text.trim_end().split_once(' '));
        let (hash, json) = (parts.filter(|(hash, json)| *hash == self.next_hash(json)))
            .context("it was edited or damaged, or a line before it was removed")?;
        self.history.apply(parse(json)?)?;
        self.advance(hash.to_owned(), line.len());
        Ok(())
    }

    fn next_hash(&self, json: &str) -> String {
        sha256(&format!("{} {json}", self.head.hash))
    }

    fn advance(&mut self, hash: String, bytes: usize) {
        self.head = Head { version: VERSION, lines: self.head.lines + 1, hash };
        self.length += bytes as u64;
    }

    fn failure(&self, verb: &str) -> String {
        format!("cannot {verb} the cohorts in {}", self.folder.display())
    }
}

pub(super) fn is_identity(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(super) fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

pub(super) fn encode(event: &Event) -> Result<String> {
    Ok(serde_json::to_string(&Entry { version: VERSION, event })?)
}

pub(super) fn parse(json: &str) -> Result<Event> {
    let Entry::<Value> { version, event } = serde_json::from_str(json)?;
    ensure!(version == VERSION, "version {version} needs a newer toolgate");
    Ok(serde_json::from_value(event)?)
}
