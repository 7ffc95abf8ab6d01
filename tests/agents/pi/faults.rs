//! Whatever goes wrong with the binary blocks.

use std::fs;

use serde_json::json;

use super::{Pi, assert_has, bash, installed, skill};
use crate::support::eventually;

const TOUCH: &str = "touch marker";

#[test]
#[ignore = "needs the real agents: run .ci/agents DIR, and set TOOLGATE_TEST_AGENTS=DIR"]
fn only_a_clean_yes_lets_a_call_run() {
    installed(|machine| {
        skill(machine, "plain");
        let mut pi = Pi::start(machine);
        // The listener's start must not meet one of the scripts.
        eventually(|| machine.places().state.join("parents").exists().then_some(()));
        machine.with_binary(None, || assert_has(&pi.slash("/skill:plain"), "ENOENT"));
        pi.prompt("Go");
        let yes = r#"echo '{"block":false}'"#;
        let faults = [
            (None, "ENOENT"),
            (Some("true".to_owned()), "no verdict"),
            (Some("echo allow".into()), "JSON"),
            (Some("echo null".into()), "other than an object"),
            (Some("echo {}".into()), "does not know"),
            (Some(r#"echo '{"block":0}'"#.into()), "no verdict"),
            (Some(r#"printf '{"block":false}'"#.into()), "cut short"),
            (Some(format!("{yes}; {yes}")), "went on"),
            (Some(format!("{yes}; echo no disk >&2; exit 2")), "no disk"),
            (Some(format!("{yes}; kill -KILL $$")), "SIGKILL"),
            (Some("exec cat /dev/zero".into()), "endless line"),
            (Some(r#"echo '{"input":{"title":"Left open"}}'; exit 1"#.into()), "ended with 1"),
        ];
        for (script, cause) in faults {
            machine.with_binary(script.as_deref(), || {
                let told = pi.call("bash", bash(TOUCH));
                assert_has(&told, cause);
                assert_has(&told, "toolgate doctor");
            });
            assert!(!machine.has("marker"), "{script:?}");
        }
        pi.call("bash", bash(TOUCH));
        assert!(machine.has("marker"));
        // The dialog that the last script left has gone, or this one would wait behind it.
        pi.asked(super::DEPLOY, "Deny");
    });
}

#[test]
#[ignore = "needs the real agents: run .ci/agents DIR, and set TOOLGATE_TEST_AGENTS=DIR"]
fn a_binary_that_is_missing_at_the_start_is_reported() {
    installed(|machine| {
        machine.with_binary(None, || {
            let mut pi = Pi::start(machine);
            assert_has(&pi.notice(), "ENOENT");
            assert_has(&pi.slash("/permissions-analyzer dry"), "ENOENT");
            pi.prompt("Go");
            assert_has(&pi.call("bash", bash(TOUCH)), "ENOENT");
            assert!(!machine.has("marker"));
            pi.0.finish();
        });
    });
}

#[test]
#[ignore = "needs the real agents: run .ci/agents DIR, and set TOOLGATE_TEST_AGENTS=DIR"]
fn a_hang_blocks_and_is_killed_but_a_slow_person_is_not() {
    installed(|machine| {
        let path = machine.home.join(".pi/agent/extensions/toolgate/command.ts");
        let source = fs::read_to_string(&path).unwrap();
        let flags =
            source.lines().find(|line| line.starts_with("export const HOOK_FLAGS")).unwrap();
        fs::write(path, source.replace(flags, r#"export const HOOK_FLAGS = ["--timeout", "8"];"#))
            .unwrap();
        let mut pi = Pi::start(machine);
        eventually(|| machine.places().state.join("parents").exists().then_some(()));
        pi.prompt("Go");

        let pid = machine.home.join("pid");
        machine.with_binary(Some("echo $$ >~/pid; exec sleep 600"), || {
            assert_has(&pi.call("bash", bash(TOUCH)), "no answer in time");
        });
        let process = format!("/proc/{}", fs::read_to_string(pid).unwrap().trim());
        eventually(|| (!fs::exists(&process).unwrap()).then_some(()));
        assert!(!machine.has("marker"));

        machine.config(&json!({ "permission": { "bash": { TOUCH: "ask" } } }));
        let id = pi.propose("bash", bash(TOUCH));
        let dialog = pi.dialog();
        std::thread::sleep(std::time::Duration::from_secs(11));
        pi.choose(&dialog, "Allow once");
        let told = pi.result(&id);
        assert!(machine.has("marker"), "{told}");
    });
}
