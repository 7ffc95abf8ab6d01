//! The machine that a call would run on.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::base::places::Places;
use crate::base::request::{Request, Site};
use crate::capabilities::facts::{DiskFacts, Facts, spellings};

/// All that the gate learns of the disk and the environment. A test or a service supplies its own.
/// The methods may block, and the decision's deadline covers them.
pub trait Machine: Send + Sync {
    /// Where a request runs. The gate fills in `config_files`.
    fn locate(&self, request: &Request, deadline: Instant) -> Result<Site>;

    /// The facts for one decision. `roots` are the config's `workspaceRoots`.
    fn facts(&self, site: &Site, roots: &[PathBuf], deadline: Instant) -> Box<dyn Facts>;
}

/// The machine that this process runs on.
#[derive(Debug, Clone)]
pub struct LocalMachine {
    places: Places,
    /// Asked once: after an upgrade, Linux would add " (deleted)" to it.
    binary: Vec<String>,
}

impl LocalMachine {
    /// This machine, as the user with these folders sees it.
    pub fn new(places: Places) -> Self {
        let written = std::env::current_exe().ok();
        let real = written
            .as_ref()
            .and_then(|it| it.canonicalize().ok())
            .filter(|it| Some(it) != written.as_ref());
        let binary = real.iter().chain(&written).filter_map(|it| Some(it.to_str()?.into()));
        Self { places, binary: binary.collect() }
    }
}

impl Machine for LocalMachine {
    fn locate(&self, request: &Request, deadline: Instant) -> Result<Site> {
        let Places { user_home, state, pi_agent, temp, .. } = &self.places;
        let disk = &mut DiskFacts::new(None, Vec::new(), None, deadline);
        let real = |disk: &mut DiskFacts, name: &str, path: &Path| {
            ensure!(path.is_absolute(), "{name} must be an absolute path, not {path:?}");
            let path = path.to_str().with_context(|| format!("{name} {path:?} is not UTF-8"))?;
            Ok(disk.resolve(path, true).map_or_else(|| path.to_owned(), |entry| entry.path))
        };

        let cwd = real(disk, "`cwd`", &request.cwd)?;
        let home =
            user_home.as_deref().map(|home| real(disk, "the home folder", home)).transpose()?;
        let home_path = home.as_deref().map(Path::new);
        let workspace = (request.workspace.clone())
            .or_else(|| disk.workspace_of(Path::new(&cwd), home_path))
            .map(|root| real(disk, "`workspace`", &root))
            .transpose()?
            .filter(|root| root != "/" && !home_path.is_some_and(|home| home.starts_with(root)));
        // A link is the agent's own where it stands. Its target need not be.
        let own_files = (request.own_files.iter())
            .filter_map(|file| disk.resolve(Path::new(&cwd).join(file).to_str()?, false))
            .map(|entry| entry.path)
            .collect();

        Ok(Site {
            own_files,
            scratch: spellings(disk, temp),
            state: [spellings(disk, [state]), self.binary.clone()].concat(),
            agent_folders: spellings(disk, pi_agent),
            config_files: Vec::new(),
            cwd,
            workspace,
            home,
        })
    }

    fn facts(&self, site: &Site, roots: &[PathBuf], deadline: Instant) -> Box<dyn Facts> {
        let path = |text: &Option<String>| text.as_ref().map(PathBuf::from);
        Box::new(DiskFacts::new(path(&site.workspace), roots.to_vec(), path(&site.home), deadline))
    }
}
