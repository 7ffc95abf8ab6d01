//! Invariants 1, 3 and 6: a deny is final, and a ruleset that misbehaves denies.

use std::fs::File;

use serde_json::{Value, json};

use crate::support::mock::Mock;
use crate::support::{DELEGABLE, FLOOR, Scratch, assert_answer, assert_mentions, bash, guests};

/// A machine whose config has this ruleset, with yolo on so that only a deny can stop a call.
fn with_ruleset(component: &[u8]) -> Scratch {
    let scratch = Scratch::new();
    let path = scratch.write("team.wasm", component);
    scratch.config(&json!({ "yoloMode": true, "components": [{ "path": path }] }));
    scratch
}

#[track_caller]
fn assert_fault(scratch: &Scratch, cause_and_fix: &[&str]) {
    let decision = scratch.check("ls");
    assert_answer(&decision, "deny fault");
    assert_mentions(&decision["reason"], &["team.wasm"]);
    assert_mentions(&decision["reason"], cause_and_fix);
}

#[test]
fn a_deny_is_final_for_yolo_a_ruleset_and_the_model() {
    let (scratch, mock) = (Scratch::new(), Mock::always_allows());
    let path = scratch.write("team.wasm", guests::ruleset("nothing"));
    for yolo in [false, true] {
        let mut config = mock.config();
        config["yoloMode"] = yolo.into();
        config["permission"] = json!({ "bash": { "make deploy*": { "action": "deny", "reason": "use the pipeline" } } });
        config["components"] = json!([{ "path": path }]);
        scratch.config(&config);
        let denied = scratch.check("acmectl status && make deploy");
        assert_answer(&denied, "deny global");
        assert_mentions(&denied["reason"], &["use the pipeline"]);
        assert_answer(&scratch.check("rm -rf /"), "deny builtin");

        config["components"] = json!([{ "path": path, "config": 2 }, { "path": path }]);
        scratch.config(&config);
        assert_answer(&scratch.check(DELEGABLE), "deny component");
    }
    assert!(mock.received().is_empty());
}

#[test]
fn a_ruleset_replaces_the_preset_but_lifts_neither_the_floor_nor_a_rule() {
    let scratch = Scratch::new();
    let path = scratch.write("team.wasm", guests::ruleset("nothing"));
    let (allow, ask, ask_person) = (0, 1, 5);
    for (answer, command, wanted) in [
        (allow, DELEGABLE, "allow component"),
        (allow, FLOOR, "ask builtin"),
        (allow, "cat /srv/report.csv", "ask builtin"),
        (allow, "make clean", "ask global delegable"),
        (ask, "ls", "ask component delegable"),
        (ask, "echo private", "ask component"),
        (ask, FLOOR, "ask builtin"),
        (ask_person, DELEGABLE, "ask component"),
    ] {
        scratch.config(&json!({
            "permission": { "bash": { "make clean": "ask" } },
            "delegate": { "bash": { "echo *": false } },
            "components": [{ "path": path, "config": answer }],
        }));
        assert_answer(&scratch.check(command), wanted);
    }
}

#[test]
fn yolo_lifts_asks_but_not_those_for_a_person_alone() {
    let scratch = Scratch::new();
    scratch.config(&json!({ "yoloMode": true }));
    assert_answer(&scratch.check(DELEGABLE), "allow yolo");
    assert_answer(&scratch.check(FLOOR), "allow yolo");
    assert_answer(&scratch.check("acmectl status; make release"), "ask builtin");
}

#[test]
fn a_ruleset_that_allows_and_then_misbehaves_denies() {
    for (fault, cause) in [
        ("panic", "crashed: index out of bounds"),
        ("error", "failed: no such team"),
        ("loop", "out of fuel"),
        ("loop-at-start", "out of fuel"),
        ("memory", "out of memory"),
        ("table", "out of memory"),
        ("stack", "out of stack"),
        ("log-flood", "too much data"),
        ("answer-flood", "too many answers"),
        ("fact-flood", "too many questions"),
        ("bad-case", "crashed"),
        ("bad-string", "crashed"),
        ("bad-verdict", "crashed"),
        ("forged-handle", "crashed"),
    ] {
        let scratch = with_ruleset(&guests::ruleset(&format!("faults/{fault}")));
        assert_fault(&scratch, &[cause, "remove it from `components`"]);
        assert_answer(&scratch.records()[0], "deny fault");
    }
}

