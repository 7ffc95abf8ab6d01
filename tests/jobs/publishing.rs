//! The matrix's last row in the gate itself. These commands are decided, and never run.

use serde_json::json;

use crate::support::hook::Running;
use crate::support::mock::Mock;
use crate::support::{DELEGABLE, Scratch, assert_answer, assert_mentions, bash};

const COMMANDS: [&str; 14] = [
    "npm publish",
    "npm publish --tag next",
    "npm dist-tag add a@1.0.0 latest",
    "npm dist-tag rm a next",
    "npm dist-tags set a@1.0.0 latest",
    "npm unpublish a@1.0.0",
    "npm deprecate a@1 old",
    "pnpm -r publish",
    "yarn npm publish",
    "cargo publish",
    "cargo yank --version 1.0.0",
    "twine upload dist/a.whl",
    "gem push a.gem",
    "npm test && sh -c 'npm publish'",
];

#[test]
fn row_publishing_is_asked_of_a_person_whatever_else_is_allowed() {
    let (scratch, mock) = (Scratch::new(), Mock::always_allows());
    for config in [
        json!({ "yoloMode": true }),
        json!({ "preset": "hands-off" }),
        json!({ "permission": { "bash": { "*": "allow", "npm *": "allow", "cargo publish": "allow" } } }),
        mock.config(),
    ] {
        scratch.config(&config);
        for decision in scratch.batch(&COMMANDS.map(bash)) {
            assert_answer(&decision, "ask builtin");
            assert_mentions(&decision["effects"], &["package.publish"]);
        }
        assert!(mock.received().is_empty());
        assert_eq!(scratch.check(DELEGABLE)["decision"], "allow", "{config}");
    }
    assert_answer(&scratch.check("npm dist-tag ls a"), "allow builtin");
}

#[test]
fn row_publishing_offers_no_grant_for_the_session() {
    let scratch = Scratch::new();
    for command in COMMANDS {
        let mut payload = scratch.shell_payload("pi", command);
        (payload["dialogs"], payload["ctx"]["hasUI"]) = (true.into(), true.into());
        let mut hook = Running::start(scratch.command(&["hook", "pi"]), &payload);
        let options = hook.choose("Allow once")["options"].take();
        assert_eq!(options, json!(["Allow once", "Deny", "Deny with a reason"]), "{command}");
        assert_eq!(hook.told().answer, "none");
        assert_eq!(scratch.hook_shell("pi", command).answer, "deny", "{command}");
    }
}

#[test]
fn row_publishing_takes_one_approval_for_exactly_one_command() {
    let scratch = Scratch::new();
    scratch.config(&json!({ "yoloMode": true }));
    let answer = |command| scratch.hook_shell("gemini", command).answer;
    for approved in ["npm publish", "npm dist-tag add a@1.0.0 latest"] {
        scratch.approve(scratch.hook_shell("gemini", approved).id());
        let near = ["npm publish; npm publish", "npm dist-tag add a@2.0.0 latest"];
        for other in COMMANDS.into_iter().chain(near).filter(|it| *it != approved) {
            assert_eq!(answer(other), "deny", "{other}");
        }
        assert_eq!([answer(approved), answer(approved)], ["allow", "deny"]);
    }
}
