//! A tenant's config: versions, the operator's base policy, and trying a candidate.

use serde_json::{Value, json};
use sqlx::{AnyConnection, Connection};

use super::support::{RUNTIME, Reply, Server, Site, call};
use crate::support::{DELEGABLE, FLOOR, assert_answer, assert_mentions, eventually, guests, text};

on_both!(
    a_config_is_kept_as_it_was_written,
    a_bad_upload_names_its_cause_and_changes_nothing,
    rollbacks_walk_back_through_what_was_live,
    old_versions_go_unless_a_rollback_would_reach_them,
    a_version_that_no_longer_loads_denies_until_it_is_replaced,
    a_tenant_can_only_tighten_the_base_policy,
    a_dry_run_shows_what_would_change_and_changes_nothing,
);

pub fn put(server: &Server, token: &str, config: &Value) -> Reply {
    server.send(token, "PUT /v1/config", format!("{config:#}"))
}

pub fn act(server: &Server, token: &str, path: &str) -> Reply {
    server.send(token, &format!("POST {path}"), "")
}

/// Changes the database behind the service's back.
pub fn execute(site: &Site, statement: &'static str) {
    let file = site.scratch.places().state.join("service.db");
    let url = site.database.clone().unwrap_or(format!("sqlite://{}", file.display()));
    sqlx::any::install_default_drivers();
    RUNTIME.block_on(async {
        let mut connection = AnyConnection::connect(&url).await.unwrap();
        assert!(sqlx::query(statement).execute(&mut connection).await.unwrap().rows_affected() > 0);
        connection.close().await.unwrap();
    });
}

/// What `serve` says when it refuses these settings.
pub fn refusal(site: &Site, settings: &Value) -> Value {
    let file = site.scratch.write("refused.json", format!("{settings:#}"));
    let mut command = site.command(&["serve", "--listen", "127.0.0.1:0", "--settings"]);
    let output = command.arg(file).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    text(&output.stderr).into()
}

fn denying(pattern: &str) -> Value {
    json!({ "permission": { "bash": { pattern: "deny" } } })
}

fn numbers(server: &Server, token: &str) -> Vec<i64> {
    let list = server.get(token, "/v1/versions").ok();
    list["versions"].as_array().unwrap().iter().map(|it| it["version"].as_i64().unwrap()).collect()
}

fn a_config_is_kept_as_it_was_written(site: &Site) {
    let (token, other) = (site.tenant("acme"), site.tenant("other"));
    let (server, replica) = (site.serve(), site.serve());
    assert_answer(&replica.decide(&token, "make zap"), "ask builtin delegable");
    assert_eq!(server.get(&token, "/v1/config").ok(), json!({}));

    // Sorted by length or by name, these keys would give other answers.
    let config = "\u{feff}// ours\r\n{ \"permission\": { \"bash\": {\r\n\
                  \"make zap --now\": \"deny\",\r\n\
                  \"make *\": \"allow\",\r\n\
                  }, \"path\": { \"~/notes/*\": \"deny\" } },\r\n\r\n\
                  \"workspaceRoots\": [\"~/lib\"], \"judge\": { \"model\": \"unused\" }, }\r\n";
    let uploaded = server.send(&token, "PUT /v1/config?note=first%20%3Cb%3E", config).ok();
    assert_eq!((&uploaded["version"], &uploaded["active"]), (&json!(1), &json!(1)));
    assert_mentions(&uploaded["warnings"], &["config:7: workspaceRoots: ignored"]);
    let decision = server.decide(&token, "make zap --now");
    assert_answer(&decision, "allow global");
    assert_eq!(decision["operations"][0]["ruling"]["source"]["location"], "config:4");
    assert_answer(&server.decide(&token, "cat /home/dev/notes/a"), "deny global");
    eventually(|| (replica.decide(&token, "make zap")["decision"] == "allow").then_some(()));

    assert_eq!(replica.get(&token, "/v1/config").text.trim_start_matches('\u{feff}'), &config[3..]);
    let version = replica.get(&token, "/v1/versions/1").ok();
    assert_eq!(version["config"], config);
    assert_eq!((&version["note"], &version["author"]), (&json!("first <b>"), &json!("first")));

    assert_answer(&server.decide(&other, "make zap"), "ask builtin delegable");
    server.get(&other, "/v1/versions/1").assert_problem(404, "no stored version");
    act(&server, &other, "/v1/versions/1/activate").assert_problem(404, "no stored version");
    act(&server, &other, "/v1/dry-run?version=1").assert_problem(404, "no stored version");

    assert!(site.run(&["tenant", "remove", "acme", "--yes"]).status.success());
    execute(site, "UPDATE tenants SET limits = limits WHERE NOT EXISTS (SELECT 1 FROM versions)");
}

