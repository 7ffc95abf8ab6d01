//! A judge's identity: a digest of all that can change its verdict on a call.

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::base::mask;
use crate::capabilities::model;
use crate::sandbox;
use crate::stores::cohorts::Candidate;
use crate::stores::config::Config;

impl Candidate {
    /// `triage` is the digest of the component, which holds the prompt.
    pub(super) fn of(config: &Config, triage: &str) -> Self {
        // Every key counts unless it is named here, so that a new one cannot be forgotten.
        let mut judge = json!(config.judge());
        if let Some(keys) = judge.as_object_mut() {
            keys.retain(|key, _| !["mode", "allowUnproven", "apiKeyEnv"].contains(&key.as_str()));
        }
        // Another spelling of the same request is the same judge.
        judge["baseUrl"] = address(config.judge().address()).into();
        judge["additionalPolicy"] =
            judge["additionalPolicy"].as_str().unwrap_or_default().trim().into();
        let parts = json!({
            "judge": judge,
            "triage": triage,
            "triageConfig": config.triage().and_then(|entry| entry.config.as_ref()),
            // Its effects and paths are evidence.
            "ruleset": sandbox::builtin_digest(),
            "wire": model::WIRE_VERSION,
            "masking": mask::VERSION,
        });
        Self { identity: hex::encode(Sha256::digest(parts.to_string())), parts }
    }
}

/// Without a final slash, and without the query's keys, which are shown and stored with `parts`.
fn address(written: &str) -> String {
    let (base, query) = written.split_once('?').unwrap_or((written, ""));
    let is_key = |pair: &&str| {
        let name = pair.split('=').next().unwrap_or_default().to_lowercase();
        ["key", "token", "secret", "sig", "code", "auth"].iter().any(|it| name.contains(it))
    };
    let kept = query.split('&').filter(|pair| !pair.is_empty() && !is_key(pair));
    [base.trim_end_matches('/')].into_iter().chain(kept).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_address_loses_its_slash_and_its_key() {
        assert_eq!(
            super::address("http://h/v1/?api-version=2&key=abc"),
            "http://h/v1 api-version=2"
        );
        assert_eq!(super::address("http://h/v1/"), super::address("http://h/v1?apiKey=x"));
    }
}
