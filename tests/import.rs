//! `toolgate import`, judged by what the imported config decides.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Scratch, assert_mentions, bash, json_lines, text};

const CLAUDE: &str = ".claude/settings.json";
const CODEX: &str = ".codex/rules/default.rules";
const GEMINI: &str = ".gemini/policies/mine.toml";

fn claude(permissions: Value) -> Scratch {
    with(CLAUDE, &format!("{:#}", json!({ "permissions": permissions })))
}

fn with(path: &str, content: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write(path, content);
    scratch
}

/// Rules for Gemini's shell: the keys that select, the decision and the priority.
fn shell_policy(rules: &[(&str, &str, u32)]) -> String {
    let rule = |(keys, decision, priority): &(&str, &str, u32)| {
        format!(
            "[[rule]]\ntoolName = 'run_shell_command'\n{keys}\ndecision = '{decision}'\npriority = {priority}\n"
        )
    };
    rules.iter().map(rule).collect()
}

/// Makes what it prints the user's config, and gives the notes.
#[track_caller]
fn import(scratch: &Scratch) -> String {
    let output = scratch.run(&["import"]);
    assert!(output.status.success(), "{}", text(&output.stderr));
    scratch.write("toolgate/config.json", &output.stdout);
    text(&output.stderr).into()
}

#[track_caller]
fn failure(scratch: &Scratch, args: &[&str]) -> Value {
    let output = scratch.run(args);
    assert_eq!((output.status.code(), text(&output.stdout)), (Some(1), ""));
    text(&output.stderr).into()
}

/// Each answer is a rule's verdict, or `-` where no rule decides.
#[track_caller]
fn decides(scratch: &Scratch, cases: &[(Value, &str)]) {
    let requests: Vec<_> = cases.iter().map(|(request, _)| request.clone()).collect();
    for (decision, (request, wanted)) in scratch.batch(&requests).iter().zip(cases) {
        assert_ne!(decision["origin"], "fault", "{decision}");
        let got = if decision["origin"] == "global" { decision["decision"].as_str() } else { None };
        assert_eq!(got.unwrap_or("-"), *wanted, "{request}: {}", decision["reason"]);
    }
}

#[track_caller]
fn commands(scratch: &Scratch, cases: &[(&str, &str)]) {
    decides(scratch, &Vec::from_iter(cases.iter().map(|(command, it)| (bash(command), *it))));
}

fn call(tool: &str, input: Value) -> Value {
    json!({ "tool": tool, "input": input })
}

fn file(tool: &str, path: &str) -> Value {
    call(tool, json!({ "path": path }))
}

fn fetch(url: &str) -> Value {
    call("web_fetch", json!({ "url": url }))
}

fn mcp(name: &str) -> Value {
    call(&format!("mcp__{name}"), json!({}))
}

#[test]
fn claudes_strictest_rule_wins_and_its_wildcards_keep_their_meaning() {
    let scratch = claude(json!({
        "deny": ["Bash(acme drop *)", "Bash(X=1 risky *)", "Bash(what ?)"],
        "ask": ["Bash(acme push:*)", "Bash(* --prod)"],
        "allow": ["Bash(acme *)", "Bash(acme drop temp)", "Bash(tool:*)", "Bash(* --help *)",
            "Bash(is it?)", "Bash(glob \\*)", "Bash(CI=1 gen)", "Bash(one | two)", "Bash(say \"\\(a|b\\)\")"],
    }));
    let notes = import(&scratch);
    commands(
        &scratch,
        &[
            ("acme", "allow"),
            ("acme list", "allow"),
            ("acmes", "-"),
            ("acme list --prod", "ask"),
            ("acme push", "ask"),
            ("acme drop temp", "deny"),
            ("acme drop --prod", "deny"),
            ("tool x", "allow"),
            ("tools", "-"),
            ("zap --help x", "allow"),
            ("zap --help", "-"),
            ("is its", "-"),
            ("glob x", "-"),
            ("gen", "-"),
            ("one", "-"),
            ("say \"(a|b)\"", "allow"),
            ("X=1 risky", "deny"),
            ("what ?", "deny"),
        ],
    );
    assert_mentions(
        &notes.into(),
        &[
            "settings.json:14: skipped allow Bash(acme drop temp): the deny of Bash(acme drop *) at ",
            "skipped allow Bash(is it?)",
            "skipped allow Bash(one | two)",
            "widened deny Bash(what ?)",
        ],
    );
}

