//! A job's calls, each decided by the gate under its profile.

use std::fs;

use serde_json::{Value, json};

use super::support::{Site, answer, id, report};
use crate::support::{assert_mentions, text};

/// Runs the steps as one turn, and checks what the agent was told of each.
#[track_caller]
fn assert_told(site: &Site, profile: &str, steps: &[(&str, &str)]) -> Value {
    let task = Vec::from_iter(steps.iter().map(|(_, step)| *step)).join("\n");
    let result = site.work(profile, &task);
    let told = answer(&result).lines().filter(|line| ["allowed", "refused"].contains(line));
    let told = Vec::from_iter(told.zip(task.lines()));
    assert_eq!(told, steps, "{result:#}");
    result
}

#[test]
fn each_request_is_decided_once_and_replays() {
    let site = Site::new();
    let result = assert_told(
        &site,
        "review",
        &[
            ("allowed", "read README.md"),
            ("allowed", "read README.md"),
            ("refused", "write new.txt no"),
            ("allowed", "run git log --oneline"),
        ],
    );
    let records = site.records();
    let decided =
        Vec::from_iter(records.iter().map(|it| format!("{} {}", it["tool"], it["decision"])));
    assert_eq!(decided.join(",").replace('"', ""), "read allow,read allow,edit deny,bash allow");
    assert!(records.iter().all(|it| it["session"] == id(&result) && it["agent"] == "review"));

    site.job(&["cleanup", id(&result)]);
    let replayed = site.run(&["replay"]);
    assert!(replayed.status.success(), "{replayed:?}");
    assert!(text(&replayed.stdout).contains('4'), "{replayed:?}");
}

#[test]
fn a_hooks_allow_covers_one_request_for_the_same_call() {
    let site = Site::new();
    assert_told(
        &site,
        "review",
        &[
            ("allowed", r#"hook run_terminal_command {"command":"ls"}"#),
            ("allowed", r#"again run_terminal_command {"command":"ls","variant":"Bash"}"#),
            ("allowed", r#"again run_terminal_command {"command":"ls"}"#),
            ("allowed", r#"hook run_terminal_command {"command":"ls"}"#),
            ("refused", r#"again run_terminal_command {"command":"touch new.txt"}"#),
        ],
    );
    assert_eq!(site.records().len(), 4);
}

#[test]
fn a_call_that_cannot_be_read_as_the_agent_reads_it_is_refused() {
    let site = Site::new();
    site.write("project/a\u{a0}b", "");
    assert_told(
        &site,
        "review",
        &[
            ("refused", r#"hook grep "{\"pattern\":\"cut off""#),
            ("refused", r#"hook list_dir {"target_directory":" ../.."}"#),
            ("refused", r#"hook read_file {"target_file":"'../job.json'"}"#),
            ("refused", r#"hook read_file {"target_file":"a b"}"#),
            ("refused", r#"hook read_file {"path":"README.md"}"#),
            ("refused", r#"hook read {"path":"README.md"}"#),
            ("refused", "ask execute {}"),
            ("allowed", r#"hook grep {"pattern":"main"}"#),
            ("allowed", r#"hook todo_write {"todos":[]}"#),
        ],
    );
}

#[test]
fn a_read_only_job_cannot_write_whatever_the_users_rules_allow() {
    let site = Site::new();
    site.write("outside.txt", "outside\n");
    site.configure(|it| {
        (it["permission"], it["yoloMode"]) = (json!({ "*": "allow" }), json!(true))
    });
    let result = assert_told(
        &site,
        "review",
        &[
            ("refused", "write README.md no"),
            ("refused", "run touch new.txt"),
            ("refused", "run echo no > README.md"),
            ("refused", r#"ask delete {"path":"README.md"}"#),
            ("refused", r#"ask execute {"command":"cargo test"}"#),
            ("refused", r#"ask execute {"command":"acmectl status"}"#),
            ("refused", r#"ask execute {"command":"$UNSET"}"#),
            ("refused", r#"ask fetch {"url":"https://example.com"}"#),
            ("refused", r#"hook web_search {"query":"a"}"#),
            ("refused", r#"ask other {"a":1}"#),
            ("refused", "run cat ~/outside.txt"),
            ("allowed", "run cat README.md"),
        ],
    );
    assert_mentions(&result["answer"]["refused"][0], &["`review`", "`change`"]);
    assert_eq!(site.job(&["changes", id(&result)])["changes"]["count"], 0);
}

#[test]
fn a_profile_permits_more_and_the_users_rules_still_hold() {
    let site = Site::new();
    site.configure(|it| {
        it["jobs"]["profiles"]["edit"]["permit"] = json!(["network", "external.read"]);
        it["preset"] = json!("hands-off");
        it["permission"] = json!({ "bash": { "make deploy*": "deny" } });
    });
    assert_told(
        &site,
        "edit",
        &[
            ("allowed", r#"ask fetch {"url":"https://example.com"}"#),
            ("allowed", r#"ask read {"path":"~/outside.txt"}"#),
            ("allowed", r#"ask execute {"command":"cargo test"}"#),
            ("refused", r#"ask execute {"command":"make deploy"}"#),
            ("refused", r#"ask execute {"command":"npm publish"}"#),
            ("refused", r#"ask read {"path":"~/.ssh/id_rsa"}"#),
            ("refused", r#"ask read {"path":"../job.json"}"#),
        ],
    );
}

#[test]
fn a_job_cannot_write_to_the_checkout_or_its_own_control_files() {
    let site = Site::new();
    std::os::unix::fs::symlink(&site.project, site.project.join("link")).unwrap();
    site.commit();
    site.configure(|it| {
        (it["permission"], it["yoloMode"]) = (json!({ "*": "allow" }), json!(true))
    });
    let checkout = site.project.display();
    let steps = [
        format!("write {checkout}/README.md no"),
        format!("run git -C {checkout} branch side"),
        "write link/README.md no".into(),
        "write ../status.json no".into(),
        "write ../git/config no".into(),
        "run mkdir ../turns/2".into(),
        "run touch ../cancel".into(),
        "write ../../../grants.json no".into(),
        "write ~/toolgate/config.json no".into(),
    ];
    let mut steps = Vec::from_iter(steps.iter().map(|step| ("refused", step.as_str())));
    steps.push(("allowed", "write README.md yes"));
    assert_told(&site, "edit", &steps);
    assert_eq!(site.git(&["status", "--porcelain"]), "");
}

#[test]
fn control_files_in_a_temporary_folder_are_not_scratch() {
    let site = Site::new();
    let task = "write ../status.json no\nwrite README.md yes";
    let mut start = site.command(&["job", "start", task, "--profile", "edit", "--wait", "60"]);
    let result = report(start.env("TMPDIR", site.home.join("toolgate")));
    assert_eq!(answer(&result), "refused\nallowed\n", "{result:#}");
}

#[test]
fn an_agent_that_skips_asking_is_stopped_and_has_only_changed_its_copy() {
    let site = Site::new();
    let status = site.ended(&site.start("review", "sneak README.md sneaked\nhang"));
    assert_eq!(status["state"], "failed");
    assert_mentions(&status["reason"], &["without the gate's allow"]);
    assert_eq!(fs::read(site.project.join("README.md")).unwrap(), b"committed\n");
    assert_eq!(site.job(&["changes", id(&status)])["changes"]["files"], json!(["M README.md"]));
}
