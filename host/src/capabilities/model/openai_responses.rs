//! OpenAI's Responses.

use anyhow::Result;
use serde_json::{Value, json};

use super::api::{self, Api, Options, SCHEMA_NAME};
use super::{Prompt, Reply};

pub(super) struct OpenaiResponses;

impl Api for OpenaiResponses {
    fn path(&self, _: &str) -> Vec<String> {
        vec!["responses".into()]
    }

    fn body(&self, prompt: &Prompt, options: &Options<'_>) -> Value {
        let mut body = json!({
            "model": options.model,
            "instructions": prompt.system,
            "input": prompt.user,
            "max_output_tokens": options.output_tokens,
            // By default the server keeps the user's commands and messages.
            "store": false,
        });
        if let Some(schema) = &prompt.schema {
            body["text"]["format"] = json!({
                "type": "json_schema", "name": SCHEMA_NAME, "strict": true, "schema": schema,
            });
        }
        if let Some(temperature) = options.temperature {
            body["temperature"] = temperature.into();
        }
        if let Some(effort) = options.effort {
            body["reasoning"]["effort"] = effort.into();
        }
        body
    }

    fn reply(&self, body: &Value) -> Result<Reply> {
        let messages = api::items(&body["output"]).filter(|item| item["type"] == "message");
        let mut parts = messages.clone().flat_map(|message| api::items(&message["content"]));
        if let Some(part) = parts.find(|part| part["type"] == "refusal") {
            return Err(api::refused(&part["refusal"]));
        }
        let cause = &body["incomplete_details"]["reason"];
        match cause.as_str() {
            Some("max_output_tokens") => return Err(api::truncated()),
            Some(_) => return Err(api::abnormal("reason", cause)),
            None => {}
        }
        let stated = messages.clone().filter_map(|message| message.get("status"));
        let mut statuses = stated.filter(|status| !status.is_null()).chain([&body["status"]]);
        if let Some(status) = statuses.find(|status| *status != "completed") {
            return Err(api::abnormal("status", status));
        }
        let text = messages
            .filter(|message| message["phase"] != "commentary")
            .flat_map(|message| api::items(&message["content"]))
            .filter(|part| part["type"] == "output_text")
            .map(|part| &part["text"]);
        Ok(Reply {
            input_tokens: body["usage"]["input_tokens"].as_u64(),
            output_tokens: body["usage"]["output_tokens"].as_u64(),
            ..api::reply(text, &body["model"])?
        })
    }
}
