//! What the host's readers take from its `base`. A target compiles their files as its own modules,
//! which reaches private code and spares a build of wasmtime.

#![allow(dead_code, unused_imports, reason = "each target uses a part")]

#[path = "../../../host/src/base/disk.rs"]
pub mod disk;
#[path = "../../../host/src/base/limits.rs"]
pub mod limits;
#[path = "../../../host/src/base/places.rs"]
pub mod places;
#[path = "../../../host/src/base/reply.rs"]
pub mod reply;
#[path = "../../../host/src/base/request.rs"]
pub mod request;
#[path = "../../../host/src/base/text_file.rs"]
pub mod text_file;
#[path = "../../../host/src/base/verdict.rs"]
pub mod verdict;
#[path = "../../../host/src/base/version.rs"]
pub mod version;
#[path = "../../../host/src/base/wildcard.rs"]
pub mod wildcard;

pub mod agent {
    /// The host's own derives its part of the command line.
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub enum Agent {
        Pi,
        Claude,
        Codex,
        Gemini,
    }
}