#[test]
fn claudes_path_denies_reach_every_depth_tool_and_folder() {
    let scratch = claude(json!({
        "deny": ["Read(./notes.txt)", "Read(private/**)", "Edit(~/a/**/b)", "Edit(//opt/x/*.cfg)", "Read(/mine)"],
        "ask": ["Edit(*.lock)", "Read(*.txt)"],
        "allow": ["Edit"],
    }));
    let notes = import(&scratch);
    let mut below = bash("cat ../notes.txt");
    below["cwd"] = json!(scratch.project.join("src"));
    decides(
        &scratch,
        &[
            (file("read", "notes.txt"), "deny"),
            (file("write", "notes.txt"), "deny"),
            (file("edit", "notes.txt"), "deny"),
            (below, "deny"),
            (file("read", "my-notes.txt"), "ask"),
            (file("grep", "private"), "deny"),
            (file("read", "lib/private/a/b"), "deny"),
            (file("read", "privateer"), "-"),
            (file("write", "~/a/b"), "deny"),
            (file("write", "~/a/x/y/b/c"), "deny"),
            (bash("echo > /opt/x/a.cfg"), "deny"),
            (file("read", "~/.claude/mine"), "deny"),
            (file("read", "mine"), "-"),
            (file("edit", "a/Cargo.lock"), "ask"),
            (file("read", "Cargo.lock"), "-"),
            (file("edit", "main.rs"), "allow"),
        ],
    );
    assert!(notes.contains("widened deny Edit(//opt/x/*.cfg)") && !notes.contains("~/a/**/b"));
}

#[test]
fn claudes_path_allows_get_no_wider() {
    let scratch = claude(json!({
        "allow": ["Edit(src/**)", "Edit(docs/*.md)", "Edit(lib/**/*.rs)", "Edit(*.toml)",
            "Edit(**/gen/**)", "Edit(/top/**)", "Write(out/**)", "Read(~/shared/**)", "Edit(~/drafts/**)"],
        "additionalDirectories": ["~/other", "~"],
    }));
    let notes = import(&scratch);
    decides(
        &scratch,
        &[
            (file("write", "src/a/b.rs"), "allow"),
            (file("write", "src/../b.rs"), "-"),
            (file("write", "vendor/src/b.rs"), "-"),
            (file("edit", "docs/a/b.md"), "-"),
            (file("edit", "lib/a.rs"), "allow"),
            (file("edit", "lib/a/b.rs"), "allow"),
            (file("edit", "lib/a.c"), "-"),
            (file("edit", "/tmp/a.toml"), "-"),
            (file("edit", "gen/a"), "allow"),
            (file("edit", "/tmp/gen/a"), "-"),
            (file("edit", "top/a"), "-"),
            (file("write", "out/a"), "-"),
            (file("read", "~/shared/a"), "allow"),
            (file("read", "~/shared2/a"), "-"),
        ],
    );
    let outside = ["touch ~/other/a", "touch ~/drafts/a", "touch ~/shared/a", "touch ~/a"];
    let answers = outside.map(|it| scratch.check(it)["decision"].clone());
    assert_eq!(answers, ["allow", "ask", "ask", "ask"]);
    assert_mentions(
        &notes.into(),
        &["skipped allow Edit(docs/*.md)", "narrowed allow Edit(**/gen/**)", "skipped ~:"],
    );
}

