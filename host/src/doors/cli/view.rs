//! What every command prints with.

use std::io::{self, Write};

use serde::Serialize;

pub(crate) use crate::base::explain::{call, explain, summary};
pub(crate) use crate::base::inert::Inert;

/// Prints to standard error. A closed one must not change an answer.
pub(super) fn tell(kind: &str, message: &str) {
    let _ = writeln!(io::stderr(), "toolgate: {kind}: {}", Inert(message));
}

pub(super) fn json_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}
