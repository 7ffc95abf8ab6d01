//! The user's config, as the host hands it over.

use crate::effect::{Definition, effects};
use crate::tables::options;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use toolgate_policy::Verdict;

/// The merged config and the call's surroundings. `wit/builtin.wit` has the exact meanings.
pub trait Config {
    /// A setting as JSON.
    fn setting(&self, name: &str) -> Option<String>;
    /// A named list about the call's surroundings.
    fn context(&self, name: &str) -> Vec<String>;
    /// The keys of `permission`, in order.
    fn surfaces(&self) -> Vec<String>;
    /// The rules of one surface, in order: at least those that could match one of `subjects`, or
    /// all of them if there is no subject.
    fn rules(&self, surface: u32, subjects: &[String]) -> Vec<Rule>;
    /// The entries of `effects`, each with its effect name as the pattern.
    fn effect_rules(&self) -> Vec<Rule>;
}

/// One entry of `permission` or `effects`.
#[derive(Clone, Debug)]
pub struct Rule {
    /// The host's handle on where it is written.
    pub id: u32,
    /// What it matches.
    pub pattern: String,
    /// What it answers.
    pub verdict: Verdict,
    /// The user's advice to the agent.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Preset {
    Strict,
    #[default]
    Balanced,
    HandsOff,
    None,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ShellTool {
    pub command_argument: String,
    pub workdir_argument: Option<String>,
}

/// A program or wrapper that the user declared under `commands`.
pub struct Declared {
    pub words: Vec<String>,
    pub is: &'static Definition,
    pub options: String,
    pub operands: String,
}

pub struct Settings {
    pub preset: Preset,
    /// One object for each layer. Any of them can say no.
    pub delegate: Vec<Map<String, Value>>,
    pub shell_tools: BTreeMap<String, ShellTool>,
    pub command_effects: Map<String, Value>,
    pub commands: Vec<Declared>,
    pub infrastructure: Vec<String>,
}

impl Settings {
    pub fn read(config: &dyn Config) -> Result<Self, String> {
        let commands: Map<String, Value> = setting(config, "commands")?;
        Ok(Self {
            preset: setting(config, "preset")?,
            delegate: setting(config, "delegate")?,
            shell_tools: setting(config, "shellTools")?,
            command_effects: setting(config, "commandEffects")?,
            commands: commands.iter().map(declared).collect::<Result<_, _>>()?,
            infrastructure: setting(config, "piInfrastructureReadPaths")?,
        })
    }
}

fn setting<T: Default + DeserializeOwned>(config: &dyn Config, name: &str) -> Result<T, String> {
    let Some(json) = config.setting(name) else { return Ok(T::default()) };
    serde_json::from_str(&json).map_err(|error| format!("cannot read `{name}`: {error}"))
}

fn declared((name, value): (&String, &Value)) -> Result<Declared, String> {
    let field = |key: &str| value.get(key).and_then(Value::as_str);
    let (class, options, operands) = match value.as_str() {
        Some("wrapper") => ("read", "", "command"),
        Some(class) => (class, "...", ""),
        None => (
            field("is").unwrap_or("read"),
            field("options").unwrap_or("..."),
            field("operands").unwrap_or(""),
        ),
    };
    let bad = |cause: String| format!("in `commands`, \"{name}\" {cause}");
    options::validate(options, operands).map_err(bad)?;
    let is = effects::ALL.iter().find(|it| it.name == class);
    Ok(Declared {
        words: name.split_whitespace().map(String::from).collect(),
        is: is.ok_or_else(|| bad(format!("has the unknown class \"{class}\"")))?,
        options: options.into(),
        operands: operands.into(),
    })
}
