//! A log, machine code or other state that has been cut or garbled.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};

use serde_json::json;

use super::odd_files::Odd;
use super::{Trial, Want, assert_fails, files};
use crate::support::{DELEGABLE, FLOOR, Scratch, assert_answer, guests, json_lines, text};

#[test]
fn damaged_machine_code_is_never_run_and_is_replaced() {
    let scratch = Scratch::new();
    // The built-in ruleset is cached in the same way, and takes longer to compile.
    let path = scratch.write("team.wasm", guests::ruleset("nothing"));
    scratch.config(&json!({ "components": [{ "path": path }] }));
    let decide = || {
        let output = Trial(&scratch, Want::Nothing).run(&["check", "--json", DELEGABLE]);
        assert_answer(&json_lines(&output)[0], "allow component");
    };
    decide();
    let mut entries = fs::read_dir(scratch.places().state.join("code")).unwrap().flatten();
    let file = entries.find(|it| it.file_name().to_str().unwrap().starts_with("ruleset-"));
    let file = file.unwrap().path();
    let good = fs::read(&file).unwrap();
    // It ends in the time at which it was written.
    let whole = good.len() - 8;
    let assert_mended = || {
        decide();
        assert!(fs::read(&file).unwrap()[..whole] == good[..whole]);
    };

    let open = || File::options().write(true).open(&file).unwrap();
    for length in [0, 20, whole / 2, whole] {
        open().set_len(length as u64).unwrap();
        assert_mended();
    }
    for at in (0..whole).step_by(whole / 12).chain([whole - 1]) {
        open().write_all_at(&[!good[at]], at as u64).unwrap();
        assert_mended();
    }
    for odd in Odd::ALL {
        odd.put(&file);
        assert_mended();
    }

    // A copy has another time, and is kept.
    open().write_all_at(&good, 0).unwrap();
    let inode = file.metadata().unwrap().ino();
    decide();
    assert_eq!(file.metadata().unwrap().ino(), inode);
}

#[test]
fn damage_to_the_log_costs_only_the_records_that_it_touches() {
    let scratch = Scratch::new();
    for command in ["echo 1", "echo 2", "echo 3"] {
        scratch.check(command);
    }
    let good = fs::read(scratch.log_file()).unwrap();
    let garbled = |byte| {
        let mut log = good.clone();
        log[good.len() / 2..][..64].fill(byte);
        log
    };
    for (log, left) in [
        (good[..good.len() - 1].to_vec(), &["echo 1", "echo 2", "echo 3"][..]),
        (good[..good.len() - 9].to_vec(), &["echo 1", "echo 2"]),
        (good[9..].to_vec(), &["echo 2", "echo 3"]),
        (garbled(0), &["echo 1", "echo 3"]),
        (garbled(0xff), &["echo 1", "echo 3"]),
    ] {
        fs::write(scratch.log_file(), &log).unwrap();
        assert_answer(&scratch.check(FLOOR), "ask builtin");
        assert!(fs::read(scratch.log_file()).unwrap().starts_with(&log));
        let listed = scratch.run(&["log", "--json"]);
        let records = json_lines(&listed);
        let commands = Vec::from_iter(records.iter().map(|it| it["input"]["command"].clone()));
        assert_eq!(commands, [left, &[FLOOR]].concat());
        let is_whole = left.len() == 3;
        assert_eq!(text(&listed.stderr).contains("audit.jsonl:"), !is_whole, "{listed:?}");
        assert_eq!(scratch.run(&["replay"]).status.code(), Some(if is_whole { 0 } else { 3 }));
    }
}

#[test]
fn a_cut_approval_or_trust_record_grants_nothing_and_can_be_given_again() {
    let scratch = Scratch::new();
    let cut = |folder: &str| {
        for (path, content) in files(&scratch.places().state.join(folder)) {
            fs::write(path, &content[..content.len() - 3]).unwrap();
        }
    };
    scratch.approve(scratch.hook_shell("codex", FLOOR).id());
    cut("approvals");
    scratch.approve(scratch.hook_shell("codex", FLOOR).id());
    assert_eq!(scratch.hook_shell("codex", FLOOR).answer, "none");

    scratch.project_config(&json!({ "permission": { "bash": { DELEGABLE: "allow" } } }));
    scratch.trust("y");
    cut("trust");
    assert_fails(&scratch.run(&["check", DELEGABLE]), "toolgate trust");
    scratch.trust("y");
    assert_answer(&scratch.check(DELEGABLE), "allow project");
}
