//! The made-up machine on which corpus rows are decided, so that they mean the same for everyone.

use std::path::{Component, Path, PathBuf};
use std::time::Instant;

use anyhow::Result;

use crate::base::request::{Request, Site};
use crate::capabilities::facts::{Entry, Facts, Kind, State};
use crate::gate::Machine;

pub(super) const HOME: &str = "/home/dev";
pub(super) const PROJECT: &str = "/home/dev/project";

/// A disk with nothing on it but the folders that lead to the project.
pub(super) struct Empty;

impl Machine for Empty {
    fn locate(&self, _: &Request, _: Instant) -> Result<Site> {
        Ok(Site {
            cwd: PROJECT.into(),
            workspace: Some(PROJECT.into()),
            home: Some(HOME.into()),
            state: vec![format!("{HOME}/.local/state/toolgate")],
            ..Site::default()
        })
    }

    fn facts(&self, _: &Site, _: &[PathBuf], _: Instant) -> Box<dyn Facts> {
        Box::new(Self)
    }
}

impl Facts for Empty {
    fn resolve(&mut self, path: &str, _: bool) -> Option<Entry> {
        let mut real = PathBuf::new();
        for component in Path::new(path).components() {
            match component {
                Component::ParentDir => _ = real.pop(),
                other => real.push(other),
            }
        }
        let kind = if Path::new(PROJECT).starts_with(&real) { Kind::Folder } else { Kind::Missing };
        Some(Entry { in_workspace: real.starts_with(PROJECT), path: real.to_str()?.into(), kind })
    }

    fn children(&mut self, folder: &str) -> Option<Vec<String>> {
        let below = Path::new(PROJECT).strip_prefix(self.resolve(folder, true)?.path).ok();
        let next = below.and_then(|rest| rest.iter().next()?.to_str());
        Some(next.map(String::from).into_iter().collect())
    }

    fn find(&mut self, _: &str, _: &[String], _: &[String]) -> Option<Vec<String>> {
        Some(Vec::new())
    }

    fn unsaved(&mut self, _: &str) -> Option<Vec<(String, State)>> {
        Some(Vec::new())
    }

    fn read_text(&mut self, _: &str) -> Option<String> {
        None
    }

    fn repository(&mut self, _: &str, _: &str) -> Option<String> {
        None
    }
}