fn a_bad_upload_names_its_cause_and_changes_nothing(site: &Site) {
    let (token, server) = (site.tenant("acme"), site.serve());
    put(&server, &token, &denying("ls")).ok();
    let file = site.scratch.write("team.wasm", guests::ruleset("nothing"));
    let pinned = json!({ "path": file, "sha256": "0".repeat(64) });
    for (config, cause) in [
        (json!({ "permision": {} }), "config:2: permision: unknown key; did you mean"),
        (json!({ "permission": { "bash": { "a": "alow" } } }), "config:4: permission.bash.a"),
        (json!({ "jobs": {} }), "config:2: jobs: a service starts no jobs"),
        (json!({ "parent": {} }), "a service has no parent"),
        (json!({ "judge": { "baseUrl": server.url } }), "judge.baseUrl: the operator sets"),
        (json!({ "judge": { "apiKeyEnv": "HOME" } }), "judge.apiKeyEnv: the operator sets"),
        (json!({ "judge": { "api": "gemini" } }), "judge.api: the operator sets"),
        (json!({ "judge": { "mode": "shadow", "model": "m" } }), "offers no model"),
        (json!({ "components": [{ "path": file }] }), "config:3: components.0: a path is only"),
        (json!({ "judge": { "component": { "path": file } } }), "a path is only a label"),
        (json!({ "components": [pinned] }), "is not among this tenant's"),
        (json!({ "components": vec![&pinned; 9] }), "8 rulesets"),
        (json!([]), "an object"),
    ] {
        put(&server, &token, &config).assert_problem(400, cause);
    }
    let send = |route: &str, body: &[u8]| server.send(&token, route, body);
    send("PUT /v1/config", b"{\n\"preset\" 1}").assert_problem(400, "config:2");
    send("PUT /v1/config", b" \n").assert_problem(400, "empty");
    send("PUT /v1/config", b"{} // \0").assert_problem(400, "UTF-8");
    send("PUT /v1/config", b"\xff\xfe{\0}\0").assert_problem(400, "UTF-8");
    send("PUT /v1/config", &[b'['; 200_000]).assert_problem(400, "config:1");
    send("PUT /v1/config", &[b' '; (1 << 20) + 1]).assert_problem(413, "limit");
    send("PUT /v1/config?activat=false", b"{}").assert_problem(400, "activat");
    send("PUT /v1/config?note=%00", b"{}").assert_problem(400, "NUL");
    send("POST /v1/versions/x/activate", b"").assert_problem(400, "`x`");

    assert_eq!(numbers(&server, &token), [1]);
    assert_answer(&server.decide(&token, "ls"), "deny global");
}

