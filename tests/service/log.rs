//! Reading the log, and its retention.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sqlx::{AnyConnection, AssertSqlSafe, Connection};

use super::support::{RUNTIME, Server, Site, call};
use crate::support::{DELEGABLE, FLOOR, eventually};

on_both!(
    pages_hold_each_record_once_while_more_arrive,
    filters_choose_records_and_bad_ones_are_named,
    a_long_log_is_searched_in_parts_and_exported_whole,
    old_records_are_counted_and_then_deleted,
);

pub fn connect(site: &Site) -> AnyConnection {
    sqlx::any::install_default_drivers();
    let file = site.scratch.places().state.join("service.db");
    let url = site.database.clone().unwrap_or_else(|| format!("sqlite://{}", file.display()));
    RUNTIME.block_on(AnyConnection::connect(&url)).unwrap()
}

pub fn execute(site: &Site, sql: &str) {
    RUNTIME.block_on(sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connect(site))).unwrap();
}

pub fn count(site: &Site, rows: &str) -> i64 {
    let query = sqlx::query_scalar(AssertSqlSafe(format!("SELECT COUNT(*) FROM {rows}")));
    RUNTIME.block_on(query.fetch_one(&mut connect(site))).unwrap()
}

/// One page.
#[track_caller]
pub fn records(server: &Server, token: &str, query: &str) -> Vec<Value> {
    server.get(token, &format!("/v1/log?{query}")).ok()["records"].as_array().unwrap().clone()
}

#[track_caller]
pub fn export(server: &Server, token: &str, query: &str) -> Vec<Value> {
    let reply = server.get(token, &format!("/v1/log/export?{query}"));
    assert_eq!(reply.status, 200, "{}", reply.text);
    reply.text.lines().map(|line| line.parse().unwrap()).collect()
}

/// Stores copies of a decision's record, as made so many hours ago.
fn backdate(site: &Site, server: &Server, token: &str, command: &str, hours: i64, copies: u32) {
    let id = server.decide(token, command)["record"].as_str().unwrap().to_owned();
    let time =
        server.get(token, &format!("/v1/log/{id}")).ok()["time"].as_str().unwrap().to_owned();
    let then = Timestamp::now() - SignedDuration::from_hours(hours);
    let millis = then.as_millisecond();
    let copy = format!("'{:08x}-{:04x}-7000-8000-' || i", millis >> 16, millis & 0xffff);
    let (first, last) = (100_000_000_001_u64, 100_000_000_000 + u64::from(copies));
    execute(
        site,
        &format!(
            "WITH RECURSIVE n (i) AS (SELECT {first} UNION ALL SELECT i + 1 FROM n WHERE i < {last}) \
             INSERT INTO decisions SELECT tenant, {copy}, decision, origin, version, \
             replace(replace(record, id, {copy}), '{time}', '{then}') FROM n, decisions WHERE id = '{id}'; \
             DELETE FROM decisions WHERE id = '{id}'"
        ),
    );
}

fn pages_hold_each_record_once_while_more_arrive(site: &Site) {
    let (admin, other, server) = (site.tenant("acme"), site.tenant("other"), site.serve());
    let decide = |at| server.decide(&admin, &format!("echo {at}"))["record"].take();
    let made = Vec::from_iter((0..12).map(decide));
    let (mut seen, mut before, mut pages) = (Vec::new(), Some(String::new()), 0);
    while let Some(cursor) = before {
        let page = server.get(&admin, &format!("/v1/log?limit=4&before={cursor}")).ok();
        seen.extend(page["records"].as_array().unwrap().iter().map(|it| it["id"].clone()));
        (before, pages) = (page["next"].as_str().map(String::from), pages + 1);
        decide(99);
    }
    seen.reverse();
    assert_eq!((seen, pages), (made.clone(), 3));

    let path = format!("/v1/log/{}", made[0].as_str().unwrap());
    assert_eq!(server.get(&admin, &path).ok()["input"]["command"], "echo 0");
    server.get(&other, &path).assert_problem(404, "no such record");
    assert!(records(&server, &other, "").is_empty() && export(&server, &other, "").is_empty());

    server.send(&admin, "PUT /v1/config", "{}").ok();
    decide(100);
    let versions =
        records(&server, &admin, "limit=2").into_iter().map(|it| it["policy_version"].clone());
    assert_eq!(Vec::from_iter(versions), [1, 0]);
}

