//! How each agent is started, and pointed at the mock model.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::{Value, json};

use super::Machine;
use crate::support::CHECKOUT;

pub(super) const AGENTS: &str = "TOOLGATE_TEST_AGENTS";
const ADVICE: &str = "run `bash .ci/agents DIR`, and set TOOLGATE_TEST_AGENTS to DIR";

/// The folder that `.ci/agents` filled, once it is seen to hold the pinned versions.
pub(super) fn installation() -> PathBuf {
    let Some(folder) = env::var_os(AGENTS) else { panic!("no agents to test: {ADVICE}") };
    let folder = Path::new(CHECKOUT).join(folder);
    let pins: Value = serde_json::from_str(include_str!("../package.json")).unwrap();
    for (package, pinned) in pins["dependencies"].as_object().unwrap() {
        let file = folder.join("agents/node_modules").join(package).join("package.json");
        let manifest =
            fs::read(&file).unwrap_or_else(|error| panic!("{file:?}: {error}: {ADVICE}"));
        let manifest: Value = serde_json::from_slice(&manifest).unwrap();
        assert_eq!(manifest["version"], *pinned, "{package}: {ADVICE}");
    }
    folder.canonicalize().unwrap()
}

impl Machine {
    /// A script below `node_modules`, to run in the project with next to no environment.
    pub fn node(&self, script: &str) -> Command {
        let folder = installation();
        let mut command = Command::new(folder.join("node/bin/node"));
        command.arg(folder.join("agents/node_modules").join(script));
        command.current_dir(&self.project).stdin(Stdio::null()).env_clear();
        command.env("PATH", format!("{}/node/bin:/usr/bin:/bin", folder.display()));
        command.env("HOME", &self.home).env("TMPDIR", &self.temp).env("SHELL", "/bin/bash");
        command
    }

    pub fn claude(&self) -> Command {
        // The package's launcher for installs that ran no scripts.
        let mut command = self.node("@anthropic-ai/claude-code/cli-wrapper.cjs");
        command.env("ANTHROPIC_BASE_URL", self.model_url()).env("ANTHROPIC_API_KEY", "dummy");
        command.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        command.env("CLAUDE_CODE_TMPDIR", &self.temp);
        command
    }

    pub fn codex(&self) -> Command {
        let mut command = self.node(".bin/codex");
        command.env("MOCK_API_KEY", "dummy");
        command
    }

    pub fn gemini(&self) -> Command {
        let mut command = self.node(".bin/gemini");
        command.env("GOOGLE_GEMINI_BASE_URL", self.model_url()).env("GEMINI_API_KEY", "dummy");
        // Without the second, it starts twice over to get a larger heap.
        command.env("GEMINI_CLI_TRUST_WORKSPACE", "true").env("GEMINI_CLI_NO_RELAUNCH", "true");
        command.args(["--model", "gemini-2.5-flash"]);
        command
    }

    pub fn pi(&self) -> Command {
        let mut command = self.node(".bin/pi");
        command.env("PI_OFFLINE", "1").args(["--provider", "mock", "--model", "mock"]);
        command
    }

    /// The Grok CLI's own binary, for a job to pin.
    pub fn grok(&self) -> PathBuf {
        installation().join("agents/node_modules/.grok")
    }

    /// The settings that a user would have before installing toolgate.
    pub(super) fn write_agents_settings(&self) {
        let url = format!("{}/v1", self.model_url());
        // Codex chooses its tools by the model's name.
        let codex = format!(
            "model = 'gpt-5.5'\nmodel_provider = 'mock'\ncheck_for_update_on_startup = false\n\n\
             [analytics]\nenabled = false\n\n\
             [model_providers.mock]\nname = 'mock'\nbase_url = '{url}'\n\
             wire_api = 'responses'\nenv_key = 'MOCK_API_KEY'\n"
        );
        self.write(".codex/config.toml", codex);
        let gemini = json!({
            "security": { "auth": { "selectedType": "gemini-api-key" } },
            "privacy": { "usageStatisticsEnabled": false },
            "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
        });
        self.write(".gemini/settings.json", format!("{gemini:#}"));
        let grok = format!(
            "[models]\ndefault = 'mock'\n\n\
             [model.mock]\nmodel = 'mock'\nbase_url = '{url}'\napi_key = 'dummy'\n"
        );
        self.write(".grok/config.toml", grok);
        let pi = json!({ "providers": { "mock": {
            "baseUrl": url, "api": "openai-completions", "apiKey": "dummy",
            "models": [{ "id": "mock" }],
        }}});
        self.write(".pi/agent/models.json", format!("{pi:#}"));
    }
}
