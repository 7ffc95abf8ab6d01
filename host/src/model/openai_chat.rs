//! OpenAI's chat completions, which llama.cpp, Ollama, vLLM and OpenRouter also speak.

use anyhow::{Context, Result, bail};
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::http::{Api, Options};
use super::{Prompt, Reply};

pub(super) struct OpenaiChat;

impl Api for OpenaiChat {
    fn default_base_url(&self) -> &'static str {
        "https://api.openai.com/v1"
    }

    fn path(&self, _: &str) -> Vec<String> {
        vec!["chat".into(), "completions".into()]
    }

    fn authorize(&self, request: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        match key {
            Some(key) => request.bearer_auth(key),
            None => request,
        }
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
        // OpenAI's reasoning models reject `max_tokens`, and Ollama reads nothing else.
        if host.ends_with(".openai.com") || host.ends_with(".openai.azure.com") {
            body["max_completion_tokens"] = options.output_tokens.into();
            body["store"] = false.into();
        } else {
            body["max_tokens"] = options.output_tokens.into();
        }
        if let Some(schema) = &prompt.schema {
            body["response_format"] = json!({
                "type": "json_schema",
                "json_schema": { "name": "verdict", "strict": true, "schema": schema },
            });
            if host == "openrouter.ai" {
                body["provider"] = json!({ "require_parameters": true });
            }
        }
        // Some models reject any value of these, so there are no defaults.
        if let Some(temperature) = options.temperature {
            body["temperature"] = temperature.into();
        }
        if let Some(effort) = options.effort {
            body["reasoning_effort"] = effort.into();
        }
        body
    }

    fn reply(&self, body: &Value) -> Result<Reply> {
        if !body["error"].is_null() {
            bail!("the server reported an error: {}", body["error"]);
        }
        let choice = &body["choices"][0];
        if let Some(refusal) = filled(&choice["message"]["refusal"]) {
            bail!("the model refused: {refusal}");
        }
        match choice["finish_reason"].as_str() {
            Some("stop") => {}
            Some("length") => bail!("the reply was truncated; raise `judge.maxOutputTokens`"),
            _ => {
                bail!("the reply did not end normally (finish_reason {})", choice["finish_reason"])
            }
        }
        Ok(Reply {
            text: filled(&choice["message"]["content"]).context("the reply has no text")?.into(),
            // The requested name is no substitute: the record must say what really answered.
            model: filled(&body["model"]).context("the reply names no model version")?.into(),
            input_tokens: body["usage"]["prompt_tokens"].as_u64(),
            output_tokens: body["usage"]["completion_tokens"].as_u64(),
        })
    }
}

fn filled(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(url: &str, temperature: Option<f64>) -> Vec<String> {
        let prompt = Prompt { system: "s".into(), user: "u".into(), schema: Some(json!({})) };
        let url = &url.parse().unwrap();
        let options = Options { url, model: "m", output_tokens: 9, temperature, effort: None };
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
