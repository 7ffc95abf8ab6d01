//! Gemini's `generateContent`.

use anyhow::Result;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::api::{self, Api, Options};
use super::{Prompt, Reply};

pub(super) struct Gemini;

impl Api for Gemini {
    fn path(&self, model: &str) -> Vec<String> {
        // Google's own list of models spells each with this prefix.
        let model = model.strip_prefix("models/").unwrap_or(model);
        vec!["models".into(), format!("{model}:generateContent")]
    }

    fn headers(&self, request: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        match key {
            Some(key) => request.header("x-goog-api-key", key),
            None => request,
        }
    }

    fn body(&self, prompt: &Prompt, options: &Options<'_>) -> Value {
        let mut config = json!({ "maxOutputTokens": options.output_tokens });
        if let Some(schema) = &prompt.schema {
            config["responseMimeType"] = "application/json".into();
            config["responseJsonSchema"] = schema.clone();
        }
        if let Some(temperature) = options.temperature {
            config["temperature"] = temperature.into();
        }
        if let Some(effort) = options.effort {
            config["thinkingConfig"]["thinkingLevel"] = effort.into();
        }
        let mut body = json!({
            "contents": [{ "role": "user", "parts": [{ "text": prompt.user }] }],
            "generationConfig": config,
        });
        if !prompt.system.is_empty() {
            body["systemInstruction"] = json!({ "parts": [{ "text": prompt.system }] });
        }
        body
    }

    fn reply(&self, body: &Value) -> Result<Reply> {
        let blocked = &body["promptFeedback"]["blockReason"];
        if !blocked.is_null() {
            return Err(api::refused(blocked));
        }
        let candidate = &body["candidates"][0];
        let finish = &candidate["finishReason"];
        match finish.as_str() {
            Some("STOP") => {}
            Some("MAX_TOKENS") => return Err(api::truncated()),
            Some("SAFETY" | "RECITATION" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII") => {
                return Err(api::refused(finish));
            }
            _ => return Err(api::abnormal("finishReason", finish)),
        }
        let parts = api::items(&candidate["content"]["parts"]).filter(|p| p["thought"] != true);
        let usage = &body["usageMetadata"];
        Ok(Reply {
            input_tokens: usage["promptTokenCount"].as_u64(),
            // The other APIs count reasoning as output too.
            output_tokens: api::tokens(usage, &["candidatesTokenCount", "thoughtsTokenCount"]),
            ..api::reply(parts.map(|part| &part["text"]), &body["modelVersion"])?
        })
    }
}