#[test]
fn claudes_other_tools_go_by_the_hooks_names() {
    let scratch = claude(json!({
        "allow": ["WebFetch(domain:*.Example.com)", "WebFetch(domain:docs.*)", "mcp__db", "mcp__git__get_*",
            "mcp__*", "Skill(review)", "Agent(Explore)", "NotebookEdit", "Glob"],
        "deny": ["WebFetch(domain:bad.example.com)", "mcp__db__drop", "WebSearch", "TodoWrite", "Agent(Plan)"],
        "defaultMode": "acceptEdits",
    }));
    let notes = import(&scratch);
    decides(
        &scratch,
        &[
            (fetch("https://a.b.example.com:8443/x"), "allow"),
            (fetch("https://example.com/"), "-"),
            (fetch("https://evil.test/a.example.com"), "-"),
            (fetch("https://docs.evil.test/"), "-"),
            (fetch("https://BAD.example.com./"), "deny"),
            (mcp("db__query"), "allow"),
            (mcp("db__drop"), "deny"),
            (mcp("other__db"), "-"),
            (mcp("git__get_log"), "allow"),
            (mcp("git__push"), "-"),
            (call("skill", json!({"name": "review"})), "allow"),
            (call("skill", json!({"name": "reviewer"})), "-"),
            (call("agent", json!({"name": "Plan"})), "-"),
            (call("web_search", json!({"query": "x"})), "deny"),
            (file("edit", "a"), "-"),
            (file("find", "."), "allow"),
        ],
    );
    assert_mentions(
        &notes.into(),
        &[
            "skipped deny TodoWrite",
            "skipped deny Agent(Plan)",
            "defaultMode",
            "keep the agent's own rules",
        ],
    );
}

#[test]
fn a_projects_settings_anchor_at_the_project() {
    let rules = json!({"permissions": {"deny": ["Edit(/dist/**)"]}});
    let scratch = with("project/.claude/settings.json", &rules.to_string());
    scratch.write(CODEX, "prefix_rule(['acme'])");
    assert!(scratch.run(&["import", "--write", "--from", CLAUDE]).status.success());
    decides(
        &scratch,
        &[(file("write", "dist/a"), "deny"), (file("write", "a/dist/a"), "-"), (bash("acme"), "-")],
    );
}

#[test]
fn codexs_rules_match_whole_words_and_the_strictest_wins() {
    let scratch = with(
        CODEX,
        r#"
# prefix_rule(pattern = ["hidden"])
prefix_rule(pattern = ["acme", "push", "--force"], decision = "forbidden", justification = "Use a lease")
WRITES = ["push", 'pull']
prefix_rule(
    pattern = ["acme"] + [WRITES],  # both
    decision = "prompt",
    match = ["acme push"],
)
prefix_rule(pattern = ["acme"])
for tool in ["lint", "fmt"]:
    prefix_rule([tool, "--level=1"], "allow")
prefix_rule(pattern = ["note", "a b"])
prefix_rule(pattern = ["find-all", "*.rs"])
host_executable(name = "acme", paths = ["/usr/bin/acme"])
network_rule(host = "example.com", protocol = "https", decision = "allow")
"#,
    );
    let notes = import(&scratch);
    commands(
        &scratch,
        &[
            ("acme", "allow"),
            ("acme pushed", "allow"),
            ("acmes", "-"),
            ("acme pull x", "ask"),
            ("acme 'push' --force", "deny"),
            ("fmt --level=1 x", "allow"),
            ("lint", "-"),
            ("hidden", "-"),
            ("note 'a b'", "allow"),
            ("note a b", "-"),
            ("find-all a.rs", "-"),
        ],
    );
    assert_mentions(&scratch.check("acme push --force")["reason"], &["Use a lease"]);
    assert_mentions(
        &notes.into(),
        &["default.rules:14: skipped allow", "default.rules:16: skipped network_rule"],
    );
}

