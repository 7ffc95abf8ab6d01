//! From a scope to its config.

use std::path::PathBuf;
use std::sync::Arc;

use super::cache::{Cache, FromFile};
use super::error::{ConfigError, printable};
use super::layer::Layer;
use super::merged::Config;
use super::sources::{self, Format, Source};
use super::trust::{self, MAX_COMPONENT_BYTES, Pins, Record};
use super::{Global, Loaded, MAX_CONFIG_BYTES, Scope, file, sha256};
use crate::base::places::Places;
use crate::base::verdict::Origin;

/// Loads config, and keeps what it has parsed for as long as the files stay the same.
pub struct Loader {
    places: Places,
    layers: Cache<Source, FromFile<Option<Arc<Layer>>>>,
    inline: Cache<String, Option<Arc<Layer>>>,
    records: Cache<PathBuf, FromFile<Arc<Record>>>,
    component_digests: Cache<PathBuf, FromFile<String>>,
    merged: Cache<MergeKey, Arc<Config>>,
}

/// All that a merge depends on.
#[derive(PartialEq, Eq, Hash)]
struct MergeKey {
    layers: Vec<(Source, String)>,
    pins: Option<Pins>,
    /// Left out where it can be, so that calls in different folders share one config.
    folders: Option<(PathBuf, PathBuf)>,
}

impl Loader {
    /// A loader for one user. It reads nothing until asked.
    pub fn new(places: Places) -> Self {
        Self {
            places,
            layers: Cache::new(),
            inline: Cache::new(),
            records: Cache::new(),
            component_digests: Cache::new(),
            merged: Cache::new(),
        }
    }

    /// The places that it reads from.
    pub(crate) fn places(&self) -> &Places {
        &self.places
    }

    /// The config of a scope, as its files are now.
    pub(crate) fn load(&self, scope: &Scope) -> Result<Loaded, ConfigError> {
        let sources = sources::of(&self.places, scope)?;
        let layers = sources.iter().filter_map(|source| self.layer(source, scope).transpose());
        let layers = layers.collect::<Result<Vec<_>, _>>()?;
        let all: Vec<&Layer> = layers.iter().map(Arc::as_ref).collect();
        let (repository, own): (Vec<&Layer>, Vec<&Layer>) =
            all.iter().partition(|layer| layer.source.in_repository());

        let mut warnings: Vec<_> = all.iter().flat_map(|layer| layer.warnings.clone()).collect();
        let (trusted, with_untrusted) = match self.pins(scope, &sources, &repository)? {
            Some(pins) => (self.merge(&all, Some(pins), scope)?, None),
            None => {
                warnings.extend(repository.iter().map(|layer| untrusted(layer).to_string()));
                let lapsed = self.lapsed_review(scope, &repository)?;
                let own: Vec<_> = own.into_iter().chain(&lapsed).collect();
                let has_rules = repository.iter().any(|layer| layer.review.is_none());
                let with_untrusted = has_rules.then(|| self.merge(&all, None, scope));
                (self.merge(&own, None, scope)?, with_untrusted.transpose()?)
            }
        };
        warnings.extend(trusted.policy_fault().map(String::from));

        let components =
            trusted.components().iter().chain(trusted.triage()).chain(&trusted.jobs().component);
        let mut files: Vec<_> = sources::all_places(&self.places, scope)
            .chain(sources.into_iter().filter_map(|source| source.path))
            .chain(components.map(|entry| entry.path.clone()))
            .chain(trusted.parent().and_then(|parent| parent.token_file.clone()))
            .collect();
        files.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        files.dedup_by(|a, b| a.as_os_str() == b.as_os_str());
        Ok(Loaded { trusted, with_untrusted, ceiling: None, warnings, files })
    }

    fn layer(&self, source: &Source, scope: &Scope) -> Result<Option<Arc<Layer>>, ConfigError> {
        let parse = |bytes: &[u8]| Ok(Layer::parse(source, bytes)?.map(Arc::new));
        match (&source.path, &scope.global) {
            (Some(path), _) if source.format == Format::AutoReview => {
                Ok(match self.layers.read(source, path, MAX_CONFIG_BYTES, parse) {
                    Ok(layer) => layer.flatten(),
                    Err(error) => Some(Arc::new(Layer::unusable_review(source, error))),
                })
            }
            (Some(path), global) => {
                match self.layers.read(source, path, MAX_CONFIG_BYTES, parse)? {
                    None if source.origin == Origin::Global && *global != Global::Default => {
                        Err(ConfigError::new("no such file; check the path given to --config")
                            .in_file(path))
                    }
                    layer => Ok(layer.flatten()),
                }
            }
            (None, Global::Inline(value)) => {
                let text = value.to_string();
                if text.len() as u64 > MAX_CONFIG_BYTES {
                    return Err(file::too_large(MAX_CONFIG_BYTES));
                }
                self.inline.get_or_make(text.clone(), text.len(), || parse(text.as_bytes()))
            }
            (None, _) => Ok(None),
        }
    }

