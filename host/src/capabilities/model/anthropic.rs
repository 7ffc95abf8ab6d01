//! Anthropic's Messages.

use anyhow::{Result, bail};
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::api::{self, Api, Options};
use super::{Prompt, Reply};

const VERSION: &str = "2026-10-21";
/// `input_tokens` leaves out what was cached.
const INPUT: &[&str] = &["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];

pub(super) struct Anthropic;

impl Api for Anthropic {
    fn path(&self, _: &str) -> Vec<String> {
        vec!["messages".into()]
    }

    fn headers(&self, request: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        api::bearer(request, key).header("anthropic-version", VERSION)
    }

    fn body(&self, prompt: &Prompt, options: &Options<'_>) -> Value {
        let mut body = json!({
            "model": options.model,
            "max_tokens": options.output_tokens,
            "messages": [{ "role": "user", "content": prompt.user }],
        });
        // An empty text block is an error. The policy is the same in each call, so it is cached.
        if !prompt.system.is_empty() {
            body["system"] = json!([
                { "type": "text", "text": prompt.system, "cache_control": { "type": "ephemeral" } },
            ]);
        }
        if let Some(schema) = &prompt.schema {
            body["output_config"]["format"] = json!({ "type": "json_schema", "schema": schema });
        }
        if let Some(temperature) = options.temperature {
            body["temperature"] = temperature.into();
        }
        if let Some(effort) = options.effort {
            body["output_config"]["effort"] = effort.into();
        }
        body
    }

    fn reply(&self, body: &Value) -> Result<Reply> {
        match body["stop_reason"].as_str() {
            Some("end_turn") => {}
            Some("max_tokens") => return Err(api::truncated()),
            Some("model_context_window_exceeded") => {
                bail!("the reply was truncated; choose a `judge.model` with a larger context")
            }
            Some("refusal") => return Err(api::refused(&body["stop_details"]["explanation"])),
            _ => return Err(api::abnormal("stop_reason", &body["stop_reason"])),
        }
        let blocks = api::items(&body["content"]).filter(|block| block["type"] == "text");
        Ok(Reply {
            input_tokens: api::tokens(&body["usage"], INPUT),
            output_tokens: body["usage"]["output_tokens"].as_u64(),
            ..api::reply(blocks.map(|block| &block["text"]), &body["model"])?
        })
    }
}