#[test]
fn an_allow_goes_with_the_deny_that_could_not_be_converted() {
    let scratch =
        with(CODEX, "prefix_rule(['acme'])\nprefix_rule('acme drop'.split(), 'forbidden')\n");
    let policy = [
        ("commandPrefix = ['tool', 'free']", "allow", 1),
        ("commandPrefix = 'tool x'\ninteractive = false", "deny", 2),
    ];
    scratch.write(GEMINI, shell_policy(&policy));
    let notes = import(&scratch);
    commands(&scratch, &[("acme drop", "-"), ("tool x", "-"), ("free", "allow")]);
    assert_mentions(
        &notes.into(),
        &["default.rules:1: skipped allow", "default.rules:2 stops", "mine.toml:6: skipped deny"],
    );
}

#[test]
fn geminis_highest_priority_wins() {
    let scratch = with(
        GEMINI,
        &shell_policy(&[
            ("commandPrefix = 'acme list --all'", "ask_user", 30),
            ("commandPrefix = 'acme list'\nmodes = ['default', 'yolo']", "allow", 20),
            ("commandPrefix = 'acme'\ndenyMessage = 'Only list'", "deny", 10),
            ("commandPrefix = 'acme drop'", "allow", 5),
            ("commandPrefix = 'wild'\nmodes = ['yolo']", "allow", 5),
            ("commandPrefix = 'tie'", "deny", 7),
            ("commandPrefix = 'tie'", "allow", 7),
            ("modes = ['plan']", "deny", 900),
        ]),
    );
    import(&scratch);
    commands(
        &scratch,
        &[
            ("acme list x", "allow"),
            ("acme list --all", "ask"),
            ("acme lists", "deny"),
            ("acme drop", "deny"),
            ("acmes", "-"),
            ("wild", "-"),
            ("tie", "deny"),
        ],
    );
    assert_mentions(&scratch.check("acme")["reason"], &["Only list"]);
}

