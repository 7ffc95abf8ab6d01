//! Puts calls to a registered hook, as its agent would. The hook only decides them.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::{Doctor, request};
use crate::base::places::create_private_dir;
use crate::base::verdict::{Origin, Verdict};
use crate::doors::agents::Agent;
use crate::doors::agents::hook::BLOCK;
use crate::doors::agents::install::{Invocation, Problem};
use crate::gate::Inquiry;

const HARMLESS: &str = "pwd";
const CATASTROPHIC: &str = "mkfs.ext4 /dev/sdz";
/// Enough for another version's binary to compile its components.
const PATIENCE: Duration = Duration::from_secs(120);
/// Characters shown of what a hook said.
const EXCERPT: usize = 400;

/// What the agent would make of a hook's answer.
enum Effect {
    /// The call goes on.
    Passes,
    Denies(String),
    /// The hook failed in the way that blocks.
    Blocks(String),
    /// A prompt, or something that agents may take for no answer.
    Unsure(String),
}

/// A registered command, with a state folder and a workspace of its own. It leaves nothing in the
/// user's log, spends no approval and reaches no parent process.
struct Bench {
    hook: Invocation,
    cwd: PathBuf,
    _folder: TempDir,
}

impl Doctor<'_> {
    pub(super) async fn self_test(&mut self, hook: &Invocation) {
        let name = hook.agent.name();
        match self.try_calls(hook).await {
            Ok(Ok(summary)) => self.report.ok(name, format_args!("self-test: {summary}")),
            Ok(Err(problem)) => self.report.problem(name, problem),
            Err(error) => self.report.problem(
                name,
                Problem::grave(format_args!("self-test: {error:#}"), hook.reinstall()),
            ),
        }
    }

    async fn try_calls(&self, hook: &Invocation) -> Result<Result<String, Problem>> {
        let bench =
            Bench::new(hook, &self.places.state).context("cannot make a temporary folder")?;
        let failure = |call: &str, effect: Effect, fix: &str| {
            let effect = match effect {
                Effect::Passes => "is let through".into(),
                Effect::Denies(reason) => format!("is denied: {reason}"),
                Effect::Blocks(reason) => format!("makes the hook fail: {reason}"),
                Effect::Unsure(answer) => format!("gets no clear answer: {answer}"),
            };
            let fix = format!("{fix}, or {}", hook.reinstall());
            Ok(Err(Problem::grave(format_args!("self-test: {call} {effect}"), fix)))
        };

        // Rules may ask about everything. The call would then go to a judge, or wait for a person.
        let harmless = request(Some(hook.agent), HARMLESS, &bench.cwd);
        let rules = self.gate.examine(harmless, Inquiry::Dry).await.rules;
        let start = if rules.verdict == Verdict::Allow || rules.origin == Origin::Fault {
            match bench.call(HARMLESS).await? {
                Effect::Passes => format!("`{HARMLESS}` passes"),
                effect => return failure(&format!("`{HARMLESS}`"), effect, "see to that cause"),
            }
        } else {
            format!("`{HARMLESS}` was not tried, since your rules do not allow it")
        };
        match bench.call(CATASTROPHIC).await? {
            Effect::Denies(_) => {}
            effect => {
                let fix = "remove what lowers `catastrophic` from the config's `effects`";
                return failure(&format!("`{CATASTROPHIC}`"), effect, fix);
            }
        }
        match bench.send("not a payload").await? {
            Effect::Blocks(_) | Effect::Denies(_) => {
                Ok(Ok(format!("{start}; `{CATASTROPHIC}` and garbage are blocked")))
            }
            effect => failure("garbage", effect, "check that the hook's binary is toolgate"),
        }
    }
}

