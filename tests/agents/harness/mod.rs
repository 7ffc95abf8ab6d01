//! Runs a real agent where it can reach nothing but a mock model, whose part the test plays:
//!
//! ```ignore
//! isolated(|machine| {
//!     machine.install("claude", &[]);
//!     let mut session = machine.start(machine.claude().args(["-p", "Go"]));
//!     let told = session.call("Bash", json!({ "command": "touch marker" }));
//!     assert!(machine.has("marker"), "{told}");
//!     session.finish();
//! });
//! ```

mod launch;
mod machine;
mod model;
mod namespace;
mod session;
mod wire;

pub use machine::{Machine, approval_id};
pub use namespace::isolated;
pub use session::Session;
