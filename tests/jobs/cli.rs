//! `toolgate job`, as a person reads it.

use std::io::Write;
use std::process::Output;

use serde_json::{Value, json};

use super::client::made;
use super::support::{Site, id};
use crate::support::{assert_mentions, terminal, text};

/// Checks the exit status, and gives all that was printed.
#[track_caller]
fn printed(output: &Output, status: i32) -> Value {
    assert_eq!(output.status.code(), Some(status), "{output:?}");
    [text(&output.stdout), text(&output.stderr)].concat().into()
}

#[test]
fn a_person_follows_a_job_from_start_to_cleanup() {
    let site = Site::new();
    let run = |args: &[&str], status| {
        printed(&site.command(&["job"]).args(args).output().unwrap(), status)
    };
    assert_mentions(&run(&[], 0), &["ready       yes", "review: only reads, preauthorized"]);
    assert_mentions(&run(&["status"], 0), &["There is no job"]);

    let task = "write new.txt fresh\nsay state: \u{202e}fine";
    let started = run(&["start", task, "--profile", "edit", "--cwd", "src", "--wait", "60"], 0);
    assert_mentions(&started, &["end_turn", "\n  | allowed\n  | state: \\u{202e}fine\n"]);
    let listed = site.job(&["status"]);
    let job = id(&listed["jobs"][0]);
    assert_mentions(&run(&["status"], 0), &[job, "idle", "edit"]);

    let sent = run(&["send", job, "flood chunks 20000", "--wait", "60"], 0);
    assert_mentions(&sent, &["turn 2", "bytes are in", "turns/2/answer.md"]);
    assert_mentions(&run(&["result", job, "--turn", "1"], 0), &["| allowed"]);
    assert_mentions(&run(&["result", job, "--turn", "3"], 1), &["no turn 3"]);
    assert_mentions(&run(&["changes", job], 0), &["src/new.txt", "| +fresh", "changes.diff"]);
    assert_mentions(&run(&["cancel", job], 0), &["cancelled"]);
    assert_mentions(&run(&["cleanup", job], 0), &["Removed"]);
    assert_mentions(&run(&["status", job], 1), &["job-owned", "no such job"]);
}

#[test]
fn consent_is_asked_on_a_terminal_and_never_read_from_a_pipe() {
    let site = Site::new();
    site.configure(|it| it["jobs"]["preauthorize"] = json!([]));
    let start = ["job", "start", "say hello", "--wait", "60"];
    let typed = |answer: &str| {
        let (mut keyboard, terminal) = terminal();
        writeln!(keyboard, "{answer}").unwrap();
        site.command(&start).stdin(terminal).output().unwrap()
    };
    let approval = site.job(&start[1..])["approval"].take();
    let hint = format!("toolgate approve {}", approval.as_str().unwrap());
    assert_mentions(&printed(&site.run_with_input(&start, "y\n"), 3), &[&hint]);
    assert_mentions(&printed(&typed("n"), 1), &["say hello", "[y/N]", "nothing was sent"]);
    assert_eq!(made(&site), 0);

    assert_mentions(&printed(&typed("y"), 0), &["  | hello"]);
    printed(&site.run(&start), 3);
    assert_eq!(made(&site), 1);
}

#[test]
fn config_stands_in_for_the_users_and_a_bad_one_refuses() {
    let site = Site::new();
    site.write(
        "other.json",
        "\u{feff}{ // none yet\r\n \"jobs\": { \"maxConcurrent\": 5, }, }\r\n",
    );
    let doctor = printed(&site.run(&["job", "--config", "../other.json"]), 0);
    assert_mentions(&doctor, &["ready       no", "at once     5", "other.json", "\"sha256\""]);

    site.write("other.json", r#"{ "jobs": { "maxConcurent": 5 } }"#);
    let refusal = site.job(&["start", "say hello", "--config", "../other.json"]);
    assert_eq!(refusal["disposition"], "fault");
    assert_mentions(&refusal["reason"], &["other.json", "maxConcurrent"]);
}
