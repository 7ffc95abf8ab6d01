//! Tokens, and the operator's commands.

use serde_json::{Value, json};

use super::log::{count, execute};
use super::replicas::outlast_caches;
use super::support::{Server, Site, call};
use crate::support::{assert_mentions, json_lines, text};

on_both!(
    a_token_is_shown_once_and_works_until_it_is_revoked,
    bad_tokens_and_too_many_are_refused,
    the_operator_lists_limits_and_removes_tenants,
);

/// Issues a token, and gives its secret.
#[track_caller]
pub fn issue(server: &Server, admin: &str, role: &str, label: &str) -> String {
    let issued = server.post(admin, "/v1/tokens", &json!({ "role": role, "label": label })).ok();
    issued["token"].as_str().unwrap().into()
}

/// The route that revokes this token.
pub fn revoking(server: &Server, token: &str) -> String {
    format!("DELETE /v1/tokens/{}", server.get(token, "/v1/whoami").ok()["id"].as_str().unwrap())
}

#[track_caller]
pub fn operate(site: &Site, args: &[&str]) -> Value {
    let output = site.run(&[&["tenant", "--json"], args].concat());
    assert!(output.status.success(), "{output:?}");
    json_lines(&output).remove(0)
}

fn a_token_is_shown_once_and_works_until_it_is_revoked(site: &Site) {
    let (admin, other, server) = (site.tenant("acme"), site.tenant("other"), site.serve());
    let agent = issue(&server, &admin, "decide", "Zoë's laptop");
    let me = server.get(&agent, "/v1/whoami").ok();
    assert_eq!([&me["tenant"], &me["role"], &me["label"]], ["acme", "decide", "Zoë's laptop"]);
    assert_eq!(me["limits"]["concurrency"], 512);

    let record = server.decide(&agent, &format!("echo {agent}"))["record"].take();
    let record = server.get(&admin, &format!("/v1/log/{}", record.as_str().unwrap()));
    assert_eq!(record.ok()["input"]["command"], "echo [masked]");
    let listed = server.get(&admin, "/v1/tokens");
    assert_eq!(listed.ok()["tokens"][1]["id"], me["id"]);
    for text in [listed.text, record.text, server.log()] {
        assert!(!text.contains("tgate_"), "{text}");
    }

    let route = revoking(&server, &agent);
    server.send(&other, &route, "").assert_problem(404, "no such token");
    server.decide(&agent, "ls");
    server.send(&admin, &route, "").ok();
    server.post(&agent, "/v1/decisions", &call("ls")).assert_problem(401, "revoked");
    server.send(&admin, &route, "").assert_problem(404, "no such token");
    assert_eq!(server.get(&admin, "/v1/tokens").ok()["tokens"].as_array().unwrap().len(), 1);

    let route = revoking(&server, &admin);
    server.send(&admin, &route, "").assert_problem(409, "issue another first");
    let next = issue(&server, &admin, "admin", "next");
    server.send(&admin, &route, "").ok();
    server.get(&admin, "/v1/whoami").assert_problem(401, "revoked");
    server.get(&next, "/v1/tokens").ok();
}

fn bad_tokens_and_too_many_are_refused(site: &Site) {
    let (admin, server) = (site.tenant("acme"), site.serve());
    let post = |body: Value| server.post(&admin, "/v1/tokens", &body);
    post(json!({ "role": "root" })).assert_problem(400, "approve");
    post(json!({ "role": "decide", "lable": "x" })).assert_problem(400, "label");
    for label in [" ", "a\nb", "a\0", "\u{202e}nimda", &"x".repeat(101)] {
        post(json!({ "role": "decide", "label": label })).assert_problem(400, "1 to 100");
    }

    execute(
        site,
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 998) \
         INSERT INTO tokens SELECT 't' || i, tenants.id, 't' || i, 'decide', 'x', 0, NULL \
         FROM n, tenants",
    );
    assert_eq!(post(json!({ "role": "decide" })).ok()["label"], "decide");
    post(json!({ "role": "decide" })).assert_problem(409, "1000 tokens");
    server.send(&admin, "DELETE /v1/tokens/t1", "").ok();
    post(json!({ "role": "decide" })).ok();
}

fn the_operator_lists_limits_and_removes_tenants(site: &Site) {
    let (admin, other, server) = (site.tenant("acme"), site.tenant("other"), site.serve());
    let refused = |args: &[&str], causes: &[&str]| {
        let output = site.run(&[&["tenant"], args].concat());
        assert!(!output.status.success(), "{output:?}");
        assert_mentions(&text(&output.stderr).into(), causes);
    };
    let approver = operate(site, &["token", "acme", "--role", "approve", "--label", "Ann"]);
    let approver = approver["token"].as_str().unwrap();
    assert_eq!(server.get(approver, "/v1/whoami").ok()["role"], "approve");

    operate(site, &["limits", "acme", "\u{feff}{\"concurrency\": 7, /* why */}\r\n"]);
    refused(&["limits", "acme", r#"{"concurency": 8}"#], &["concurency", "concurrency"]);
    refused(&["limits", "acme", r#"{"requestsPerSecond": 0}"#], &["requestsPerSecond"]);
    refused(&["limits", "acme", "[]"], &["an object"]);
    refused(&["token", "nobody"], &["no tenant nobody"]);
    assert_eq!(operate(site, &["limits", "acme"])["limits"], json!({ "concurrency": 7 }));
    outlast_caches();
    assert_eq!(server.get(approver, "/v1/whoami").ok()["limits"]["concurrency"], 7);
    let listed = operate(site, &["list"]);
    assert_eq!(listed["tenants"][0]["tokens"], 2);
    assert_mentions(&text(&site.run(&["tenant", "list"]).stdout).into(), &["acme ", "other "]);

    for token in [&admin, &other] {
        server.send(token, "PUT /v1/config", r#"{"preset": "strict"}"#).ok();
        server.decide(token, "ls");
    }
    refused(&["remove", "acme"], &["--yes"]);
    operate(site, &["remove", "acme", "--yes"]);
    outlast_caches();
    server.get(&admin, "/v1/whoami").assert_problem(401, "revoked");
    for table in ["decisions", "tokens", "versions"] {
        assert_eq!(count(site, table), 1, "{table}");
    }
    assert_eq!(operate(site, &["list"])["tenants"].as_array().unwrap().len(), 1);
    assert_eq!(server.get(&site.tenant("acme"), "/v1/log").ok()["records"], json!([]));
}
