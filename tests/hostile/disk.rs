//! A disk that is full or read-only. A cap on the size of files stands for a full one: it stops a write
//! at any byte, and needs no mount.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
use serde_json::json;

use super::{Trial, Want, assert_fails, files, finish};
use crate::service::support::{Site, call};
use crate::support::mock::Mock;
use crate::support::{DELEGABLE, FLOOR, Scratch, assert_answer, guests, json_lines, text};

fn room(scratch: &Scratch, bytes: u64) -> Trial<'_> {
    Trial(scratch, Want::Cap(Resource::Fsize, bytes))
}

/// A home in use, and the id of an ask that waits in it.
fn lived_in() -> (Scratch, String) {
    let scratch = Scratch::new();
    scratch.config(&json!({ "preset": "balanced" }));
    scratch.project_config(&json!({}));
    scratch.write(".claude/settings.json", r#"{ "permissions": { "deny": ["Bash(acmectl:*)"] } }"#);
    scratch.write("project/team.wasm", guests::ruleset("nothing"));
    let id = scratch.hook_shell("codex", FLOOR).id().to_owned();
    (scratch, id)
}

/// Decisions go on, each change fails for this cause, and no file that has content is new or changed.
fn assert_only_reads(trial: Trial, id: &str, cause: &str) {
    let stored = || {
        let mut found = files(&trial.0.home);
        found.retain(|_, content| !content.is_empty());
        found
    };
    let before = stored();
    trial.assert_decides();
    assert!(text(&trial.run(&["check", "ls"]).stderr).contains("cannot write the audit log"));
    for args in [
        &["install", "claude"][..],
        &["install", "pi"],
        &["import", "claude", "--write"],
        &["policy", "add", "team.wasm"],
        &["trust"],
        &["approve", id],
        &["doctor"],
    ] {
        assert_fails(&trial.confirm(args), cause);
    }
    assert_eq!(json_lines(&trial.run(&["log", "--json"])).len(), 1);
    assert!(trial.run(&["replay"]).status.success());
    assert!(stored() == before, "{:?}", stored().keys());
}

#[test]
fn a_full_disk_stops_changes_and_no_decision() {
    let (scratch, id) = lived_in();
    assert_only_reads(room(&scratch, 0), &id, "File too large");
    scratch.approve(&id);
    assert_eq!(scratch.hook_shell("codex", FLOOR).answer, "none");
}

#[test]
fn a_read_only_home_stops_changes_and_no_decision() {
    fn set_modes(path: &Path, folder: u32) {
        let mode = if path.is_dir() { folder } else { folder & 0o600 };
        fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
        // The machine code is shared with other tests.
        if path.is_dir() && !path.ends_with("code") {
            fs::read_dir(path).unwrap().for_each(|it| set_modes(&it.unwrap().path(), folder));
        }
    }
    let (scratch, id) = lived_in();
    set_modes(&scratch.home, 0o500);
    assert_only_reads(Trial(&scratch, Want::Privilege), &id, "Permission denied");
    set_modes(&scratch.home, 0o700);
}

#[test]
fn a_record_that_does_not_fit_leaves_no_piece_and_no_allow_of_a_models() {
    let (scratch, mock) = (Scratch::new(), Mock::always_allows());
    scratch.config(&mock.config());
    assert_answer(&scratch.check(DELEGABLE), "allow authorizer:model");
    let log = fs::read(scratch.log_file()).unwrap();
    for spare in [1, 500] {
        let trial = room(&scratch, log.len() as u64 + spare);
        assert_eq!(trial.run(&["check", "ls"]).status.code(), Some(0));
        assert_eq!(trial.run(&["check", DELEGABLE]).status.code(), Some(3));
        assert_eq!(text(&fs::read(scratch.log_file()).unwrap()), text(&log));
    }
    assert_eq!(mock.received().len(), 3);
}

#[test]
fn an_edit_that_is_cut_short_leaves_the_file_as_it_was() {
    let (scratch, _) = lived_in();
    // There is room for each backup, and not for the new text.
    for (args, file) in [
        (&["install", "claude"][..], ".claude/settings.json"),
        (&["import", "claude", "--write"], "toolgate/config.json"),
    ] {
        let file = scratch.home.join(file);
        let before = fs::read(&file).unwrap();
        assert_fails(&room(&scratch, before.len() as u64 + 5).run(args), "cannot write");
        assert_eq!(fs::read(&file).unwrap(), before);
        let drafts = files(&scratch.home).into_keys();
        assert_eq!(
            drafts
                .filter(|it| it.file_name().unwrap().to_str().unwrap().starts_with(".tmp"))
                .count(),
            0
        );
        assert!(scratch.run(args).status.success());
    }
}

#[test]
fn a_session_keeps_what_it_had_when_more_does_not_fit() {
    let (scratch, mock) = (Scratch::new(), Mock::always_allows());
    scratch.config(&mock.config());
    for (turn, bytes) in [("Look at the servers.", 1 << 20), (&"Go on. ".repeat(50), 100)] {
        let prompt = json!({
            "session_id": "one", "cwd": scratch.project, "hook_event_name": "UserPromptSubmit", "prompt": turn,
        });
        let output =
            finish(&mut room(&scratch, bytes).command(&["hook", "codex"]), &prompt.to_string());
        assert!(output.status.success(), "{output:?}");
    }
    scratch.hook_shell("codex", DELEGABLE);
    assert_eq!(scratch.records()[0]["judge"]["user_messages"], json!(["Look at the servers."]));
}

#[test]
fn the_service_gives_no_answer_that_it_cannot_record_and_recovers() {
    let site = Site::sqlite();
    let (token, server) = (site.tenant("acme"), site.serve());
    let cap =
        |limit| prlimit(Some(Pid::from_child(&server.child)), Resource::Fsize, limit).unwrap();
    let first = server.decide(&token, "ls");
    let usual = cap(Rlimit { current: Some(0), ..getrlimit(Resource::Fsize) });
    server.post(&token, "/v1/decisions", &call("ls")).assert_problem(503, "unavailable");
    server
        .send(&token, "PUT /v1/config", r#"{"yoloMode": true}"#)
        .assert_problem(503, "unavailable");

    cap(usual);
    let last = server.decide(&token, FLOOR);
    assert_answer(&last, "ask builtin");
    let log = server.get(&token, "/v1/log").ok();
    let ids = Vec::from_iter(log["records"].as_array().unwrap().iter().map(|it| &it["id"]));
    assert_eq!(ids, [&last["record"], &first["record"]]);
}
