//! Codex: events. Its `response_item` rows mix the user's words with the program's.

use serde_json::Value;

use super::{Format, texts, turn};

#[derive(Default)]
pub(super) struct Codex {
    /// A subagent's "user" is the model that started it.
    subagent: bool,
    /// A turn without text keeps its place, since a rollback counts it.
    turns: Vec<Option<String>>,
}

impl Format for Codex {
    fn row(&mut self, row: &Value) {
        let payload = &row["payload"];
        match (row["type"].as_str(), payload["type"].as_str()) {
            (Some("session_meta"), _) => {
                self.subagent |= payload["thread_source"] == "subagent"
                    || payload["source"].get("subagent").is_some();
            }
            (Some("event_msg"), Some("item_completed"))
                if payload["item"]["type"] == "UserMessage" =>
            {
                self.turns.push(turn(texts(&payload["item"]["content"])));
            }
            (Some("event_msg"), Some("user_message")) => {
                self.turns.push(turn(texts(&payload["message"])));
            }
            (Some("event_msg"), Some("thread_rolled_back")) => {
                let undone = payload["num_turns"].as_u64().and_then(|it| it.try_into().ok());
                self.turns.truncate(self.turns.len().saturating_sub(undone.unwrap_or(usize::MAX)));
            }
            _ => {}
        }
    }

    fn forget(&mut self) {
        self.turns.clear();
    }

    fn turns(self: Box<Self>) -> Vec<String> {
        if self.subagent { Vec::new() } else { self.turns.into_iter().flatten().collect() }
    }
}
