//! Files as people save them, and broken ones.

use std::fs;

use super::{CLAUDE, CODEX, GEMINI, commands, failure, import, shell_policy, with};
use crate::support::{assert_mentions, text};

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
