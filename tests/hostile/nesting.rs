//! Shell, JSON and folders that nest deeper than any stack.

use rustix::fs::{Mode, OFlags, mkdirat, open, openat};

use super::{Trial, Want, assert_fails, finish, stops, told};
use crate::support::{Scratch, bash, json_lines};

#[test]
fn no_depth_of_shell_hides_a_command() {
    let scratch = Scratch::new();
    let forms = [
        ("$(", ")"),
        ("( ", " )"),
        ("{ ", "; }"),
        ("env ", ""),
        ("if :; then ", "; fi"),
        ("echo ${a:-$(", ")}"),
    ];
    let nest = |(open, close): (&str, &str), depth| {
        bash(&format!("{}rm -rf ~{}", open.repeat(depth), close.repeat(depth)))
    };
    let mut requests =
        Vec::from_iter([8, 20_000].into_iter().flat_map(|depth| forms.map(|it| nest(it, depth))));
    requests.push(bash("ls"));
    let mut decisions = scratch.batch(&requests);
    assert_eq!(decisions.pop().unwrap()["decision"], "allow");
    for decision in decisions {
        assert!(
            decision["decision"] != "allow" && decision["delegable"] == false,
            "{decision:.500}"
        );
    }
}

#[test]
fn json_that_is_too_deep_is_refused_wherever_it_is_read() {
    let scratch = Scratch::new();
    let trial = Trial(&scratch, Want::Nothing);
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    let deep = nested(200_000);
    let payload = scratch.shell_payload("claude", "@").to_string().replace("\"@\"", &deep);
    assert!(stops(&told(&finish(&mut trial.command(&["hook", "claude"]), &payload))));

    // What is decided can be read back from the log.
    let line = |depth| format!("{{\"tool\": \"x\", \"input\": {{\"a\": {}}},}}\n", nested(depth));
    let lines = String::from_iter((120..130).chain([400, 200_000]).map(line));
    let decisions = json_lines(&finish(&mut trial.command(&["check", "--batch"]), &lines));
    let decided = decisions.iter().filter(|it| it["origin"] != "fault").count();
    assert!(decisions.len() == 12 && (1..10).contains(&decided), "{decided}");
    assert_eq!(scratch.records().len(), decided);

    for (file, args) in [
        (".claude/settings.json", &["install", "claude"][..]),
        (".claude/settings.json", &["import", "claude"]),
        ("project/tests/deep.jsonc", &["policy", "test", "."]),
        (
            "project/service.json",
            &["serve", "--settings", "service.json", "--listen", "127.0.0.1:0"],
        ),
        ("toolgate/config.json", &["check", "ls"]),
    ] {
        scratch.write(file, format!("{{\"a\": {deep}}}"));
        assert_fails(&trial.run(args), "nest");
    }
}

#[test]
fn a_file_below_the_longest_path_is_not_taken_for_none() {
    let scratch = Scratch::new();
    let (name, flags) = ("d".repeat(20), OFlags::DIRECTORY | OFlags::CLOEXEC);
    let mut folder = open(&scratch.project, flags, Mode::empty()).unwrap();
    for _ in 0..300 {
        mkdirat(&folder, &name, Mode::RWXU).unwrap();
        folder = openat(&folder, &name, flags, Mode::empty()).unwrap();
    }
    let create = OFlags::CREATE | OFlags::WRONLY | OFlags::CLOEXEC;
    rustix::io::write(openat(&folder, ".env", create, Mode::RWXU).unwrap(), b"A=1").unwrap();
    for command in
        [format!("rm -r {name}"), format!("grep -r password {name}"), "git clean -fd".into()]
    {
        assert_eq!(
            Trial(&scratch, Want::Nothing).hook("claude", &command).answer,
            "ask",
            "{command}"
        );
    }
}
