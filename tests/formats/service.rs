//! The service's database and settings.

use super::{assert_keeps, json, lines, printed, read, restore};
use crate::service::support::Site;
use crate::support::assert_answer;

#[test]
fn the_database() {
    let site = Site::sqlite();
    let [token, settings] =
        ["token", "service.json"].map(|it| read(&restore(&site.scratch, it)[0]));
    let token = token.lines().last().unwrap();
    restore(&site.scratch, "toolgate/state/service.db");
    assert_keeps(&json(&site.scratch, &["tenant", "list"]), &lines(&printed("tenants")).into());

    let server = site.start(site.command(&[]), &settings);
    for then in lines(&printed("service")) {
        assert_keeps(&server.get(token, then[0].as_str().unwrap()).ok(), &then[1]);
    }
    assert_answer(&server.decide(token, "acmectl destroy"), "deny component");
    server.send(token, "POST /v1/rollback", "").ok();
    assert_answer(&server.decide(token, "date"), "deny global");
}
