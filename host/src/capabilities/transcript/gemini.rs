//! Gemini CLI: messages by id, and rows that amend them.

use indexmap::IndexMap;
use serde_json::Value;

use super::{Format, blocks, opens_with, texts, turn};

/// Parts that the program wrote.
const NOTICES: [&str; 2] = ["<session_context>", "<hook_context>"];
/// A model's summary of the session, which may follow its own notes.
const SUMMARY: &str = "<state_snapshot>";
/// The part after which the bodies of `@FILE` follow.
const INCLUDED: [&str; 1] = ["--- Content from referenced files ---"];

#[derive(Default)]
pub(super) struct Gemini {
    /// A subagent's "user" is the model that started it.
    subagent: bool,
    /// All messages, since a rewind may name any.
    messages: IndexMap<String, Option<String>>,
}

impl Format for Gemini {
    fn row(&mut self, row: &Value) {
        if let Some(id) = row["$rewindTo"].as_str() {
            self.messages.truncate(self.messages.get_index_of(id).unwrap_or(0));
        } else if row.get("type").is_some() {
            self.message(row);
        } else {
            let session = row.get("$set").unwrap_or(row);
            self.subagent |= session["kind"] == "subagent";
            if let Some(messages) = session["messages"].as_array() {
                self.forget();
                messages.iter().for_each(|message| self.message(message));
            }
        }
    }

    fn forget(&mut self) {
        self.messages = IndexMap::new();
    }

    fn turns(self: Box<Self>) -> Vec<String> {
        if self.subagent { Vec::new() } else { self.messages.into_values().flatten().collect() }
    }
}

impl Gemini {
    fn message(&mut self, message: &Value) {
        if let Some(id) = message["id"].as_str() {
            self.messages.insert(id.into(), own_words(message));
        }
    }
}

fn own_words(message: &Value) -> Option<String> {
    let content = &message["content"];
    if message["type"] != "user"
        || blocks(content).iter().any(|part| part.get("functionResponse").is_some())
    {
        return None;
    }
    let shown = message.get("displayContent").filter(|shown| !shown.is_null());
    let parts = texts(shown.unwrap_or(content)).take_while(|text| !opens_with(text, &INCLUDED));
    turn(parts.filter(|text| !opens_with(text, &NOTICES) && !text.contains(SUMMARY)))
}