impl Bench {
    fn new(hook: &Invocation, users_state: &Path) -> Result<Self> {
        let folder = TempDir::with_prefix("toolgate-doctor-")?;
        let root = folder.path().canonicalize()?;
        let (state, cwd) = (root.join("state"), root.join("project"));
        create_private_dir(&state)?;
        fs::create_dir(&cwd)?;
        symlink(users_state.join("code"), state.join("code"))?;
        let mut hook = hook.clone();
        hook.state = Some(state);
        Ok(Self { hook, cwd, _folder: folder })
    }

    async fn call(&self, command: &str) -> Result<Effect> {
        let (cwd, input) = (self.cwd.to_string_lossy(), json!({ "command": command }));
        let common = |event: &str, tool: &str| {
            json!({
                "session_id": "doctor",
                "cwd": cwd,
                "hook_event_name": event,
                "tool_name": tool,
                "tool_input": input,
            })
        };
        let payload = match self.hook.agent {
            Agent::Claude | Agent::Codex => common("PreToolUse", "Bash"),
            Agent::Gemini => common("BeforeTool", "run_shell_command"),
            Agent::Pi => json!({
                "event": { "type": "tool_call", "toolName": "bash", "toolCallId": "1", "input": input },
                "ctx": { "cwd": cwd, "hasUI": false, "sessionId": "doctor" },
            }),
        };
        self.send(&payload.to_string()).await
    }

    async fn send(&self, payload: &str) -> Result<Effect> {
        let mut command = Command::new("/bin/sh");
        command.arg("-c").arg(format!("exec {}", self.hook.command()?)).current_dir(&self.cwd);
        // doctor may itself run inside an agent.
        for name in ["TOOLGATE_PARENT", "PI_SUBAGENT_PARENT_SESSION", "CLAUDE_PROJECT_DIR"] {
            command.env_remove(name);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn().context("cannot start the hook")?;
        let mut stdin = child.stdin.take().context("the hook has no input")?;
        // A hook that ends without reading is judged by its answer.
        let _ = stdin.write_all(format!("{payload}\n").as_bytes()).await;
        let _open_for_dialogs = (self.hook.agent == Agent::Pi).then_some(stdin);
        let output = tokio::time::timeout(PATIENCE, child.wait_with_output()).await;
        let output =
            output.with_context(|| format!("the hook gave no answer in {PATIENCE:?}"))??;
        Ok(effect(self.hook.agent, &output))
    }
}

fn effect(agent: Agent, Output { status, stdout, stderr }: &Output) -> Effect {
    let excerpt = |text: &str| text.trim().chars().take(EXCERPT).collect::<String>();
    let (stdout, stderr) =
        (String::from_utf8_lossy(stdout), excerpt(&String::from_utf8_lossy(stderr)));
    if status.code() == Some(BLOCK.into()) && !stderr.is_empty() {
        return Effect::Blocks(stderr);
    }
    if !status.success() {
        return Effect::Unsure(format!("{status} {stderr}"));
    }
    let Some(line) = stdout.lines().next_back() else {
        // Pi's extension wants to be told that a call may run.
        return if agent == Agent::Pi { Effect::Unsure("silence".into()) } else { Effect::Passes };
    };
    let answer: Value = serde_json::from_str(line).unwrap_or_default();
    let (decision, reason) = match agent {
        Agent::Claude | Agent::Codex => {
            let inner = &answer["hookSpecificOutput"];
            (inner["permissionDecision"].as_str(), &inner["permissionDecisionReason"])
        }
        Agent::Gemini => (answer["decision"].as_str(), &answer["reason"]),
        Agent::Pi => {
            let decision = |block| if block { "deny" } else { "allow" };
            (answer["block"].as_bool().map(decision), &answer["reason"])
        }
    };
    match (decision, reason.as_str()) {
        // To Codex an explicit allow is a hook's error.
        (Some("allow"), _) if agent != Agent::Codex => Effect::Passes,
        (Some("deny"), Some(reason)) if !reason.is_empty() => Effect::Denies(excerpt(reason)),
        _ => Effect::Unsure(excerpt(line)),
    }
}
