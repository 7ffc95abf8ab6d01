//! From an empty folder to a pinned policy: [`create`], [`build()`] and [`install()`].
//! `docs/policies.md` is the guide.

mod build;
mod config_text;
mod install;
mod project;

pub(crate) use self::build::build;
pub(crate) use self::install::{Installation, install};
pub(crate) use self::project::create;
pub(crate) use crate::sandbox::{Inspection, World};
pub(crate) use crate::stores::components::{COMPONENT, component_file};
