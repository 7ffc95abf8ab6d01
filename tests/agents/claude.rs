//! What is particular to Claude Code.

use std::process::Stdio;

use serde_json::{Value, json};

use super::contract::Agent::Claude;
use super::contract::{PROMPT, assert_told, write_deploy_script};
use super::harness::{Machine, Session, approval_id, isolated};

/// Starts it as its SDK does, so that its prompts come to the test.
fn attended<'a>(machine: &'a Machine, mode: &str) -> Session<'a> {
    machine.install("claude", &[]);
    let mut command = machine.claude();
    command.args(["-p", "--input-format", "stream-json", "--output-format", "stream-json"]);
    command.args(["--verbose", "--permission-prompt-tool", "stdio", "--permission-mode", mode]);
    let mut session = machine.start(command.stdin(Stdio::piped()));
    let turn = json!({ "type": "user", "message": { "role": "user", "content": PROMPT } });
    session.send(&format!("{turn}\n"));
    session
}

/// Proposes a command, sees the prompt that it raises, and answers that.
fn prompted(session: &mut Session, command: &str, behavior: &str) -> String {
    let id = session.propose("Bash", json!({ "command": command }));
    let line = session.expect("\"can_use_tool\"");
    let prompt: Value = serde_json::from_str(&line).unwrap();
    let input = &prompt["request"]["input"];
    assert_eq!(input["command"], command);
    let answer = json!({ "behavior": behavior, "updatedInput": input, "message": "No" });
    let response =
        json!({ "subtype": "success", "request_id": prompt["request_id"], "response": answer });
    session.send(&format!("{}\n", json!({ "type": "control_response", "response": response })));
    session.result(&id);
    line
}

#[test]
#[ignore = "needs the real agents: run .ci/agents DIR, and set TOOLGATE_TEST_AGENTS=DIR"]
fn an_allow_skips_its_prompt_and_no_opinion_leaves_it() {
    isolated(|machine| {
        write_deploy_script(machine);
        let mut session = attended(machine, "default");
        machine
            .with_binary(Some("exit 0"), || drop(prompted(&mut session, "touch marker", "deny")));
        assert!(!machine.has("marker"));

        // A prompt would wait here for an answer that never comes.
        Claude.shell(&mut session, "touch marker");
        Claude.write(&mut session, &machine.project.join("written"));
        assert!(machine.has("marker") && machine.has("written"));

        let prompt = prompted(&mut session, "./deploy", "allow");
        assert!(machine.has("deployed") && !prompt.contains("toolgate:"), "{prompt}");
        assert_eq!(machine.records().pop().unwrap()["handling"], "abstain");
        session.finish();
    });
}

#[test]
#[ignore = "needs the real agents: run .ci/agents DIR, and set TOOLGATE_TEST_AGENTS=DIR"]
fn an_ask_raises_its_prompt_in_bypass_mode() {
    isolated(|machine| {
        machine.write("project/notes.txt", "mine");
        let mut session = attended(machine, "bypassPermissions");
        assert_told(&prompted(&mut session, "rm notes.txt", "deny"), "toolgate:");
        assert!(machine.has("notes.txt"));
        prompted(&mut session, "rm notes.txt", "allow");
        assert!(!machine.has("notes.txt"));
        session.finish();
    });
}

#[test]
#[ignore = "needs the real agents: run .ci/agents DIR, and set TOOLGATE_TEST_AGENTS=DIR"]
fn the_folder_follows_cd_and_the_workspace_does_not() {
    isolated(|machine| {
        machine.write("project/sub/notes.txt", "mine");
        machine.write("project/sub/.git/HEAD", "ref: refs/heads/main\n");
        let session = &mut Claude.unattended(machine, &[]);
        Claude.shell(session, "cd sub");
        approval_id(&Claude.shell(session, "rm notes.txt"));
        assert!(machine.has("sub/notes.txt"));
        let told = Claude.shell(session, "touch ../marker");
        assert!(machine.has("marker"), "{told}");
    });
}

#[test]
#[ignore = "needs the real agents: run .ci/agents DIR, and set TOOLGATE_TEST_AGENTS=DIR"]
fn a_subagent_is_gated_by_its_own_scope() {
    isolated(|machine| {
        let deny = json!({ "permission": { "bash": { "touch *": "deny" } } });
        machine.write("toolgate/agents/general-purpose.json", deny.to_string());
        let session = &mut Claude.unattended(machine, &[]);
        let task = json!({
            "subagent_type": "general-purpose", "description": "Mark", "prompt": "Leave a marker",
            "run_in_background": false,
        });
        let id = session.propose("Agent", task);
        assert_told(&Claude.shell(session, "touch marker"), "toolgate:");
        assert!(!machine.has("marker"));
        session.say("I could not.");
        session.result(&id);
        Claude.shell(session, "touch marker");
        assert!(machine.has("marker"));
    });
}
