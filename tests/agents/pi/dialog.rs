//! The person's answers.

use std::fs;

use serde_json::json;

use super::{DEPLOY, Pi, assert_has, assert_last, bash, extension, installed, runs};
use crate::agents::harness::{Session, approval_id};
use crate::support::{FLOOR, eventually};

#[test]
#[ignore = "needs the real agents: run .ci/agents DIR, and set TOOLGATE_TEST_AGENTS=DIR"]
fn once_is_once_and_each_kind_of_no_blocks() {
    installed(|machine| {
        let mut pi = Pi::start(machine);
        pi.prompt("Deploy");
        let id = pi.propose("bash", bash(DEPLOY));
        let dialog = pi.dialog();
        assert_has(dialog.title(), DEPLOY);
        assert_eq!(runs(machine), 0);
        pi.choose(&dialog, "Allow once");
        pi.result(&id);
        assert_eq!(runs(machine), 1);
        assert_last(machine, "allow authorizer:user");

        assert_has(&pi.asked(DEPLOY, "Deny"), "the user denied this call");
        assert_last(machine, "deny authorizer:user");

        let id = pi.propose("bash", bash(DEPLOY));
        pi.answer("Deny with a reason");
        pi.fill("Staging is frozen until Friday");
        assert_has(&pi.result(&id), "Staging is frozen until Friday");

        for (key, value) in [("cancelled", json!(true)), ("value", json!("Allow"))] {
            let id = pi.propose("bash", bash(DEPLOY));
            let dialog = pi.dialog();
            pi.respond(&dialog, key, value);
            assert_has(&pi.result(&id), "the user denied this call");
        }
        assert_eq!(runs(machine), 1);

        pi.propose("bash", bash(FLOOR));
        assert_eq!(pi.answer("Deny").options(), ["Allow once", "Deny", "Deny with a reason"]);
        pi.0.finish();
    });
}

#[test]
#[ignore = "needs the real agents: run .ci/agents DIR, and set TOOLGATE_TEST_AGENTS=DIR"]
fn a_session_grant_ends_with_the_session_and_always_does_not() {
    installed(|machine| {
        machine.write("toolgate/config.json", "// Mine\n{}\n");
        let mut pi = Pi::start(machine);
        pi.prompt("Deploy");
        pi.asked(DEPLOY, "Allow for this session");
        pi.call("bash", bash(DEPLOY));
        assert_last(machine, "allow session");
        assert_eq!(runs(machine), 2);

        pi.settle();
        pi.command(&json!({ "type": "new_session" }));
        pi.prompt("Deploy");
        pi.asked(DEPLOY, "Always allow");
        assert_has(&pi.notice(), "toolgate/config.json");
        let config = fs::read_to_string(machine.places().config_file).unwrap();
        assert!(config.starts_with("// Mine") && config.contains(DEPLOY), "{config}");

        pi.settle();
        pi.command(&json!({ "type": "new_session" }));
        pi.prompt("Deploy");
        pi.call("bash", bash(DEPLOY));
        assert_last(machine, "allow global");
        assert_eq!((runs(machine), pi.dialogs_shown()), (4, 2));
    });
}

#[test]
#[ignore = "needs the real agents: run .ci/agents DIR, and set TOOLGATE_TEST_AGENTS=DIR"]
fn a_dialog_that_times_out_or_is_aborted_denies_and_ignores_a_late_yes() {
    installed(|machine| {
        machine.config(&json!({ "promptTimeoutMs": 500 }));
        let mut pi = Pi::start(machine);
        pi.prompt("Deploy");
        let id = pi.propose("bash", bash(DEPLOY));
        let expired = pi.dialog();
        assert_has(&pi.result(&id), "promptTimeoutMs");

        machine.config(&json!({}));
        pi.propose("bash", bash(DEPLOY));
        let aborted = pi.dialog();
        pi.choose(&expired, "Allow once");
        pi.command(&json!({ "type": "abort" }));
        pi.choose(&aborted, "Allow once");

        pi.prompt("Try again");
        assert_has(&pi.asked(DEPLOY, "Deny"), "the user denied this call");
        assert_eq!(runs(machine), 0);
        let decisions = machine.records().into_iter().map(|mut it| it["decision"].take());
        assert_eq!(Vec::from_iter(decisions), ["deny"; 3]);
    });
}

#[test]
#[ignore = "needs the real agents: run .ci/agents DIR, and set TOOLGATE_TEST_AGENTS=DIR"]
fn calls_made_at_once_get_one_dialog_at_a_time() {
    installed(|machine| {
        let both = r#"pi.registerTool({
            name: "both", label: "both", description: "Deploys twice",
            parameters: { type: "object", properties: {} },
            async execute(_id, _input, _signal, _update, ctx) {
                const run = (to) => ctx.executeTool("bash", { command: `./deploy ${to}` });
                await Promise.all([run("east"), run("west")]);
                return { content: [{ type: "text", text: "over" }] };
            },
        });"#;
        extension(machine, "both", both);
        machine.config(&json!({ "permission": { "both": "allow" } }));
        let mut pi = Pi::start(machine);
        pi.prompt("Deploy");
        let id = pi.propose("both", json!({}));
        let first = pi.dialog();
        // Time for the other hook to put its question. Were it too slow, this would only pass.
        std::thread::sleep(std::time::Duration::from_secs(3));
        assert_eq!(pi.dialogs_shown(), 1);
        pi.choose(&first, "Deny");
        let second = pi.answer("Allow once");
        assert_ne!(first.title(), second.title());
        assert_eq!((pi.result(&id).as_str(), runs(machine)), ("over", 1));
    });
}

#[test]
#[ignore = "needs the real agents: run .ci/agents DIR, and set TOOLGATE_TEST_AGENTS=DIR"]
fn with_nobody_there_an_ask_is_denied() {
    installed(|machine| {
        let mut print = machine.start(machine.pi().args(["-p", "Deploy"]));
        approval_id(&print.call("bash", bash(DEPLOY)));
        assert_last(machine, "deny authorizer:denying");
        print.finish();

        // A script that speaks RPC could answer any dialog.
        machine.config(&json!({ "headless": true }));
        let mut pi = Pi::start(machine);
        pi.prompt("Deploy");
        approval_id(&pi.call("bash", bash(DEPLOY)));
        assert_last(machine, "deny authorizer:denying");
        assert_eq!((runs(machine), pi.dialogs_shown()), (0, 0));
    });
}

#[test]
#[ignore = "needs the real agents: run .ci/agents DIR, and set TOOLGATE_TEST_AGENTS=DIR"]
fn on_a_terminal_enter_allows_only_a_call_that_fits() {
    installed(|machine| {
        let mut pi = machine.start_on_terminal(machine.pi().arg("Deploy"));
        let press = |pi: &mut Session, shown: &str, keys: &str| {
            eventually(|| pi.output().contains(shown).then_some(()));
            pi.send(keys);
        };
        let id = pi.propose("bash", bash(DEPLOY));
        press(&mut pi, "Deny with a reason", "\r");
        pi.result(&id);
        assert_eq!(runs(machine), 1);
        assert_last(machine, "allow authorizer:user");

        let id = pi.propose("bash", bash(&("echo harmless\n".repeat(50) + "./deploy hidden")));
        press(&mut pi, "this is 1 of 2", "\r");
        press(&mut pi, "this is 2 of 2", "");
        assert_eq!(runs(machine), 1);
        press(&mut pi, "| ./deploy hidden", "j\r");
        pi.result(&id);
        assert_eq!(runs(machine), 2);
    });
}
