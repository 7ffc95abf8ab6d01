//! Trust in a repository's config, given to its content and not to its name.
//!
//! [`pending`] reads what there is to trust, the caller shows it to the person, and [`grant`]
//! records exactly what was shown. A file that changes in between stays untrusted.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::document::ComponentEntry;
use super::error::{ConfigError, printable};
use super::layer::Layer;
use super::sources::{self, AgentFolder, Format, Source};
use super::{MAX_CONFIG_BYTES, Scope, file, sha256};
use crate::base::places::{Places, write_private};
use crate::base::verdict::Origin;
use crate::base::version;

const RECORD_VERSION: u32 = 1;

pub(super) const MAX_COMPONENT_BYTES: u64 = crate::base::limits::COMPONENT as u64;

/// The digest that each of a repository's components must have.
pub(super) type Pins = BTreeMap<PathBuf, String>;

/// All of a repository's config, as it was when it was read.
#[derive(Debug, Clone)]
pub(crate) struct Pending {
    /// The workspace root.
    pub root: PathBuf,
    /// The config files, for every agent. Empty if there is nothing to trust.
    pub files: Vec<PendingFile>,
    /// The components that those files name.
    pub components: Vec<PendingComponent>,
    /// Whether exactly this is trusted already.
    pub already_trusted: bool,
    record_path: PathBuf,
    record: Record,
}

/// A config file that waits for trust.
#[derive(Debug, Clone)]
pub(crate) struct PendingFile {
    /// Where it is.
    pub path: PathBuf,
    /// The text that was checked. A repository wrote it, so escape it for a terminal.
    pub text: String,
}

/// A component that waits for trust.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct PendingComponent {
    /// Where it is.
    pub path: PathBuf,
    /// The digest of its bytes.
    pub sha256: String,
}

/// What [`grant`] would trust. A config that does not load cannot be trusted.
pub(crate) fn pending(places: &Places, scope: &Scope) -> Result<Pending, ConfigError> {
    let (record_path, names) = locate(places, scope);
    // A damaged record is replaced: granting trust again is the fix for one.
    let stored = file::read(&record_path, MAX_CONFIG_BYTES)?;
    stored.as_ref().map(|bytes| Record::refuse_newer(bytes, &record_path)).transpose()?;
    let before = stored
        .and_then(|bytes| Record::parse(&bytes, &record_path).ok())
        .map(|record| record.files)
        .unwrap_or_default();

    let counts = |format| scope.read_pi_files || format == Format::Toolgate;
    let mut sources = sources::project_files(places, scope);
    sources.retain(|source| counts(source.format));
    let mut surveyed: Vec<_> = sources.iter().filter_map(|source| names.of(source)).collect();
    for folder in sources::agent_folders(places, scope) {
        if folder.origin == Origin::ProjectAgent && counts(folder.format) {
            sources.extend(agent_files(&folder)?);
            surveyed.push(names.of_path(&folder.path));
        }
    }

    // Pi's files belong to a folder, so another folder of this workspace may have its own.
    let mut after = before.clone();
    after.retain(|name, _| !surveyed.iter().any(|place| Path::new(name).starts_with(place)));
    let (mut files, mut components) = (Vec::new(), Vec::new());
    for source in &sources {
        let Some(path) = &source.path else { continue };
        let Some(bytes) = file::read(path, MAX_CONFIG_BYTES)? else { continue };
        let Some(layer) = Layer::parse(source, &bytes)? else { continue };
        let mut trusted = TrustedFile { sha256: layer.digest.clone(), components: BTreeMap::new() };
        for entry in layer.components() {
            let component = component(&layer, entry, places, scope)?;
            trusted.components.insert(entry.path.clone(), component.sha256.clone());
            components.push(component);
        }
        after.insert(names.of_path(path), trusted);
        let text = String::from_utf8_lossy(&bytes).into_owned();
        files.push(PendingFile { path: path.clone(), text });
    }

    let root = names.real_root.to_string_lossy().into_owned();
    Ok(Pending {
        root: scope.root().to_owned(),
        files,
        components,
        already_trusted: before == after,
        record_path,
        record: Record { version: RECORD_VERSION, root, files: after },
    })
}

/// Trusts what [`pending`] read.
pub(crate) fn grant(pending: &Pending) -> io::Result<()> {
    write_private(&pending.record_path, &serde_json::to_vec_pretty(&pending.record)?)
}

/// Withdraws all trust in the workspace's config. Returns whether there was any.
pub(crate) fn revoke(places: &Places, scope: &Scope) -> io::Result<bool> {
    match fs::remove_file(locate(places, scope).0) {
        Ok(()) => Ok(true),
        Err(error) if file::is_missing(&error) => Ok(false),
        Err(error) => Err(error),
    }
}

