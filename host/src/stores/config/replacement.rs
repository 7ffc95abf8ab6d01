//! Another global layer under a recorded config.
//!
//! A snapshot is already merged. Only its rules say which layer they came from, so the later layers
//! are written out again from those, and merged as the files would be.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::cache::{Cache, FromFile};
use super::layer::Layer;
use super::sources::{Format, Source};
use super::trust::Pins;
use super::{Config, ConfigError, Global, Loaded, MAX_CONFIG_BYTES, Rule, Scope};
use crate::base::request::Site;
use crate::base::verdict::Origin;

/// A file that stands in for the global config.
pub(crate) struct Replacement {
    layer: Arc<Layer>,
    user_home: Option<PathBuf>,
}

impl Replacement {
    pub(crate) fn read(path: &Path, user_home: Option<&Path>) -> Result<Self, ConfigError> {
        let path = std::path::absolute(path).unwrap_or_default();
        let source =
            Source { path: Some(path.clone()), origin: Origin::Global, format: Format::Toolgate };
        let parse = |bytes: &[u8]| Ok(Layer::parse(&source, bytes)?.map(Arc::new));
        let files = Cache::<Source, FromFile<Option<Arc<Layer>>>>::new();
        let layer =
            files.read(&source, &path, MAX_CONFIG_BYTES, parse)?.flatten().ok_or_else(|| {
                ConfigError::new("no such file; check the path given to --config").in_file(&path)
            })?;
        Ok(Self { layer, user_home: user_home.map(Path::to_owned) })
    }

    pub(crate) fn warnings(&self) -> &[String] {
        &self.layer.warnings
    }

    /// The config that the file makes by itself.
    pub(crate) fn alone(&self) -> Result<Config, ConfigError> {
        self.merge(&[], &Site::default())
    }

    /// Whether a recorded config is known to have layers beyond the global one.
    pub(crate) fn keeps_layers(recorded: &Loaded) -> bool {
        let config = &recorded.trusted;
        let mut rules = (0..).map_while(|id| config.rule(id));
        recorded.with_untrusted.is_some() || rules.any(|rule| rule.origin != Origin::Global)
    }

    /// The recorded config with this file as its global layer.
    pub(crate) fn under(&self, recorded: &Loaded, site: &Site) -> Result<Loaded, ConfigError> {
        // A component has no origin, but one in this folder is the project's.
        let folder = Path::new(site.workspace.as_ref().unwrap_or(&site.cwd)).join(".toolgate");
        let rebuild = |config: &Arc<Config>| {
            let layers = [Origin::Project, Origin::Agent, Origin::ProjectAgent].map(|origin| {
                let mut document = rules_of(config, origin);
                if origin == Origin::Project {
                    let own = config.components().iter().filter(|it| it.path.starts_with(&folder));
                    document["components"] = own.map(|entry| json!(entry)).collect();
                    // What the untrusted layers changed shows against the config without them.
                    if config.preset() != recorded.trusted.preset() {
                        document["preset"] = json!(config.preset());
                    }
                }
                let source = Source { path: None, origin, format: Format::Toolgate };
                Layer::parse(&source, document.to_string().as_bytes())
            });
            let layers = layers.into_iter().filter_map(Result::transpose);
            self.merge(&layers.collect::<Result<Vec<_>, _>>()?, site).map(Arc::new)
        };
        Ok(Loaded {
            trusted: rebuild(&recorded.trusted)?,
            with_untrusted: recorded.with_untrusted.as_ref().map(rebuild).transpose()?,
            ..recorded.clone()
        })
    }

    fn merge(&self, later: &[Layer], site: &Site) -> Result<Config, ConfigError> {
        let layers: Vec<&Layer> = [&*self.layer].into_iter().chain(later).collect();
        let scope = Scope {
            cwd: site.cwd.clone().into(),
            workspace: site.workspace.clone().map(PathBuf::from),
            client: None,
            agent_name: None,
            read_pi_files: false,
            global: Global::Default,
        };
        Config::merge(&layers, Some(&Pins::new()), &scope, self.user_home.as_deref())
    }
}

/// The `permission` and `effects` of one layer, as far as later layers left them standing.
fn rules_of(config: &Config, origin: Origin) -> Value {
    let map = |rules: &[&Rule]| -> Map<_, _> {
        let action = |rule: &Rule| match &rule.reason {
            Some(reason) => json!({ "action": rule.verdict, "reason": reason }),
            None => json!(rule.verdict),
        };
        let own = rules.iter().filter(|rule| rule.origin == origin);
        own.map(|rule| (rule.pattern.clone(), action(rule))).collect()
    };
    let surfaces = config.surfaces().iter().enumerate().filter_map(|(index, name)| {
        let rules: Vec<_> = config.rules(index, &[]).collect();
        let written = match rules[..] {
            _ if rules.iter().all(|rule| rule.origin != origin) => return None,
            // A bare action, which replaces the surface where a map would extend it.
            [only] if only.pattern == "*" && only.reason.is_none() => json!(only.verdict),
            _ => map(&rules).into(),
        };
        Some((name.clone(), written))
    });
    let effects: Vec<_> = config.effect_rules().collect();
    json!({ "permission": surfaces.collect::<Map<_, _>>(), "effects": map(&effects) })
}
