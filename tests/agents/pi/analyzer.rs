//! `/permissions-analyzer` and the tool `permissions_analyzer`.

use serde_json::json;

use super::{DEPLOY, Pi, assert_has, bash, extension, installed, runs};
use crate::support::mock::Mock;

#[test]
#[ignore = "needs the real agents: run .ci/agents DIR, and set TOOLGATE_TEST_AGENTS=DIR"]
fn the_command_probes_with_the_sessions_turns() {
    installed(|machine| {
        let judge = Mock::always_allows();
        machine.config(&judge.config());
        let mut pi = Pi::start(machine);
        pi.prompt("Ship it to staging");
        pi.settle();

        let dry = format!("/permissions-analyzer dry {}", bash(DEPLOY));
        let report = pi.slash(&dry);
        assert!(report.starts_with(&format!("info: Equivalent: {dry}\n")), "{report}");
        assert_has(&report, "--- System prompt ---");
        assert_has(&report, "Ship it to staging");
        assert_has(&pi.slash("/permissions-analyzer dry"), "echo $HOME");
        assert!(judge.received().is_empty());

        assert_has(&pi.slash(&dry.replace("dry", "call")), "the mock says so");
        assert_has(&judge.received()[0].body.to_string(), "Ship it to staging");
        assert_has(&pi.slash("/permissions-analyzer config"), &judge.url);
        assert_has(&pi.slash("/permissions-analyzer log"), "nothing yet");

        let escape = pi.slash(r#"/permissions-analyzer dry {"command":"echo \u009b2J \u202e"}"#);
        assert!(!escape.contains(['\u{9b}', '\u{202e}']), "{escape}");
        for (bad, advice) in [
            ("dry ls", "as a JSON object"),
            ("dry []", "as a JSON object"),
            (r#"dry {"comand":"ls"}"#, "unknown field `comand`"),
            (r#"dry {"user_messages":"yes"}"#, "user_messages"),
            ("config --config x", "give one of"),
            ("drry", "give one of"),
        ] {
            let shown = pi.slash(&format!("/permissions-analyzer {bad}"));
            assert!(shown.starts_with("error: ") && shown.contains(advice), "{bad}: {shown}");
        }
        assert_eq!((runs(machine), machine.records().len()), (0, 0));

        // Nothing of a report reaches the agent's model.
        pi.prompt("Go on");
        assert!(!pi.request().to_string().contains("Equivalent"));
    });
}

#[test]
#[ignore = "needs the real agents: run .ci/agents DIR, and set TOOLGATE_TEST_AGENTS=DIR"]
fn the_picker_offers_presets_a_builder_and_recent_calls() {
    installed(|machine| {
        let presets = json!({ "presets": [
            { "label": "Same", "command": "make one" },
            { "label": "Same", "command": "make two" },
        ]});
        machine.write(".pi/agent/extensions/pi-permissions-analyzer.json", presets.to_string());
        machine.check("make recent");
        let mut pi = Pi::start(machine);
        assert_has(&pi.slash("/permissions-analyzer log"), "make recent");

        for (choice, call) in [("2. Same", "make two"), ("Recent", "make recent")] {
            pi.prompt("/permissions-analyzer");
            assert_eq!(pi.answer(choice).options().len(), 4);
            pi.answer("dry");
            assert_has(pi.notice().lines().next().unwrap(), call);
        }
        pi.prompt("/permissions-analyzer scenario");
        pi.answer("Build");
        pi.answer("Write a file");
        pi.fill("/etc/hosts");
        pi.answer("dry");
        assert_has(&pi.notice(), r#"dry {"toolName":"write","path":"/etc/hosts"}"#);

        pi.prompt("/permissions-analyzer");
        let dialog = pi.dialog();
        pi.respond(&dialog, "cancelled", true.into());
        assert_has(&pi.slash("/permissions-analyzer config"), "2 from");
    });
}

#[test]
#[ignore = "needs the real agents: run .ci/agents DIR, and set TOOLGATE_TEST_AGENTS=DIR"]
fn the_tool_probes_and_grants_nothing() {
    installed(|machine| {
        let judge = Mock::always_allows();
        let mut config = judge.config();
        config["judge"]["mode"] = "off".into();
        config["permission"] = json!({ "permissions_analyzer": "allow" });
        machine.config(&config);
        let mut pi = Pi::start(machine);
        pi.prompt("Check the policy");
        let mut probe = |mode, scenario| {
            pi.call("permissions_analyzer", json!({ "mode": mode, "scenario": scenario }))
        };
        assert_has(&probe("dry", bash(DEPLOY)), "Check the policy");
        assert_has(&probe("call", bash(DEPLOY)), "the mock says so");
        assert_has(&probe("dry", bash("--config=/dev/null")), " --config=/dev/null\nRules:");
        assert_has(&probe("dry", json!({ "config": "/dev/null" })), "unknown field `config`");
        assert_has(&probe("--help", json!({})), "mode");
        assert_eq!(judge.received().len(), 1);

        pi.asked(DEPLOY, "Deny");
        assert_eq!(runs(machine), 0);
    });
}

#[test]
#[ignore = "needs the real agents: run .ci/agents DIR, and set TOOLGATE_TEST_AGENTS=DIR"]
fn another_analyzers_tool_does_not_keep_pi_from_starting() {
    installed(|machine| {
        let other = r#"pi.registerTool({
            name: "permissions_analyzer", label: "other", description: "Another",
            parameters: { type: "object", properties: {} },
            execute: async () => ({ content: [] }),
        });"#;
        extension(machine, "very-old-analyzer", other);
        let mut pi = machine.start(machine.pi().args(["-p", "Deploy"]));
        assert_has(&pi.call("bash", bash(DEPLOY)), "toolgate approve");
        pi.finish();
    });
}