fn rollbacks_walk_back_through_what_was_live(site: &Site) {
    let (token, server) = (site.tenant("acme"), site.serve());
    let denied =
        || (1..=3).find(|n| server.decide(&token, &format!("ls {n}"))["decision"] == "deny");
    act(&server, &token, "/v1/rollback").assert_problem(409, "no earlier version");
    put(&server, &token, &denying("ls 1")).ok();
    let draft = server.send(&token, "PUT /v1/config?activate=false", denying("ls 2").to_string());
    assert_eq!(draft.ok(), json!({ "version": 2, "active": 1, "warnings": [] }));
    assert_eq!(denied(), Some(1));
    put(&server, &token, &denying("ls 3")).ok();
    for _ in 0..2 {
        assert_eq!(act(&server, &token, "/v1/versions/2/activate").ok()["active"], 2);
    }
    assert_eq!(denied(), Some(2));
    for version in [3, 1, 0] {
        assert_eq!(act(&server, &token, "/v1/rollback").ok()["active"], version);
        assert_eq!(denied().unwrap_or(0), version);
    }
    act(&server, &token, "/v1/rollback").assert_problem(409, "no earlier version");

    let replica = site.serve();
    std::thread::scope(|scope| {
        for server in [&server, &replica].repeat(4) {
            scope.spawn(|| put(server, &token, &json!({})).ok());
        }
    });
    assert_eq!(numbers(&server, &token), Vec::from_iter((1..=11).rev()));
    assert_eq!(server.get(&token, "/v1/versions").ok()["active"], 11);
}

fn old_versions_go_unless_a_rollback_would_reach_them(site: &Site) {
    let (token, server) = (site.tenant("acme"), site.serve());
    for version in 1..=204 {
        let route = format!("PUT /v1/config?activate={}", [1, 3].contains(&version));
        server.send(&token, &route, "{}").ok();
    }
    assert_eq!(numbers(&server, &token), Vec::from_iter((5..=204).rev().chain([3, 1])));
    assert_eq!(act(&server, &token, "/v1/rollback").ok()["active"], 1);
}

