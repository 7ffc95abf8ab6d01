//! Several agents' rules together, and adding them to the user's config.

use std::fs;

use serde_json::{Value, json};

use super::{CODEX, GEMINI, claude, commands, import, shell_policy, with};
use crate::support::{assert_mentions, json_lines, text};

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
fn with_only_pis_config_no_agents_preset_changes_and_no_allow_outlives_its_deny() {
    let scratch = claude(
        json!({"allow": ["WebFetch", "Bash(acme *)"], "deny": ["WebFetch(domain:bad.test)"]}),
    );
    scratch.write(".pi/agent/extensions/pi-permission-system/config.json", "{}");
    let answers = |command| ["claude", "pi"].map(|it| scratch.hook_shell(it, command).answer);
    assert_eq!(answers("ls"), ["allow", "deny"]);
    let output = scratch.run(&["import", "--write"]);
    assert_mentions(&text(&output.stderr).into(), &["skipped allow WebFetch", "agents/pi.json"]);
    assert_eq!(answers("ls"), ["allow", "deny"]);
    assert_eq!(answers("acme"), ["allow", "none"]);

    let bad = json!({ "url": "https://bad.test/" });
    for (agent, tool) in [("claude", "WebFetch"), ("pi", "web_fetch")] {
        assert_eq!(scratch.hook(agent, &scratch.payload(agent, tool, bad.clone())).answer, "deny");
    }
    assert_eq!(json_lines(&scratch.run(&["import", "--write", "--json"]))[0]["added"], 0);
}
