//! A config that a service decides with. Its author has no say over the service's disk, environment
//! or network, so whatever would reach them is refused, and nothing in it is looked up.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::document::ComponentEntry;
use super::error::ConfigError;
use super::judge::{self, Judge, JudgeApi, MaxTokensField};
use super::layer::{self, Layer};
use super::node::{Node, Value};
use super::sources::Source;
use super::{Config, MAX_CONFIG_BYTES, Scope, file, jsonc, values};

const BY_NAME: &str = "the operator sets where a model is; remove this key, and name one of \
                       `GET /v1/models` in \"model\"";
const REFUSED: [(&[&str], &str); 5] = [
    (&["jobs"], "a service starts no jobs; remove this key"),
    (&["parent"], "a service has no parent; keep this key in the config beside the hook"),
    (&["judge", "baseUrl"], BY_NAME),
    (&["judge", "apiKeyEnv"], BY_NAME),
    (&["judge", "api"], BY_NAME),
];
const OPERATORS: &str = "ignored, since the operator sets this for each model";
const IGNORED: [(&[&str], &str); 5] = [
    (&["workspaceRoots"], "ignored, since a call's own facts say what is in its workspace"),
    (&["judge", "temperature"], OPERATORS),
    (&["judge", "effort"], OPERATORS),
    (&["judge", "maxOutputTokens"], OPERATORS),
    (&["judge", "maxTokensField"], OPERATORS),
];
const MAX_WARNINGS: usize = 32;

pub(crate) struct Hosted {
    layer: Layer,
    pub(crate) warnings: Vec<String>,
}

impl Hosted {
    /// Errors and rules name `label` as their file.
    pub(crate) fn parse(label: &str, bytes: &[u8]) -> Result<Self, ConfigError> {
        let mut warnings = Vec::new();
        let tree = tree(bytes, &mut warnings).map_err(|error| error.in_file(label))?;
        Self::of(label, tree, warnings)
    }

    /// The config at `key` of one of the operator's files, or in the file that the key names. With it
    /// comes the file that holds it.
    pub(crate) fn within(
        label: &str,
        path: &Path,
        key: &str,
    ) -> Result<Option<(Self, PathBuf)>, ConfigError> {
        let read = |path: &Path| {
            let missing = || ConfigError::new(format!("no such file; correct `{key}`"));
            let mut warnings = Vec::new();
            let found = file::read(path, MAX_CONFIG_BYTES)?.ok_or_else(missing);
            let tree = found.and_then(|bytes| tree(&bytes, &mut warnings));
            Ok::<_, ConfigError>((tree.map_err(|error| error.in_file(path))?, warnings))
        };
        let (outer, warnings) = read(path)?;
        let (path, (tree, warnings)) = match outer.get(&[key]) {
            None => return Ok(None),
            Some(Node { value: Value::Text(name), .. }) => {
                let named = path.with_file_name("").join(name);
                (named.clone(), read(&named)?)
            }
            Some(inner) => (path.to_owned(), (inner.clone(), warnings)),
        };
        let hosted = Self::of(label, tree, warnings).map_err(|error| error.in_file(&path))?;
        Ok(Some((hosted, path)))
    }

    fn of(label: &str, tree: Node, mut warnings: Vec<ConfigError>) -> Result<Self, ConfigError> {
        let source = Source::own(Some(label.as_ref()));
        let written = |(key, message): (&[&str], &str)| {
            Some(ConfigError::new(message).on_line(tree.get(key)?.line).at_key(key))
        };
        if let Some(error) = REFUSED.into_iter().find_map(written) {
            return Err(source.blame(error));
        }
        warnings.truncate(MAX_WARNINGS);
        warnings.extend(IGNORED.into_iter().filter_map(written));
        let mut layer = Layer::embedded(&source, tree, Path::new(""))?;
        layer.document.workspace_roots.clear();
        let warnings = warnings.into_iter().map(|it| source.blame(it).to_string());
        Ok(Self { warnings: warnings.chain(layer.warnings.drain(..)).collect(), layer })
    }

    /// `message` gives the cause and then the fix.
    pub(crate) fn error(&self, key: &[&str], message: impl Into<String>) -> ConfigError {
        self.layer.error(key, message)
    }

    /// The custom rulesets and the triage component, as they are written.
    pub(crate) fn components(&mut self) -> (&mut [ComponentEntry], Option<&mut ComponentEntry>) {
        let document = &mut self.layer.document;
        (&mut document.components, document.judge.as_mut().and_then(|it| it.component.as_mut()))
    }

    /// A component's path stays as it is written.
    pub(crate) fn config(&self) -> Result<Config, ConfigError> {
        Config::merge(&[&self.layer], None, &Scope::at("/"), Some(Path::new("~")))
    }
}

fn tree(bytes: &[u8], warnings: &mut Vec<ConfigError>) -> Result<Node, ConfigError> {
    jsonc::parse(&layer::text(bytes)?, warnings)
}

/// A model that an operator offers: the keys of `judge` that say where it is and what a call costs.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "an object in { }")]
pub(crate) struct Offer {
    api: Option<JudgeApi>,
    #[serde(default, deserialize_with = "judge::address")]
    base_url: Option<String>,
    #[serde(deserialize_with = "values::non_empty")]
    model: String,
    #[serde(default, deserialize_with = "judge::variable")]
    api_key_env: Option<String>,
    #[serde(default, deserialize_with = "judge::temperature")]
    temperature: Option<f64>,
    effort: Option<String>,
    #[serde(default, deserialize_with = "values::positive")]
    max_output_tokens: Option<u64>,
    max_tokens_field: Option<MaxTokensField>,
    /// Whether a config may set `judge.allowUnproven` with this model.
    #[serde(default)]
    pub(crate) allow_unproven: bool,
}

impl Offer {
    /// `judge`, with this model.
    pub(crate) fn fill(&self, judge: Judge) -> Judge {
        let offer = self.clone();
        Judge {
            api: offer.api.unwrap_or(Judge::default().api),
            base_url: offer.base_url,
            model: Some(offer.model),
            api_key_env: offer.api_key_env,
            temperature: offer.temperature,
            effort: offer.effort,
            max_output_tokens: offer.max_output_tokens,
            max_tokens_field: offer.max_tokens_field,
            ..judge
        }
    }
}
