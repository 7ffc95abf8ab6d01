//! The bodies of the four model APIs: only a reply that ended normally counts, less its reasoning.

#![no_main]
#![allow(dead_code, reason = "no request is built")]

#[path = "../../host/src/capabilities/model/anthropic.rs"]
mod anthropic;
#[path = "../../host/src/capabilities/model/api.rs"]
mod api;
#[path = "../../host/src/capabilities/model/gemini.rs"]
mod gemini;
#[path = "../../host/src/capabilities/model/openai_chat.rs"]
mod openai_chat;
#[path = "../../host/src/capabilities/model/openai_responses.rs"]
mod openai_responses;
#[path = "../../host/src/base/reply.rs"]
mod reply;

use api::Api;
use reply::Reply;
use serde_json::Value;
use url::Url;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(body) = serde_json::from_slice::<Value>(bytes) else { return };
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let accepted = |api: &dyn Api, version: &str| {
        let reply = api.reply(&body).ok()?;
        assert!(!reply.text.is_empty() && !reply.model.is_empty() && body[version] == reply.model);
        Some(reply.text)
    };

    if let Some(text) = accepted(&openai_chat::OpenaiChat, "model") {
        let choice = &body["choices"][0];
        assert!(choice["finish_reason"] == "stop" && choice["message"]["content"] == text);
        assert!(choice["message"]["refusal"].as_str().is_none_or(str::is_empty));
    }
    if let Some(text) = accepted(&openai_responses::OpenaiResponses, "model") {
        assert_eq!(body["status"], "completed");
        let mut said = String::new();
        for message in items(&body["output"]).iter().filter(|it| it["type"] == "message") {
            assert!(message["status"].is_null() || message["status"] == "completed");
            let parts = items(&message["content"]);
            assert!(parts.iter().all(|it| it["type"] != "refusal"));
            let is_answer = message["phase"] != "commentary";
            said += &joined(&parts, |it| is_answer && it["type"] == "output_text");
        }
        assert_eq!(text, said);
    }
    if let Some(text) = accepted(&anthropic::Anthropic, "model") {
        assert_eq!(body["stop_reason"], "end_turn");
        assert_eq!(text, joined(&items(&body["content"]), |it| it["type"] == "text"));
    }
    if let Some(text) = accepted(&gemini::Gemini, "modelVersion") {
        let candidate = &body["candidates"][0];
        assert_eq!(candidate["finishReason"], "STOP");
        assert!(body["promptFeedback"]["blockReason"].is_null());
        assert_eq!(
            text,
            joined(&items(&candidate["content"]["parts"]), |it| it["thought"] != true)
        );
    }
});

fn joined(parts: &[Value], counts: impl Fn(&Value) -> bool) -> String {
    parts.iter().filter(|it| counts(it)).filter_map(|it| it["text"].as_str()).collect()
}

// What those files name for building a request.
extern crate self as reqwest;

struct RequestBuilder;

impl RequestBuilder {
    fn header(self, _: &str, _: &str) -> Self {
        self
    }

    fn bearer_auth(self, _: &str) -> Self {
        self
    }
}

struct Prompt {
    system: String,
    user: String,
    schema: Option<Value>,
}

mod stores {
    pub mod config {
        #[derive(Clone, Copy)]
        pub enum MaxTokensField {
            MaxTokens,
            MaxCompletionTokens,
        }
    }
}
