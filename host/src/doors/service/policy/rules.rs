//! One config, made ready for the gate: under the base policy, with a model of the operator's.

use std::sync::Arc;

use anyhow::Result;

use super::code;
use super::models::{Models, Offered};
use crate::doors::service::App;
use crate::doors::service::api::Problem;
use crate::doors::service::tenants::Tenant;
use crate::gate::Preloaded;
use crate::sandbox::{Custom, Policy, Triage, World};
use crate::stores::config::{Config, ConfigError, Hosted, JudgeMode, Loaded};

/// Stands for the file in errors, and in the place of a rule.
const LABEL: &str = "config";
/// Each runs on every call.
const RULESETS: usize = 8;
/// Bytes that a rule takes besides its text.
const RULE: usize = 256;

pub(in crate::doors::service) struct Rules {
    pub(super) configs: Loaded,
    unjudged: Arc<Config>,
    pub(super) model: Option<Arc<Offered>>,
    rulesets: Vec<Pin>,
    triage: Option<Pin>,
    /// Why the judge is not as the config has it. That refuses an upload, but a stored version goes
    /// on deciding when the operator withdraws a model.
    lapse: Option<ConfigError>,
    /// Bytes, roughly.
    pub(super) size: usize,
}

/// An upload that a config names.
struct Pin {
    sha256: Arc<str>,
    /// Has the entry's key and line.
    place: ConfigError,
}

/// Why a policy cannot decide.
pub(in crate::doors::service) enum Unready {
    /// The tenant must mend it.
    Ever(ConfigError),
    Now(Problem),
}

impl Rules {
    /// A tenant's config, with its warnings. `turn` is held until the work ends, also if nobody waits
    /// for it any more.
    pub(in crate::doors::service) async fn parse(
        app: &App,
        text: Arc<str>,
        turn: impl Send + 'static,
    ) -> Result<Result<(Self, Vec<String>), ConfigError>> {
        let (models, ceiling) = (app.policies.models.clone(), app.policies.base.ceiling.clone());
        let parse = move || {
            let (_turn, mut hosted) = (turn, Hosted::parse(LABEL, text.as_bytes())?);
            let (rulesets, triage) = pins(&mut hosted)?;
            let mut rules = Self { rulesets, triage, ..Self::new(&hosted, &models)? };
            rules.configs.ceiling = ceiling;
            rules.size += 2 * text.len();
            Ok((rules, hosted.warnings))
        };
        Ok(app.background.spawn_blocking(parse).await?)
    }

    /// With no upload, and no ceiling.
    pub(super) fn new(hosted: &Hosted, models: &Models) -> Result<Self, ConfigError> {
        let config = hosted.config()?;
        let (judge, model, lapse) = models.resolve(config.judge());
        let lapse = lapse.map(|(key, message)| hosted.error(&["judge", key], message));
        let config = Arc::new(config.with_judge(judge));
        let unjudged = config.clone().without_judge();
        // Worked out here, and not on the thread of the first decision.
        let copies = if config.digest() == unjudged.digest() { 1 } else { 2 };
        let size = copies * RULE * (0..).map_while(|id| config.rule(id)).count();
        let warnings = Vec::from_iter(lapse.iter().map(ToString::to_string));
        let configs = Loaded { warnings, ..Loaded::of(config) };
        Ok(Self { configs, unjudged, model, rulesets: Vec::new(), triage: None, lapse, size })
    }

    pub(super) fn lapse(&self) -> Result<(), ConfigError> {
        self.lapse.clone().map_or(Ok(()), Err)
    }

    pub(super) fn is_judged(&self) -> bool {
        self.configs.trusted.judge().mode != JudgeMode::Off
    }

    pub(super) fn unjudged(&self) -> Loaded {
        Loaded { trusted: self.unjudged.clone(), ..self.configs.clone() }
    }

    /// The uploads that it names.
    pub(in crate::doors::service) fn digests(&self) -> Vec<&str> {
        self.rulesets.iter().chain(&self.triage).map(|pin| &*pin.sha256).collect()
    }

    /// Whether all of it loads, as it must before it goes live.
    pub(in crate::doors::service) async fn check(
        &self,
        app: &Arc<App>,
        tenant: &Arc<Tenant>,
    ) -> Result<(), Unready> {
        self.lapse().map_err(Unready::Ever)?;
        self.rulesets(app, tenant).await?;
        self.triage(app, tenant).await.map(drop)
    }

    /// Its own custom rulesets, and the base policy's.
    pub(super) async fn rulesets(
        &self,
        app: &Arc<App>,
        tenant: &Arc<Tenant>,
    ) -> Result<Preloaded, Unready> {
        let mut rulesets = app.policies.base.components.rulesets.clone();
        for pin in &self.rulesets {
            match pin.load(app, tenant).await? {
                Custom::Ruleset(policy) => rulesets.push(policy),
                other => return Err(pin.mismatch(other.world(), "`judge.component`")),
            }
        }
        Ok(Preloaded { rulesets, triage: None })
    }

    /// The gate takes it only if the config names it.
    pub(super) async fn triage(
        &self,
        app: &Arc<App>,
        tenant: &Arc<Tenant>,
    ) -> Result<Option<Arc<Policy<Triage>>>, Unready> {
        let Some(pin) = &self.triage else {
            return Ok(app.policies.base.components.triage.clone());
        };
        match pin.load(app, tenant).await? {
            Custom::Triage(policy) => Ok(Some(policy)),
            other => Err(pin.mismatch(other.world(), "`components`")),
        }
    }
}

impl Pin {
    async fn load(&self, app: &Arc<App>, tenant: &Arc<Tenant>) -> Result<Custom, Unready> {
        let loaded = code::load(app, tenant, &self.sha256).await.map_err(Unready::Now)?;
        loaded.map_err(|cause| Unready::Ever(self.place.saying(format!("the component {cause}"))))
    }

    fn mismatch(&self, world: World, right_key: &str) -> Unready {
        let world = world.name();
        let message = format!("the component is of the world `{world}`; name it in {right_key}");
        Unready::Ever(self.place.saying(message))
    }
}

fn pins(hosted: &mut Hosted) -> Result<(Vec<Pin>, Option<Pin>), ConfigError> {
    let (rulesets, triage) = hosted.components();
    let rulesets = Vec::from_iter(rulesets.iter().map(|entry| entry.sha256.clone()));
    let triage = triage.map(|entry| entry.sha256.clone());
    if rulesets.len() > RULESETS {
        let message = format!("a config may have {RULESETS} rulesets here; join some");
        return Err(hosted.error(&["components"], message));
    }
    let pin = |key: &[&str], sha256: Option<String>| {
        let place = hosted.error(
            key,
            "a path is only a label here; upload the file with `POST /v1/components`, and add its \
             \"sha256\"",
        );
        Ok(Pin { sha256: sha256.ok_or_else(|| place.clone())?.into(), place })
    };
    let rulesets = rulesets.into_iter().enumerate();
    let rulesets = rulesets.map(|(at, sha256)| pin(&["components", &at.to_string()], sha256));
    let triage = triage.map(|sha256| pin(&["judge", "component"], sha256));
    Ok((rulesets.collect::<Result<_, ConfigError>>()?, triage.transpose()?))
}