#[test]
fn a_ruleset_that_imports_what_it_may_not_is_refused() {
    for (import, cause_and_fix) in [
        ("wasi", ["wasi:random/random", "wasm32-unknown-unknown"]),
        ("model", ["toolgate:policy/model", "Remove that import"]),
        ("builtin", ["toolgate:policy/builtin", "Remove that import"]),
        ("function", ["`now`", "Rebuild it"]),
    ] {
        let component = guests::ruleset(&format!("faults/import-{import}"));
        assert_fault(&with_ruleset(&component), &cause_and_fix);
    }
}

#[test]
fn a_file_that_is_no_ruleset_is_refused() {
    let parts = ["frames/ruleset", "nothing"];
    let good = guests::ruleset("nothing");
    for (bytes, cause_and_fix) in [
        (guests::module(&parts, "1.0.0"), ["core module", "component new"]),
        (guests::component("ruleset", &parts, "2.0.0"), ["@2.0.0", "has version 1.0.0"]),
        (guests::triage("nothing"), ["does not offer", "`ruleset`"]),
        (wat::parse_str("(component)").unwrap(), ["`evaluate`", "Rebuild it"]),
        (b"(component)".to_vec(), ["not a valid", "Rebuild it"]),
        (good[..good.len() / 2].to_vec(), ["not a valid", "Rebuild it"]),
    ] {
        assert_fault(&with_ruleset(&bytes), &cause_and_fix);
    }

    let scratch = with_ruleset(&good);
    let path = scratch.home.join("team.wasm");
    File::create(&path).unwrap().set_len(33 << 20).unwrap();
    assert_fault(&scratch, &["larger than 32 MiB"]);
    std::fs::remove_file(&path).unwrap();
    assert_fault(&scratch, &["cannot be read", "correct its path"]);
    assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
    assert_fault(&scratch, &["not a regular file"]);
}

#[test]
fn a_pin_holds_even_for_code_that_is_already_compiled() {
    let scratch = with_ruleset(&guests::ruleset("nothing"));
    let pinned = |sha256: &Value| {
        let mut request = bash(DELEGABLE);
        request["config"] = json!({ "components": [{ "path": "~/team.wasm", "sha256": sha256 }] });
        request
    };
    scratch.check("ls");
    let digest = &scratch.records()[0]["components"][1];
    let decisions = scratch.batch(&[pinned(digest), pinned(&"0".repeat(64).into())]);
    assert_answer(&decisions[0], "allow component");
    assert_answer(&decisions[1], "deny fault");
    assert_mentions(&decisions[1]["reason"], &[digest.as_str().unwrap(), "update `sha256`"]);
}

#[test]
fn a_config_that_will_not_parse_denies() {
    let scratch = Scratch::new();
    scratch.write("toolgate/config.json", "{\n  \"yoloMode\": true,\n  \"permision\": {}\n}");
    let decision = scratch.check("ls");
    assert_answer(&decision, "deny fault");
    assert_mentions(&decision["reason"], &["config.json:3", "permision", "permission"]);
}

#[test]
fn each_decision_gets_a_fresh_instance() {
    let scratch = with_ruleset(&guests::ruleset("once"));
    for decision in scratch.batch(&[bash(DELEGABLE), bash(DELEGABLE), bash(DELEGABLE)]) {
        assert_answer(&decision, "allow component");
    }
}

#[test]
fn a_command_is_decided_up_to_the_limit_and_refused_past_it() {
    let echo = |length: usize| bash(&format!("echo {}", "a".repeat(length - "echo ".len())));
    let decisions = Scratch::new().batch(&[echo(1 << 20), echo((1 << 20) + 1)]);
    assert_answer(&decisions[0], "allow builtin");
    assert_answer(&decisions[1], "deny fault");
    assert_mentions(&decisions[1]["reason"], &["the limit is 1048576", "split it"]);
}