fn filters_choose_records_and_bad_ones_are_named(site: &Site) {
    let (admin, server) = (site.tenant("acme"), site.serve());
    let odd = "echo \"Ünï' OR 1=1 %\"";
    backdate(site, &server, &admin, "pwd", 3, 1);
    for command in [odd, FLOOR, "rm -rf ~"] {
        let mut call = call(command);
        call["session"] = format!("s-{command}").into();
        server.post(&admin, "/v1/decisions", &call).ok();
    }
    for (query, wanted) in [
        ("decision=ask", &[FLOOR][..]),
        ("decision=ask,deny&tool=bash&origin=builtin", &["rm -rf ~", FLOOR]),
        ("effect=git&text=&since=", &[FLOOR]),
        ("session=s-rm", &["rm -rf ~"]),
        ("text=%22%C3%BCn%C3%AF'%20or", &[odd]),
        ("text=%25", &[odd]),
        ("text=%00", &[]),
        ("tool=read", &[]),
        ("origin=authorizer:parent", &[]),
        ("since=1h&decision=allow", &[odd]),
        ("until=1h", &["pwd"]),
        ("since=9999-01-01", &[]),
        ("since=1900-01-01&until=1901-01-01", &[]),
    ] {
        let commands =
            |all: Vec<Value>| Vec::from_iter(all.iter().map(|it| it["input"]["command"].clone()));
        assert_eq!(commands(records(&server, &admin, query)), wanted, "{query}");
        let exported = export(&server, &admin, query).into_iter().rev().collect();
        assert_eq!(commands(exported), wanted, "{query}");
    }
    for (query, cause) in [
        ("?decision=maybe", "deny"),
        ("?since=soon", "2h"),
        ("?limit=501", "1 to 500"),
        ("?before=%00", "`next`"),
        ("?verdict=ask", "decision"),
        ("/export?limit=1", "no `limit`"),
        ("/counts?buckets=0", "1 to 200"),
        ("/counts?since=1h&until=2h", "before `until`"),
    ] {
        server.get(&admin, &format!("/v1/log{query}")).assert_problem(400, cause);
    }
}

fn a_long_log_is_searched_in_parts_and_exported_whole(site: &Site) {
    let (admin, server) = (site.tenant("acme"), site.serve());
    backdate(site, &server, &admin, FLOOR, 2, 1);
    backdate(site, &server, &admin, "ls", 1, 10_500);
    let first = server.get(&admin, "/v1/log?decision=ask").ok();
    assert_eq!(first["records"], json!([]));
    let rest = format!("/v1/log?decision=ask&before={}", first["next"].as_str().unwrap());
    let rest = server.get(&admin, &rest).ok();
    assert_eq!(
        (&rest["records"][0]["input"]["command"], &rest["next"]),
        (&json!(FLOOR), &Value::Null)
    );

    let all = export(&server, &admin, "");
    assert_eq!(all.len(), 10_501);
    assert!(all.is_sorted_by(|a, b| a["id"].as_str() < b["id"].as_str()));
    let counts = server.get(&admin, "/v1/log/counts?buckets=1").ok();
    assert_eq!([&counts["buckets"][0]["allow"], &counts["buckets"][0]["ask"]], [10_500, 1]);
}

fn old_records_are_counted_and_then_deleted(site: &Site) {
    let (admin, other) = (site.tenant("acme"), site.tenant("other"));
    let server = site.serve_with(&json!({ "retentionDays": 365 }));
    backdate(site, &server, &admin, "ls", 91 * 24, 1_200);
    backdate(site, &server, &other, "ls", 91 * 24, 2);
    backdate(site, &server, &admin, DELEGABLE, 89 * 24, 3);
    server.decide(&admin, "rm -rf ~");
    let counts = server.get(&admin, "/v1/log/counts?since=120d&buckets=4").ok();
    let row = |it: &Value| json!([it["allow"], it["ask"], it["deny"]]);
    let rows = Value::from_iter(counts["buckets"].as_array().unwrap().iter().map(row));
    assert_eq!(rows, json!([[1200, 0, 0], [0, 3, 0], [0, 0, 0], [0, 0, 1]]));
    assert_eq!(counts["partial"], false);

    for (settings, left) in [(json!({}), 4), (json!({ "retentionDays": 30 }), 1)] {
        let _replicas = [site.serve_with(&settings), site.serve_with(&settings)];
        eventually(|| (count(site, "decisions") <= left).then_some(()));
        assert_eq!(records(&server, &admin, "").len() as i64, left);
    }
}