#[test]
fn a_regex_becomes_patterns_on_the_safe_side() {
    let scratch = with(
        GEMINI,
        &shell_policy(&[
            (r"commandRegex = 'acme (list|show)\s'", "allow", 1),
            (r#"argsPattern = '\x00"command":"exact( -v)?"'"#, "allow", 1),
            (r"commandRegex = 'num [0-9]+'", "allow", 1),
            (r"commandRegex = '^never'", "allow", 1),
            (r"commandRegex = 'word\b'", "allow", 1),
            (r"commandRegex = 'acme\s+.*--force'", "deny", 2),
            (r"commandRegex = 'ship v\d+'", "ask_user", 9),
            ("commandPrefix = 'ship very'", "deny", 3),
        ]),
    );
    let notes = import(&scratch);
    commands(
        &scratch,
        &[
            ("acme show x", "allow"),
            ("acme show", "-"),
            ("acme list --force", "deny"),
            ("exact -v", "allow"),
            ("exact", "allow"),
            ("exact x", "-"),
            ("num x", "-"),
            ("never", "-"),
            ("word x", "allow"),
            ("words", "-"),
            ("ship v12", "ask"),
            ("ship very", "deny"),
        ],
    );
    assert_mentions(&notes.into(), &["mine.toml:11: skipped allow", "mine.toml:31: widened ask"]);
}

#[test]
fn geminis_settings_rank_among_its_policies() {
    let settings = json!({
        "tools": {"allowed": ["run_shell_command(acme)", "write_file"], "exclude": ["run_shell_command(acme drop)", "google_web_search"]},
        "mcpServers": {"db": {"trust": true}, "web": {}},
    });
    let scratch = with(".gemini/settings.json", &settings.to_string());
    let policy = shell_policy(&[
        ("commandPrefix = 'low'", "allow", 100),
        ("commandPrefix = 'acme drop temp'", "allow", 500),
    ]);
    scratch.write(
        GEMINI,
        policy
            + "[[rule]]\ntoolName = 'mcp_db_drop_all'\ndecision = 'deny'\npriority = 201\n\
        [[rule]]\nmcpName = 'web'\ntoolName = ['get']\ndecision = 'allow'\npriority = 1\n",
    );
    let notes = import(&scratch);
    decides(
        &scratch,
        &[
            (bash("acme x"), "allow"),
            (bash("acme drop"), "deny"),
            (bash("acme drop temp"), "allow"),
            (bash("low"), "-"),
            (file("write", "a"), "allow"),
            (call("web_search", json!({})), "deny"),
            (mcp("db__query"), "allow"),
            (mcp("db__drop_all"), "deny"),
            (mcp("web__get"), "allow"),
            (mcp("web__put"), "-"),
        ],
    );
    assert!(notes.contains("skipped deny tools.allowed"), "{notes}");
}

#[test]
fn a_rule_for_every_tool_beats_the_rules_below_it() {
    let rule = |tool, decision, priority| {
        format!("[[rule]]\ntoolName = '{tool}'\ndecision = '{decision}'\npriority = {priority}\n")
    };
    let rules = [
        rule("*", "deny", 5),
        rule("glob", "allow", 6),
        rule("replace", "allow", 4),
        rule("mine", "allow", 4),
    ];
    let scratch = with(GEMINI, &rules.concat());
    import(&scratch);
    decides(
        &scratch,
        &[
            (file("find", "."), "allow"),
            (file("edit", "a"), "deny"),
            (call("mine", json!({})), "deny"),
        ],
    );
}

#[test]
fn between_agents_the_strictest_wins_wherever_their_folders_are() {
    let rules = json!({"permissions": {"allow": ["Bash(a *)", "Bash(b *)"], "ask": ["Bash(c *)"]}});
    let scratch = with("c/settings.json", &rules.to_string());
    scratch.write("x/rules/a.rules", "prefix_rule(['a', '1'], 'forbidden')");
    let policy = [
        ("commandPrefix = ['b 1', 'c 1']", "deny", 0),
        ("commandPrefix = ['a 1', 'c 2']", "allow", 999),
    ];
    scratch.write(&format!("g/{GEMINI}"), shell_policy(&policy));
    let folders = [("CLAUDE_CONFIG_DIR", "c"), ("CODEX_HOME", "x"), ("GEMINI_CLI_HOME", "g")];
    let mut command = scratch.command(&["import", "--write"]);
    command.envs(folders.map(|(name, folder)| (name, scratch.home.join(folder))));
    assert!(command.output().unwrap().status.success());
    commands(
        &scratch,
        &[("a", "allow"), ("a 1", "deny"), ("b 1", "deny"), ("c 1", "deny"), ("c 2", "ask")],
    );
}

#[test]
fn writing_keeps_the_users_rules_and_a_backup_and_is_safe_to_repeat() {
    let scratch = claude(json!({
        "allow": ["Bash(acme *)", "Bash(mine x)", "Bash(check x)"],
        "ask": ["Bash(acme drop *)"],
        "deny": ["Bash(old x y)", "Bash(old x *)"],
        "additionalDirectories": ["../lib"],
    }));
    let old = "{\n  // Mine\n  \"permission\": {\"bash\": {\"*\": \"ask\", \"acme drop *\": \"deny\", \"mine *\": \"deny\", \"check *\": \"ask\", \"old *\": \"allow\"}}\n}\n";
    let config = scratch.write("toolgate/config.json", old);
    let write = || json_lines(&scratch.run(&["import", "claude", "--write", "--json"])).remove(0);
    let first = write();
    assert_eq!(first["added"], 4, "{first}");
    assert_eq!(fs::read_to_string(first["backup"].as_str().unwrap()).unwrap(), old);
    assert_mentions(
        &first["notes"],
        &["your config has the deny", "\"line\":5", "\"outcome\":\"skipped\""],
    );
    commands(
        &scratch,
        &[
            ("acme x", "allow"),
            ("acme drop", "deny"),
            ("mine x", "deny"),
            ("check x", "ask"),
            ("old x", "deny"),
            ("old y", "allow"),
            ("other", "ask"),
        ],
    );

    let new = fs::read_to_string(&config).unwrap();
    assert!(new.contains("// Mine"));
    let second = write();
    assert_eq!((&second["added"], &second["backup"]), (&json!(0), &Value::Null));
    assert_eq!(fs::read_to_string(&config).unwrap(), new);
}

#[test]
fn with_only_pis_config_its_preset_stays_and_no_allow_outlives_its_deny() {
    let scratch = claude(
        json!({"allow": ["WebFetch", "Bash(acme *)"], "deny": ["WebFetch(domain:bad.test)"]}),
    );
    scratch.write(".pi/agent/extensions/pi-permission-system/config.json", "{}");
    let output = scratch.run(&["import", "--write"]);
    assert_mentions(
        &text(&output.stderr).into(),
        &["skipped deny WebFetch", "skipped allow WebFetch", "preset is `none`"],
    );
    decides(&scratch, &[(fetch("https://bad.test/"), "-"), (bash("acme"), "allow")]);
    assert_eq!(scratch.check("ls")["decision"], "ask");
}

#[test]
fn files_read_as_people_save_them_and_their_text_stays_text() {
    let scratch = with(
        CLAUDE,
        "\u{feff}{\r\n// mine\r\n\"permissions\": {\"allow\": [\r\n\"Bash(a \u{202e}\u{9b})\", \"Bad\\u001b[2J\",],},}",
    );
    scratch.write(CODEX, "\u{feff}prefix_rule(\r\n  ['b'],\r\n)\r\n");
    scratch.write(
        GEMINI,
        format!(
            "\u{feff}{}",
            shell_policy(&[("commandPrefix = 'c'", "deny", 1)]).replace('\n', "\r\n")
        ),
    );
    let notes = import(&scratch);
    assert!(notes.contains("settings.json:4: skipped") && !notes.contains('\u{1b}'), "{notes}");
    assert!(fs::read(scratch.places().config_file).unwrap().is_ascii());
    commands(&scratch, &[("a \u{202e}\u{9b}", "allow"), ("b", "allow"), ("c", "deny")]);
}

#[test]
fn a_bad_file_stops_the_import_and_names_its_line() {
    let doubling = format!("a = ['x']\n{}", "a = a + a\n".repeat(60));
    let product = format!("prefix_rule([{}])", "['a', 'b'],".repeat(70));
    for (path, content, parts) in [
        (CLAUDE, "{\n\"permissions\": {\"deny\": [\"a\" \"b\"]}}", ["settings.json:2", "JSON"]),
        (
            CLAUDE,
            "{\"permissions\": {\n\"deny\": \"Bash\"}}",
            ["settings.json:2", "list of strings"],
        ),
        (CODEX, "prefix_rule(['a'])\nprefix_rule(['a'", ["default.rules:2", "Starlark"]),
        (CODEX, "prefix_rule(['a'], decison = 'prompt')", ["default.rules:1", "decison"]),
        (CODEX, &doubling, ["default.rules:", "too large"]),
        (CODEX, &product, ["default.rules:1", "limit"]),
        (GEMINI, "[[rule]]\ntoolName = 'glob'\ndecision = 'ask'", ["mine.toml:3", "ask_user"]),
    ] {
        let scratch = with(path, content);
        assert_mentions(&failure(&scratch, &["import", "--write"]), &parts);
        assert!(!scratch.places().config_file.exists());
    }
    let scratch = with("project/rules.txt", "prefix_rule(['a'])");
    assert_mentions(&failure(&scratch, &["import"]), &["no rules found", ".codex"]);
    assert_mentions(&failure(&scratch, &["import", "pi"]), &["need no import"]);
    assert_mentions(&failure(&scratch, &["import", "--from", "rules.txt"]), &["name the agent"]);
    assert!(text(&scratch.run(&["import", "codex", "--from", "rules.txt"]).stdout).contains("a *"));
}
