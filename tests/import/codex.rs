//! Codex's `*.rules`.

use super::{CODEX, commands, import, with};
use crate::support::assert_mentions;

#[test]
fn codexs_rules_match_whole_words_and_the_strictest_wins() {
    let scratch = with(
        CODEX,
        r#"
# prefix_rule(pattern = ["hidden"])
prefix_rule(pattern = ["acme", "push", "--force"], decision = "forbidden", justification = "Use a lease")
WRITES = ["push", 'pull']
prefix_rule(
    pattern = ["acme"] + [WRITES],  # both
    decision = "prompt",
    match = ["acme push"],
)
prefix_rule(pattern = ["acme"])
for tool in ["lint", "fmt"]:
    prefix_rule([tool, "--level=1"], "allow")
prefix_rule(pattern = ["note", "a b"])
prefix_rule(pattern = ["find-all", "*.rs"])
host_executable(name = "acme", paths = ["/usr/bin/acme"])
network_rule(host = "example.com", protocol = "https", decision = "allow")
"#,
    );
    let notes = import(&scratch);
    commands(
        &scratch,
        &[
            ("acme", "allow"),
            ("acme pushed", "allow"),
            ("acmes", "-"),
            ("acme pull x", "ask"),
            ("acme 'push' --force", "deny"),
            ("fmt --level=1 x", "allow"),
            ("lint", "-"),
            ("hidden", "-"),
            ("note 'a b'", "allow"),
            ("note a b", "-"),
            ("find-all a.rs", "-"),
        ],
    );
    assert_mentions(&scratch.check("acme push --force")["reason"], &["Use a lease"]);
    assert_mentions(
        &notes.into(),
        &["default.rules:14: skipped allow", "default.rules:16: skipped network_rule"],
    );
}
