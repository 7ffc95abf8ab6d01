//! Pi: a tree of entries, whose last is the leaf of the current branch.

use serde_json::Value;

use super::tree::Tree;
use super::{Format, texts, turn};

/// What Pi puts before the user's words for `/skill:NAME` and `@FILE`.
const INCLUDED: [(&str, &str); 2] = [("<skill name=", "</skill>"), ("<file name=", "</file>")];

#[derive(Default)]
pub(super) struct Pi(Tree);

impl Format for Pi {
    fn row(&mut self, row: &Value) {
        let message = &row["message"];
        let own = row["type"] == "message" && message["role"] == "user";
        let turn = own.then(|| turn(texts(&message["content"]).map(typed))).flatten();
        self.0.add(&row["id"], row.get("parentId"), turn, true);
    }

    fn forget(&mut self) {
        self.0 = Tree::default();
    }

    fn turns(self: Box<Self>) -> Vec<String> {
        self.0.branch()
    }
}

fn typed(text: &str) -> &str {
    INCLUDED.iter().fold(text, |text, (open, close)| {
        if !text.starts_with(open) {
            return text;
        }
        // The last one, since the included file may hold the closing tag itself.
        text.rsplit_once(close).map_or("", |(_, rest)| rest.trim_start())
    })
}
