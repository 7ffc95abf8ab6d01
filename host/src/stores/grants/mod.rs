//! What a person has granted ahead of a call, and what else a session remembers. It all lives in
//! the state folder, which no call may touch, and is shared by every hook process.

mod approval;
mod grant;
mod own_files;
mod session;
mod stored;

use std::fmt;

pub(crate) use self::approval::{Approvals, Ask, Exact};
pub(crate) use self::grant::{Entry, Grant};
pub(crate) use self::session::Session;
pub(crate) use self::stored::Stored;

/// Proof that a person's earlier word covers a call. Only this module makes one.
pub(crate) struct Cover(String);

impl fmt::Display for Cover {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
