//! `toolgate import`, judged by what the imported config decides.

mod claude;
mod codex;
mod files;
mod gemini;
mod writing;

use serde_json::{Value, json};

use crate::support::{Scratch, bash, text};

const CLAUDE: &str = ".claude/settings.json";
const CODEX: &str = ".codex/rules/default.rules";
const GEMINI: &str = ".gemini/policies/mine.toml";

fn claude(permissions: Value) -> Scratch {
    with(CLAUDE, &format!("{:#}", json!({ "permissions": permissions })))
}

fn with(path: &str, content: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write(path, content);
    scratch
}

/// Rules for Gemini's shell: the keys that select, the decision and the priority.
fn shell_policy(rules: &[(&str, &str, u32)]) -> String {
    let rule = |(keys, decision, priority): &(&str, &str, u32)| {
        format!(
            "[[rule]]\ntoolName = 'run_shell_command'\n{keys}\ndecision = '{decision}'\npriority = {priority}\n"
        )
    };
    rules.iter().map(rule).collect()
}

/// Makes what it prints the user's config, and gives the notes.
#[track_caller]
fn import(scratch: &Scratch) -> String {
    let output = scratch.run(&["import"]);
    assert!(output.status.success(), "{}", text(&output.stderr));
    scratch.write("toolgate/config.json", &output.stdout);
    text(&output.stderr).into()
}

#[track_caller]
fn failure(scratch: &Scratch, args: &[&str]) -> Value {
    let output = scratch.run(args);
    assert_eq!((output.status.code(), text(&output.stdout)), (Some(1), ""));
    text(&output.stderr).into()
}

/// Each answer is a rule's verdict, or `-` where no rule decides.
#[track_caller]
fn decides(scratch: &Scratch, cases: &[(Value, &str)]) {
    let requests: Vec<_> = cases.iter().map(|(request, _)| request.clone()).collect();
    for (decision, (request, wanted)) in scratch.batch(&requests).iter().zip(cases) {
        assert_ne!(decision["origin"], "fault", "{decision}");
        let got = if decision["origin"] == "global" { decision["decision"].as_str() } else { None };
        assert_eq!(got.unwrap_or("-"), *wanted, "{request}: {}", decision["reason"]);
    }
}

#[track_caller]
fn commands(scratch: &Scratch, cases: &[(&str, &str)]) {
    decides(scratch, &Vec::from_iter(cases.iter().map(|(command, it)| (bash(command), *it))));
}

fn call(tool: &str, input: Value) -> Value {
    json!({ "tool": tool, "input": input })
}

fn file(tool: &str, path: &str) -> Value {
    call(tool, json!({ "path": path }))
}

fn fetch(url: &str) -> Value {
    call("web_fetch", json!({ "url": url }))
}

fn mcp(name: &str) -> Value {
    call(&format!("mcp__{name}"), json!({}))
}
