//! Policies that were compiled against version 1.0.0 of the WIT.

use serde_json::json;

use super::{fixture, json};
use crate::jobs::support::Site;
use crate::support::mock::{Mock, Step};
use crate::support::{DELEGABLE, Scratch, assert_answer, assert_mentions};

#[test]
fn each_fits_its_world() {
    let scratch = Scratch::new();
    for world in ["ruleset", "triage", "authority"] {
        let path = fixture(&format!("components/{world}.wasm"));
        let found = json(&scratch, &["policy", "inspect", path.to_str().unwrap()])[0].take();
        assert_eq!([&found["world"], &found["interfaceVersion"]], [world, "1.0.0"]);
        assert!(found["problem"].is_null(), "{found}");
    }
}

#[test]
fn the_triage_judges() {
    let (scratch, mock) = (Scratch::new(), Mock::start(vec![Step::verdict("deny", 1.0)]));
    let mut config = mock.config();
    config["judge"]["component"] = json!({ "path": fixture("components/triage.wasm") });
    scratch.config(&config);
    let decision = scratch.check(DELEGABLE);
    assert_answer(&decision, "allow authorizer:model");
    assert_mentions(&decision["reason"], &["fine by me"]);
    assert_eq!(mock.received().len(), 1);
}

#[test]
fn the_authority_refuses_a_job() {
    let (site, path) = (Site::new(), fixture("components/authority.wasm"));
    site.configure(|it| it["jobs"]["component"] = json!({ "path": path, "config": 2 }));
    let refusal = site.job(&["start", "say hello", "--profile", "review"]);
    assert_eq!(refusal["disposition"], "policy-owned");
    assert_mentions(&refusal["reason"], &["team policy"]);
}