    fn record(&self, path: &PathBuf) -> Result<Option<Arc<Record>>, ConfigError> {
        let parse = |bytes: &[u8]| Record::parse(bytes, path).map(Arc::new);
        self.records.read(path, path, MAX_CONFIG_BYTES, parse)
    }

    /// Stands for an untrusted repository's auto-review file that was trusted once, so that damage
    /// to the file does not leave the judge enforcing without its policy.
    fn lapsed_review(
        &self,
        scope: &Scope,
        repository: &[&Layer],
    ) -> Result<Option<Layer>, ConfigError> {
        let Some(Layer { source, .. }) = repository.iter().find(|layer| layer.review.is_some())
        else {
            return Ok(None);
        };
        let (path, names) = trust::locate(&self.places, scope);
        let was_trusted = self.record(&path)?.is_some_and(|record| record.knows(&names, source));
        Ok(was_trusted.then(|| {
            let error = source.blame(ConfigError::new("no longer trusted; run `toolgate trust`"));
            // The user's own earlier trust is what counts here, and nothing that the file says.
            Layer::unusable_review(&Source { origin: Origin::Global, ..source.clone() }, error)
        }))
    }

    /// The trusted digests of the repository's components, or `None` if its config is not trusted.
    ///
    /// The layers' digests are of the very bytes that were parsed, and the sandbox holds each
    /// component to its pin, so nothing can be swapped between this check and its use.
    fn pins(
        &self,
        scope: &Scope,
        sources: &[Source],
        repository: &[&Layer],
    ) -> Result<Option<Pins>, ConfigError> {
        let mut pins = Pins::new();
        if repository.is_empty() {
            return Ok(Some(pins));
        }
        let (path, names) = trust::locate(&self.places, scope);
        let Some(record) = self.record(&path)? else { return Ok(None) };
        if !record.covers(&names, sources, repository) {
            return Ok(None);
        }
        for layer in repository {
            for entry in layer.components() {
                let path = layer.component_path(entry, scope, self.places.user_home.as_deref())?;
                let hash = |bytes: &[u8]| Ok(sha256(bytes));
                let found = self.component_digests.read(&path, &path, MAX_COMPONENT_BYTES, hash)?;
                // To fall back to untrusted would let a call switch a policy off by touching it.
                let Some(pin) =
                    found.filter(|found| record.pin(&names, layer, entry) == Some(found))
                else {
                    let message = format!(
                        "{} has changed or gone since it was trusted; \
                         restore it, or check it and run `toolgate trust`",
                        printable(&path)
                    );
                    return Err(layer.error(&["components"], message));
                };
                pins.insert(path, pin);
            }
        }
        Ok(Some(pins))
    }

    fn merge(
        &self,
        layers: &[&Layer],
        pins: Option<Pins>,
        scope: &Scope,
    ) -> Result<Arc<Config>, ConfigError> {
        let key = MergeKey {
            layers: layers.iter().map(|l| (l.source.clone(), l.file_digest.clone())).collect(),
            pins: pins.clone(),
            folders: (layers.iter().any(|layer| layer.depends_on_folder()))
                .then(|| (scope.cwd.clone(), scope.root().to_owned())),
        };
        self.merged.get_or_make(key, layers.iter().map(|layer| layer.size).sum(), || {
            let user_home = self.places.user_home.as_deref();
            Config::merge(layers, pins.as_ref(), scope, user_home).map(Arc::new)
        })
    }
}

fn untrusted(layer: &Layer) -> ConfigError {
    let effect = match &layer.review {
        Some(Err(error)) => return error.clone(),
        Some(Ok(_)) => "its policy is not used",
        None => "it can only tighten",
    };
    let message =
        format!("not trusted as it stands, so {effect}; read it, then run `toolgate trust`");
    layer.source.blame(ConfigError::new(message))
}
