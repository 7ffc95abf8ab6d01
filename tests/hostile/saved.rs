//! Files as editors and people save them read as clean ones do.

use serde_json::{Value, json};

use crate::service::support::Site;
use crate::support::{Scratch, assert_answer, json_lines, text};

/// A JSON object, with a byte order mark, CRLF, blank lines, a comment and a trailing comma.
fn as_saved(object: &Value) -> String {
    let open = object.to_string();
    format!("\u{feff}\r\n// Mine.\r\n{},}} // Done.\r\n \t\r\n", open.strip_suffix('}').unwrap())
}

#[test]
fn each_config() {
    let config = as_saved(
        &json!({ "permission": { "bash": { "café *": "deny" } }, "promptTimeoutMs": 3e3 }),
    );
    for (file, origin) in [
        ("toolgate/config.json", "global"),
        ("project/.toolgate/config.json", "project"),
        (".pi/agent/extensions/pi-permission-system/config.json", "global"),
    ] {
        let scratch = Scratch::new();
        scratch.write(file, &config);
        assert_answer(&scratch.check("café noir"), &format!("deny {origin}"));
    }
}

#[test]
fn a_batch_cases_presets_and_an_agents_settings() {
    let scratch = Scratch::new();
    let request =
        as_saved(&json!({ "id": "a", "tool": "bash", "input": { "command": "ls // x" } }));
    let decisions = json_lines(&scratch.run_with_input(&["check", "--batch"], request.repeat(2)));
    assert_eq!(Vec::from_iter(decisions.iter().map(|it| &it["id"])), ["a", "a"]);
    assert_eq!(decisions[1]["operations"][0]["intent"]["text"], "ls // x");

    let case = json!({ "name": "café", "command": "ls", "expect": { "decision": "allow" } });
    let preset = json!({ "label": "café", "overrides": { "command": "ls" } });
    for (file, content, args) in [
        (
            "project/tests/a.jsonc",
            json!({ "version": 1, "cases": [case] }),
            &["policy", "test", "."][..],
        ),
        (
            ".pi/agent/extensions/pi-permissions-analyzer.json",
            json!({ "presets": [preset] }),
            &["probe", "config", "--json"],
        ),
        (
            ".claude/settings.json",
            json!({ "permissions": { "deny": ["Bash(café:*)"] } }),
            &["import", "claude"],
        ),
    ] {
        scratch.write(file, as_saved(&content));
        let output = scratch.run(args);
        assert!(output.status.success() && text(&output.stdout).contains("café"), "{output:?}");
    }
}

#[test]
fn the_operators_settings() {
    let site = Site::sqlite();
    let settings =
        json!({ "retentionDays": 30.0, "limits": { "concurrency": 64.0, "uploadBytes": 1e6 } });
    let (token, server) =
        (site.tenant("acme"), site.start(site.command(&[]), &as_saved(&settings)));
    let limits = server.get(&token, "/v1/whoami").ok()["limits"].take();
    assert_eq!([&limits["concurrency"], &limits["uploadBytes"]], [64, 1_000_000]);
}
