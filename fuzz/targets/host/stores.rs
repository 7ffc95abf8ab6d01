//! The host's config, at the path by which it names itself.

#![allow(dead_code, unused_imports, reason = "each target uses a part")]

#[path = "../../../host/src/stores/config/mod.rs"]
pub mod config;