fn a_version_that_no_longer_loads_denies_until_it_is_replaced(site: &Site) {
    let (token, other) = (site.tenant("acme"), site.tenant("other"));
    put(&site.serve(), &token, &json!({})).ok();
    execute(site, r#"UPDATE versions SET config = '{ "retired": true }'"#);
    let server = site.serve();
    let decision = server.decide(&token, "ls");
    assert_answer(&decision, "deny fault");
    assert_mentions(&decision["reason"], &["version 1", "replace it", "retired: unknown key"]);
    assert_answer(&server.decide(&other, "ls"), "allow builtin");

    assert_eq!(server.get(&token, "/v1/config").ok(), json!({ "retired": true }));
    put(&server, &token, &json!({})).ok();
    act(&server, &token, "/v1/rollback").assert_problem(409, "version 1 no longer loads");
    assert_answer(&server.decide(&token, "ls"), "allow builtin");
}

fn a_tenant_can_only_tighten_the_base_policy(site: &Site) {
    let token = site.tenant("acme");
    let base = json!({
        "preset": "hands-off",
        "permission": { "bash": { "acmectl drain*": "deny", "acmectl scale*": "ask" } },
    });
    site.scratch.write("base.json", format!("// the operator's\n{base:#}"));
    let server = site.serve_with(&json!({ "basePolicy": "base.json" }));
    assert_answer(&server.decide(&token, DELEGABLE), "allow builtin");

    let allow_all = server.send(&token, "POST /v1/components", guests::ruleset("nothing")).ok();
    let loose = json!({
        "yoloMode": true,
        "permission": { "*": "allow", "bash": { "*": "allow", "ls secret": "deny" } },
        "effects": { "irreversible": "allow" },
        "commands": { "acmectl": "read" },
        "components": [{ "path": "all.wasm", "sha256": allow_all["sha256"] }],
    });
    put(&server, &token, &loose).ok();
    for (command, verdict) in [
        (DELEGABLE, "allow"),
        ("ls secret", "deny"),
        ("acmectl drain", "deny"),
        ("acmectl scale", "ask"),
        (FLOOR, "ask"),
    ] {
        let decision = server.decide(&token, command);
        assert_eq!(decision["decision"], verdict, "{decision}");
        assert_eq!(server.post(&token, "/v1/try", &call(command)).ok()["decision"], verdict);
        assert!(!decision.to_string().contains("base.json"), "{decision}");
    }
    assert_mentions(&server.decide(&token, "acmectl drain"), &["base policy:6"]);

    // The operator's own component, in a base policy that is written in place.
    site.scratch.write("rules/own.wasm", guests::ruleset("nothing"));
    let base = json!({ "components": [{ "path": "rules/own.wasm", "config": 2 }] });
    let server = site.serve_with(&json!({ "basePolicy": base }));
    for token in [&token, &site.tenant("new")] {
        let decision = server.decide(token, "ls");
        assert_answer(&decision, "deny component");
        assert_eq!(decision["operations"][0]["ruling"]["source"]["path"], "base policy/own.wasm");
    }

    for (base, cause) in [
        (json!("gone.json"), "gone.json: no such file"),
        (json!({ "preset": "stict" }), "refused.json:3: preset"),
        (json!({ "components": [{ "path": "gone.wasm" }] }), "gone.wasm cannot be read"),
        (json!({ "judge": { "mode": "shadow", "model": "m" } }), "offers no model"),
    ] {
        assert_mentions(&refusal(site, &json!({ "basePolicy": base })), &[cause]);
    }
}

fn a_dry_run_shows_what_would_change_and_changes_nothing(site: &Site) {
    let (token, other, server) = (site.tenant("acme"), site.tenant("other"), site.serve());
    // Only its recorded facts keep this one an allow.
    site.scratch.check("rm gone.txt");
    let mut told = call("rm gone.txt");
    (told["cwd"], told["home"]) = (json!(site.scratch.project), json!(site.scratch.home));
    told["facts"] = site.scratch.records().pop().unwrap()["facts"].take();
    assert_answer(&server.post(&token, "/v1/decisions", &told).ok(), "allow builtin");
    for command in ["pwd"; 120].into_iter().chain(["ls", "ls", FLOOR, DELEGABLE]) {
        server.decide(&token, command);
    }
    server.decide(&other, "ls");
    let tried = server.post(&token, "/v1/try", &call("ls")).ok();
    assert_answer(&tried, "allow builtin");
    assert_eq!(tried["record"], Value::Null);

    let counts = |run: &Value| {
        ["calls", "same", "loosened", "tightened", "skipped"].map(|it| run[it].as_u64().unwrap())
    };
    let candidate = json!({ "permission": { "bash": { "ls": "deny", "acmectl *": "allow" } } });
    let run = server.post(&token, "/v1/dry-run", &candidate).ok();
    assert_eq!((counts(&run), &run["complete"]), ([125, 122, 1, 2, 0], &json!(true)));
    let changes = run["changes"].as_array().unwrap().iter();
    let changes =
        changes.map(|it| json!([it["input"]["command"], it["count"], it["before"], it["after"]]));
    assert_eq!(
        Value::from_iter(changes),
        json!([[DELEGABLE, 1, "ask", "allow"], ["ls", 2, "allow", "deny"]])
    );
    assert_answer(&server.decide(&token, "ls"), "allow builtin");

    server.send(&token, "PUT /v1/config?activate=false", candidate.to_string()).ok();
    assert_eq!(
        counts(&act(&server, &token, "/v1/dry-run?version=1&limit=2").ok()),
        [2, 0, 1, 1, 0]
    );
    let crashing = server.send(&token, "POST /v1/components", guests::ruleset("faults/panic")).ok();
    let crashing = json!({ "components": [{ "path": "a.wasm", "sha256": crashing["sha256"] }] });
    let run = server.post(&token, "/v1/dry-run?limit=3", &crashing).ok();
    assert_eq!(counts(&run), [3, 0, 0, 0, 3]);
    assert_mentions(&run["causes"], &["the candidate fails"]);

    server.post(&token, "/v1/dry-run", &json!({ "x": 1 })).assert_problem(400, "unknown key");
    server.post(&token, "/v1/dry-run?version=1", &candidate).assert_problem(400, "not both");
    server.post(&token, "/v1/dry-run?limit=10001", &candidate).assert_problem(400, "`limit`");
}
