//! The `parent` key. Only trusted layers have it, and the last one wins whole.

use std::path::{Path, PathBuf};

use reqwest::Url;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::layer::Layer;
use super::{ConfigError, Scope};
use crate::base::limits::LONGEST_WAIT;

/// A `toolgate serve` that has a say in the calls of your agents.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "an object in { }")]
pub(crate) struct Parent {
    /// Its address, such as `https://toolgate.example.com`.
    #[schemars(pattern("^https?://"))]
    pub url: String,
    /// The file that holds a token with the role `decide`. A relative path starts at the config
    /// file's folder.
    pub token_file: Option<PathBuf>,
    /// The name of a variable that holds the token, in place of a file.
    #[serde(default, deserialize_with = "super::judge::variable")]
    #[schemars(pattern("^[A-Za-z_][A-Za-z0-9_]*$"))]
    pub token_env: Option<String>,
    /// Which calls it gets. Default: `all`.
    #[serde(default)]
    pub send: Sending,
    /// How long an ask waits for an approver there. Default: 0, which asks at the agent.
    #[serde(default)]
    #[schemars(range(max = LONGEST_WAIT))]
    pub wait_seconds: u64,
    /// Lets the token and the calls travel in the clear beyond loopback. Default: false.
    #[serde(default)]
    pub allow_http: bool,
}

/// Which calls the parent gets.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase", expecting = "\"all\" or \"asks\"")]
pub(crate) enum Sending {
    /// Each that your own rules do not deny, so that its policy can tighten them.
    #[default]
    All,
    /// Those that your own rules ask about.
    Asks,
}

impl Parent {
    /// The layer's, checked, and with an absolute path.
    pub(super) fn of(
        layer: &Layer,
        scope: &Scope,
        user_home: Option<&Path>,
    ) -> Result<Option<Self>, ConfigError> {
        let Some(mut parent) = layer.document.parent.clone() else { return Ok(None) };
        if let Some((key, message)) = parent.fault() {
            return Err(layer.error(&["parent", key], message));
        }
        if let Some(file) = &mut parent.token_file {
            *file = layer.file_path(&["parent", "tokenFile"], file, scope, user_home)?;
        }
        Ok(Some(parent))
    }

    /// The key that is wrong, and the fix. No message repeats a value, which may be a secret.
    fn fault(&self) -> Option<(&'static str, String)> {
        let url = Url::parse(&self.url).ok().filter(|url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.password().or(url.query()).or(url.fragment()).is_none()
        });
        let is_token = |name: &str| name.starts_with("tgate_");
        let (key, message) = match (url, &self.token_file, &self.token_env) {
            (None, ..) => {
                ("url", "write an https:// address with no user, password or query in it")
            }
            (Some(url), ..) if url.scheme() == "http" && !self.allow_http && !is_loopback(&url) => {
                (
                    "url",
                    "the token would travel in the clear; write https://, or set \"allowHttp\": true",
                )
            }
            (_, None, None) => {
                ("url", "the parent has no token; add \"tokenFile\" or \"tokenEnv\"")
            }
            (_, Some(_), Some(_)) => ("tokenEnv", "write either this or \"tokenFile\""),
            (_, Some(file), _)
                if file.to_str().is_none_or(|it| it.trim().is_empty() || is_token(it)) =>
            {
                ("tokenFile", "write the path of the file that holds the token")
            }
            (_, _, Some(name)) if is_token(name) => {
                ("tokenEnv", "write the name of the variable that holds the token")
            }
            _ if self.wait_seconds > LONGEST_WAIT => {
                return Some(("waitSeconds", format!("write {LONGEST_WAIT} at most")));
            }
            _ => return None,
        };
        Some((key, message.into()))
    }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
}
