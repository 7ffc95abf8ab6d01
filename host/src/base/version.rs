//! Refusing what a later release has stored, which this one would misread or overwrite.

use serde::Deserialize;

/// The version of a file that this release does not know.
#[derive(Debug, thiserror::Error)]
#[error("version {0} needs a newer toolgate; upgrade it")]
pub(crate) struct Newer(pub(crate) u64);

/// Looks only at an object's `version`. Damage is for the format's own reader to find.
pub(crate) fn refuse_newer(json: &[u8], known: u32) -> Result<(), Newer> {
    #[derive(Deserialize)]
    struct Header {
        version: u64,
    }
    match serde_json::from_slice(json) {
        Ok(Header { version }) if version > known.into() => Err(Newer(version)),
        _ => Ok(()),
    }
}
