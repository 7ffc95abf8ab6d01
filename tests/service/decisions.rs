//! Deciding for a machine that the service cannot see.

use serde_json::json;

use super::support::{Site, call};
use crate::support::{DELEGABLE, FLOOR, assert_answer};

on_both!(it_decides_by_spelling_and_told_facts_alone, bad_requests_name_their_cause);

fn it_decides_by_spelling_and_told_facts_alone(site: &Site) {
    let (token, server) = (site.tenant("acme"), site.serve());
    site.scratch.config(&json!({ "yoloMode": true }));
    for (command, answer) in [
        ("git status && cat src/lib.rs", "allow builtin"),
        (DELEGABLE, "ask builtin delegable"),
        (FLOOR, "ask builtin"),
        ("rm src/lib.rs", "ask builtin"),
        ("cat ~/.ssh/id_rsa", "ask builtin"),
        ("rm -rf ~", "deny builtin"),
        ("rm -rf ../../dev", "deny builtin"),
        (&format!("echo {}; {FLOOR}", "a ".repeat(20_000)), "ask builtin"),
    ] {
        assert_answer(&server.decide(&token, command), answer);
    }
    let mut request = call(FLOOR);
    request["config"] = json!({ "yoloMode": true });
    assert_answer(&server.post(&token, "/v1/decisions", &request).ok(), "ask builtin");

    // This disk would say that the file is missing, and that the link leads to a key.
    std::os::unix::fs::symlink(
        site.scratch.write(".ssh/id_rsa", "key"),
        site.scratch.project.join("link"),
    )
    .unwrap();
    site.scratch.config(&json!({}));
    for (command, local, remote) in [("rm gone.txt", "allow", "ask"), ("cat link", "ask", "allow")]
    {
        assert_eq!(site.scratch.check(command)["decision"], local);
        let mut request = call(command);
        (request["cwd"], request["home"]) = (json!(site.scratch.project), json!(site.scratch.home));
        assert_eq!(server.post(&token, "/v1/decisions", &request).ok()["decision"], remote);
        request["facts"] = site.scratch.records().pop().unwrap()["facts"].take();
        assert_eq!(server.post(&token, "/v1/decisions", &request).ok()["decision"], local);
    }
}

fn bad_requests_name_their_cause(site: &Site) {
    let (token, server) = (site.tenant("acme"), site.serve());
    let send = |token: &str, body: &str| server.send(token, "POST /v1/decisions", body);
    let good = call("ls").to_string();
    send("", &good).assert_problem(401, "Authorization");
    send("tgate_0", &good).assert_problem(401, "unknown or revoked");
    send(&token, "{").assert_problem(400, "line 1");
    send(&token, &"[".repeat(100_000)).assert_problem(400, "bad JSON");
    send(&token, &good.replace("\"bash\"", "7")).assert_problem(400, "tool");
    send(&token, &good.replace("/home", "home"))
        .assert_problem(400, "`cwd` must be an absolute path");
    send(&token, &" ".repeat((4 << 20) + 1)).assert_problem(413, "limit");
    server.get(&token, "/v1/nothing").assert_problem(404, "no such route");
    assert_answer(&send(&token, &format!("\u{feff}{good}\r\n")).ok(), "allow builtin");
    assert_eq!(server.decide(&token, "echo \0 \u{1b}")["record"].as_str().unwrap().len(), 36);
}
