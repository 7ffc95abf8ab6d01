//! Untrusted text on its way to a terminal, a dialog or an agent.

use std::fmt::{self, Display, Write};

/// Text from an agent, a repository or a model. It cannot move the cursor, start a line of its own
/// or reorder what is around it.
pub(crate) struct Inert<'a>(pub(crate) &'a str);

impl Display for Inert<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '"' | '\'' | '\\' => f.write_char(c),
            _ => c.escape_debug().fmt(f),
        })
    }
}
