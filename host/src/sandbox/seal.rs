//! Telling whether cached machine code is as it was written. wasmtime would run damaged code.
//!
//! A file ends in the SHA-256 of its code and a time. To hash megabytes would double the time of a
//! hook, so the digest is checked only if the file's modification time is not that one, as after any
//! write or a copy. Decay of the disk itself goes unseen, as it does in toolgate's own binary.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use sha2::{Digest, Sha256};

/// The coarsest timestamps of a common file system, in seconds.
const CLOCK_TICK: u64 = 2;

/// The content of a file for this code. wasmtime ignores what follows an image.
pub(super) fn sealed(mut code: Vec<u8>) -> Vec<u8> {
    // Earlier than any write to come, and exact on any file system.
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let time = (now - now % CLOCK_TICK).saturating_sub(CLOCK_TICK);
    code.extend(Sha256::digest(&code));
    code.extend(time.to_le_bytes());
    code
}

/// Fails unless the file is whole. One that had to be hashed is marked, so that it need not be again.
pub(super) fn check(file: &File) -> io::Result<()> {
    let damaged = || io::Error::from(io::ErrorKind::InvalidData);
    let (metadata, mut digest, mut time) = (file.metadata()?, [0; 32], [0; 8]);
    let length = metadata.len().checked_sub((digest.len() + time.len()) as u64);
    let length = length.filter(|_| metadata.is_file()).ok_or_else(damaged)?;
    file.read_exact_at(&mut time, length + digest.len() as u64)?;
    let time = UNIX_EPOCH.checked_add(Duration::from_secs(u64::from_le_bytes(time)));
    let time = time.ok_or_else(damaged)?;
    if metadata.modified()? == time {
        return Ok(());
    }

    let mut actual = Sha256::new();
    io::copy(&mut file.take(length), &mut actual)?;
    file.read_exact_at(&mut digest, length)?;
    if actual.finalize() != digest.into() {
        return Err(damaged());
    }
    // On a read-only disk, each process hashes it.
    let _ = file.set_modified(time);
    Ok(())
}
