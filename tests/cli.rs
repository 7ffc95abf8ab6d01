//! The command line's contract.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{
    CHECKOUT, DELEGABLE, Scratch, assert_answer, assert_mentions, bash, json_lines, text,
};

#[test]
fn the_exit_status_is_the_verdict() {
    let scratch = Scratch::new();
    let cases: [(&[&str], i32); 8] = [
        (&["check", "--", "ls"], 0),
        (&["check", "--", "rm -rf /"], 1),
        (&["check", "--", DELEGABLE], 3),
        (&["check", "--headless", "--", DELEGABLE], 1),
        (&["check", "--config", "missing.json", "--", "ls"], 1),
        (&["check"], 2),
        (&["check", "--", "ls", "-l"], 2),
        (&["check", "--batch", "--", "ls"], 2),
    ];
    for (args, status) in cases {
        assert_eq!(scratch.run(args).status.code(), Some(status), "{args:?}");
    }
}

#[test]
fn a_failure_to_start_is_a_deny() {
    let output = Scratch::new().command(&["check", "--json", "ls"]).env_clear().output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_answer(&json_lines(&output)[0], "deny fault");
}

#[test]
fn a_person_sees_each_operation_and_where_its_rule_is_written() {
    let scratch = Scratch::new();
    let rules =
        "{ \"permission\": { \"bash\": {\n  // Ops only.\n  \"make deploy*\": \"deny\" } } }";
    scratch.write("project/rules.json", rules);
    let output = scratch.run(&["check", "--config", "rules.json", "--", "ls && make deploy"]);
    let shown = text(&output.stdout);
    assert!(shown.starts_with("deny: "), "{shown}");
    let rule = format!("bash \"make deploy*\" at {}/rules.json:3", scratch.project.display());
    assert_mentions(&shown.into(), &["allow  ls", "effects  read", "deny   make deploy", &rule]);
}

#[test]
fn text_from_an_agent_cannot_drive_the_terminal() {
    let scratch = Scratch::new();
    let command = "acmectl\u{1b}[2J '\u{202e}\u{9b}\r\nallow: forged'";
    for output in [scratch.run(&["check", "--", command]), scratch.run(&["log"])] {
        let shown = text(&output.stdout);
        assert!(shown.contains("\\u{1b}[2J"), "{shown}");
        assert!(
            !shown.contains(['\u{1b}', '\u{202e}', '\u{9b}', '\r']) && !shown.contains("\nallow")
        );
    }
}

#[test]
fn an_agents_own_config_applies_when_it_is_named() {
    let scratch = Scratch::new();
    scratch.write(".pi/agent/agents/reviewer.md", "---\npermission:\n  bash: deny\n---\n");
    let output = scratch.run(&["check", "--json", "--agent", "reviewer", "ls"]);
    assert_answer(&json_lines(&output)[0], "deny agent");
    assert_answer(&scratch.check("ls"), "allow builtin");
}

#[test]
fn a_batch_answers_every_line_in_order() {
    let line = |id: Value, rest: &str| format!("{{\"id\":{id},{rest}}}").into_bytes();
    let ls = r#""tool":"bash","input":{"command":"ls"}"#;
    let lines = [
        ["\u{feff}".as_bytes(), &line(json!("a"), ls), b"\r"].concat(),
        b" \r".to_vec(),
        b"{not json".to_vec(),
        b"\xff\xfe".to_vec(),
        line(json!(2), r#""input":{}"#),
        line(json!(3), &format!(r#"{ls},"user_messages":"hi""#)),
        line(json!(4), &format!(r#"{ls},"config":{{"preset":"lax"}}"#)),
        line(json!(5), r#""tool":"bash","input":"ls""#),
        line(json!(6), &format!(r#"{ls},"pad":"{}""#, " ".repeat(17 << 20))),
        b"[".repeat(100_000),
        line(json!(7), &format!(r#"{ls},"cwd":"/no/such/folder","config":null"#)),
    ];
    let output = Scratch::new().run_with_input(&["check", "--batch"], lines.join(&b'\n'));
    assert!(output.status.success());
    let decisions = json_lines(&output);
    let ids: Vec<_> = decisions.iter().map(|decision| decision["id"].clone()).collect();
    assert_eq!(Value::from(ids), json!(["a", null, null, 2, 3, 4, 5, null, null, 7]));

    assert_answer(&decisions[0], "allow builtin");
    assert_eq!(decisions[0]["effects"][0], "read");
    assert_answer(&decisions[9], "allow builtin");
    let causes =
        ["line 3", "line 4", "`tool`", "user_messages", "preset", "object", "16 MiB", "line 10"];
    for (decision, cause) in decisions[1..9].iter().zip(causes) {
        assert_answer(decision, "deny fault");
        assert_mentions(&decision["reason"], &[cause]);
    }
}

#[test]
fn a_batch_answers_before_its_input_ends_and_notices_edits() {
    let scratch = Scratch::new();
    let mut command = scratch.command(&["check", "--batch"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
    for wanted in ["allow builtin", "deny global"] {
        input.write_all(format!("{}\n\n", bash("ls")).as_bytes()).unwrap();
        assert_answer(&serde_json::from_str(&output.next().unwrap().unwrap()).unwrap(), wanted);
        scratch.config(&json!({ "permission": { "bash": "deny" } }));
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn guests_get_paths_with_links_resolved_and_never_the_home_as_workspace() {
    let scratch = Scratch::new();
    std::os::unix::fs::symlink(&scratch.project, scratch.home.join("link")).unwrap();
    let mut request = bash("ls");
    request["cwd"] = json!(scratch.home.join("link/missing"));
    let mut at_home = bash("ls");
    at_home["workspace"] = json!(scratch.home);
    scratch.batch(&[request, at_home]);

    let records = scratch.records();
    assert_eq!(records[0]["site"]["cwd"], json!(scratch.project.join("missing")));
    assert_eq!(records[0]["site"]["workspace"], json!(scratch.project));
    assert_eq!(records[1]["site"]["workspace"], Value::Null);
}

#[test]
fn the_schema_describes_the_config() {
    let schema: Value = serde_json::from_slice(&Scratch::new().run(&["schema"]).stdout).unwrap();
    assert!(schema["properties"]["permission"].is_object());
}

#[test]
fn the_readme_shows_what_the_sample_prints() {
    let read = |path| fs::read_to_string(Path::new(CHECKOUT).join(path)).unwrap();
    let args = ["check", "--batch", "--format", "text"];
    let output = Scratch::new().run_with_input(&args, read("docs/sample.jsonl"));
    let (readme, shown) = (read("README.md"), text(&output.stdout));
    assert!(readme.contains(&format!("cargo run -q -- {} < docs/sample.jsonl", args.join(" "))));
    // The verdicts must agree. The wording of a reason may drift.
    let verdicts: Vec<_> = shown.lines().step_by(2).collect();
    assert!(verdicts.iter().all(|line| readme.contains(&format!("\n{line}\n"))), "{shown}");
    for verdict in ["allow", "ask", "deny"] {
        assert!(verdicts.iter().any(|line| line.starts_with(verdict)), "{shown}");
    }
}

#[test]
fn completions_know_the_subcommands() {
    let output = Scratch::new().run(&["completions", "bash"]);
    assert!(text(&output.stdout).contains("toolgate,approve)"), "{output:?}");
}
