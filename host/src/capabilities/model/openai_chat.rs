//! OpenAI's chat completions, which llama.cpp, Ollama, vLLM and OpenRouter also speak.

use anyhow::Result;
use serde_json::{Value, json};

use super::api::{self, Api, Options, SCHEMA_NAME};
use super::{Prompt, Reply};
use crate::stores::config::MaxTokensField;

pub(super) struct OpenaiChat;

impl Api for OpenaiChat {
    fn path(&self, _: &str) -> Vec<String> {
        vec!["chat".into(), "completions".into()]
    }

    fn body(&self, prompt: &Prompt, options: &Options<'_>) -> Value {
        let mut body = json!({
            "model": options.model,
            "messages": [
                { "role": "system", "content": prompt.system },
                { "role": "user", "content": prompt.user },
            ],
        });
        let host = options.url.host_str().unwrap_or_default();
        let is_openai = host.ends_with(".openai.com") || host.ends_with(".openai.azure.com");
        // OpenAI's reasoning models reject `max_tokens`, and Ollama reads nothing else.
        let limit = match (options.max_tokens_field, is_openai) {
            (Some(MaxTokensField::MaxCompletionTokens), _) | (None, true) => {
                "max_completion_tokens"
            }
            (Some(MaxTokensField::MaxTokens), _) | (None, false) => "max_tokens",
        };
        body[limit] = options.output_tokens.into();
        // Some compatible servers reject a key that they do not know.
        if is_openai {
            body["store"] = false.into();
        }
        if let Some(schema) = &prompt.schema {
            body["response_format"] = json!({
                "type": "json_schema",
                "json_schema": { "name": SCHEMA_NAME, "strict": true, "schema": schema },
            });
            if host == "openrouter.ai" {
                body["provider"] = json!({ "require_parameters": true });
            }
        }
        if let Some(temperature) = options.temperature {
            body["temperature"] = temperature.into();
        }
        if let Some(effort) = options.effort {
            body["reasoning_effort"] = effort.into();
        }
        body
    }

    fn reply(&self, body: &Value) -> Result<Reply> {
        let choice = &body["choices"][0];
        let message = &choice["message"];
        if api::filled(&message["refusal"]).is_some() {
            return Err(api::refused(&message["refusal"]));
        }
        match choice["finish_reason"].as_str() {
            Some("stop") => {}
            Some("length") => return Err(api::truncated()),
            _ => return Err(api::abnormal("finish_reason", &choice["finish_reason"])),
        }
        Ok(Reply {
            input_tokens: body["usage"]["prompt_tokens"].as_u64(),
            output_tokens: body["usage"]["completion_tokens"].as_u64(),
            ..api::reply([&message["content"]].into_iter(), &body["model"])?
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(url: &str, temperature: Option<f64>) -> Vec<String> {
        let prompt = Prompt { system: "s".into(), user: "u".into(), schema: Some(json!({})) };
        let url = &url.parse().unwrap();
        let options = Options {
            url,
            model: "m",
            output_tokens: 9,
            max_tokens_field: None,
            temperature,
            effort: None,
        };
        OpenaiChat.body(&prompt, &options).as_object().unwrap().keys().skip(2).cloned().collect()
    }

    #[test]
    fn each_server_gets_the_keys_that_it_accepts() {
        let openai = keys("https://api.openai.com/v1", None);
        assert_eq!(openai, ["max_completion_tokens", "store", "response_format"]);
        let local = keys("http://localhost/v1", Some(0.0));
        assert_eq!(local, ["max_tokens", "response_format", "temperature"]);
        assert!(keys("https://openrouter.ai/api/v1", None).contains(&"provider".into()));
    }
}
