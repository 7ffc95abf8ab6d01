//! Claude Code: rows that name their parent, among bookkeeping.

use serde_json::Value;

use super::tree::Tree;
use super::{Format, blocks, opens_with, texts, turn};

/// Flags on a `user` row that the program or a model wrote.
const GENERATED: [&str; 3] = ["isMeta", "isCompactSummary", "isVisibleInTranscriptOnly"];
/// Output and notices that have no flag.
pub(crate) const NOTICES: [&str; 9] = [
    "<local-command-",
    "<bash-stdout>",
    "<bash-stderr>",
    "<system-reminder>",
    "<task-notification>",
    "<teammate-message",
    "<user-prompt-submit-hook>",
    "<ide_",
    "[Request interrupted by user",
];

#[derive(Default)]
pub(super) struct Claude(Tree);

impl Format for Claude {
    fn row(&mut self, row: &Value) {
        if row["isSidechain"] == true {
            return;
        }
        // Compacting cuts the chain, and names the row that it went on from.
        let parent = row.get("logicalParentUuid").filter(|parent| parent.is_string());
        let turn = own_words(row);
        // Parallel tool calls branch too, so only a turn says which branch is current.
        let is_head = turn.is_some();
        self.0.add(&row["uuid"], parent.or(row.get("parentUuid")), turn, is_head);
    }

    fn forget(&mut self) {
        self.0 = Tree::default();
    }

    fn turns(self: Box<Self>) -> Vec<String> {
        self.0.branch()
    }
}

fn own_words(row: &Value) -> Option<String> {
    // What is typed while the agent works, often a "stop", is stored as an attachment.
    let queued = &row["attachment"];
    let is_queued = queued["type"] == "queued_command" && queued["commandMode"] == "prompt";
    let (row, content) =
        if is_queued { (queued, &queued["prompt"]) } else { (row, &row["message"]["content"]) };
    let own = (is_queued || row["type"] == "user")
        && !GENERATED.iter().any(|flag| row[flag] == true)
        && row["origin"].get("kind").is_none_or(|kind| kind == "human")
        && row["toolUseResult"].is_null()
        && !blocks(content).iter().any(|block| block["type"] == "tool_result");
    own.then(|| turn(texts(content).filter(|text| !opens_with(text, &NOTICES))))?
}
