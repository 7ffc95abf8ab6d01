//! What one question may cost. Past any of these, the answer is `None`: never a part of it.

use std::time::Instant;

/// Paths or names in one answer.
pub(super) const MAX_ANSWER: usize = 20_000;
/// Levels of folders in one walk. Each holds a file descriptor.
pub(super) const MAX_DEPTH: usize = 100;
/// Bytes in a script or an ignore file.
pub(crate) const MAX_TEXT: u64 = 1 << 20;
/// Bytes in one of git's own files, or in one object.
pub(super) const MAX_GIT_FILE: u64 = 256 << 20;

const MAX_ENTRIES: usize = 500_000;
const MAX_BYTES: u64 = 256 << 20;

pub(super) struct Budget {
    deadline: Instant,
    entries: usize,
    bytes: u64,
}

impl Budget {
    pub(super) fn until(deadline: Instant) -> Self {
        Self { deadline, entries: MAX_ENTRIES, bytes: MAX_BYTES }
    }

    pub(super) fn in_time(&self) -> Option<()> {
        (Instant::now() < self.deadline).then_some(())
    }

    /// Pays for one entry of a folder or an index.
    pub(super) fn entry(&mut self) -> Option<()> {
        self.entries = self.entries.checked_sub(1)?;
        self.in_time()
    }

    /// Pays for bytes that are about to be read.
    pub(super) fn bytes(&mut self, count: u64) -> Option<()> {
        self.bytes = self.bytes.checked_sub(count)?;
        self.in_time()
    }
}