fn agent_files(folder: &AgentFolder) -> Result<Vec<Source>, ConfigError> {
    let names = fs::read_dir(&folder.path)
        .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
    let mut names: Vec<_> = match names {
        Ok(names) => names,
        Err(error) if file::is_missing(&error) => Vec::new(),
        Err(error) => return Err(file::unreadable(&folder.path, &error)),
    };
    names.retain(|name| Path::new(name).extension().is_some_and(|e| e == folder.extension()));
    names.sort();
    Ok(names.iter().map(|name| folder.source(name)).collect())
}

fn component(
    layer: &Layer,
    entry: &ComponentEntry,
    places: &Places,
    scope: &Scope,
) -> Result<PendingComponent, ConfigError> {
    let path = layer.component_path(entry, scope, places.user_home.as_deref())?;
    let error = |problem| layer.error(&["components"], format!("{} {problem}", printable(&path)));
    let bytes = file::read(&path, MAX_COMPONENT_BYTES)?
        .ok_or_else(|| error("does not exist; build it, or correct its path"))?;
    let sha256 = sha256(&bytes);
    if entry.sha256.as_ref().is_some_and(|pin| *pin != sha256) {
        return Err(error("does not match its \"sha256\"; restore the file, or update the digest"));
    }
    Ok(PendingComponent { path, sha256 })
}

/// The file that holds a workspace's trust, and the names that it uses.
pub(super) fn locate<'a>(places: &Places, scope: &'a Scope) -> (PathBuf, Names<'a>) {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let names = Names { scope, real_root: real(scope.root()), real_cwd: real(&scope.cwd) };
    let id = sha256(names.real_root.as_os_str().as_encoded_bytes());
    (places.state.join("trust").join(id + ".json"), names)
}

/// Names a repository's files the same, through whichever link its folder was reached.
pub(super) struct Names<'a> {
    scope: &'a Scope,
    real_root: PathBuf,
    real_cwd: PathBuf,
}

impl Names<'_> {
    fn of(&self, source: &Source) -> Option<String> {
        source.path.as_deref().map(|path| self.of_path(path))
    }

    fn of_path(&self, path: &Path) -> String {
        let real = [(&*self.scope.cwd, &self.real_cwd), (self.scope.root(), &self.real_root)]
            .iter()
            .find_map(|(typed, real)| Some(real.join(path.strip_prefix(typed).ok()?)))
            .unwrap_or_else(|| path.to_owned());
        real.strip_prefix(&self.real_root).unwrap_or(&real).to_string_lossy().into_owned()
    }
}

/// What is trusted in one workspace.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Record {
    version: u32,
    /// For a person who looks in the state folder.
    root: String,
    files: BTreeMap<String, TrustedFile>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct TrustedFile {
    sha256: String,
    /// By their paths as the file spells them.
    components: Pins,
}

impl Record {
    fn refuse_newer(bytes: &[u8], path: &Path) -> Result<(), ConfigError> {
        version::refuse_newer(bytes, RECORD_VERSION).map_err(|newer| {
            ConfigError::new(format!("{newer}, or run `toolgate trust --revoke`")).in_file(path)
        })
    }

    pub(crate) fn parse(bytes: &[u8], path: &Path) -> Result<Self, ConfigError> {
        Self::refuse_newer(bytes, path)?;
        let record = serde_json::from_slice::<Self>(bytes).ok();
        record.filter(|record| record.version == RECORD_VERSION).ok_or_else(|| {
            let message = "this trust record is damaged; run `toolgate trust` again";
            ConfigError::new(message).in_file(path)
        })
    }

    /// Whether each of the repository's sources is as it was trusted. A missing one counts too: it
    /// may have tightened the others.
    pub(crate) fn covers(&self, names: &Names, sources: &[Source], layers: &[&Layer]) -> bool {
        sources.iter().filter(|source| source.in_repository()).all(|source| {
            let found = layers.iter().find(|layer| layer.source == *source);
            self.file(names, source).map(|file| &file.sha256) == found.map(|layer| &layer.digest)
        })
    }

    /// Whether some version of this file was trusted.
    pub(crate) fn knows(&self, names: &Names, source: &Source) -> bool {
        self.file(names, source).is_some()
    }

    pub(crate) fn pin(
        &self,
        names: &Names,
        layer: &Layer,
        entry: &ComponentEntry,
    ) -> Option<&String> {
        self.file(names, &layer.source)?.components.get(&entry.path)
    }

    fn file(&self, names: &Names, source: &Source) -> Option<&TrustedFile> {
        self.files.get(&names.of(source)?)
    }
}
