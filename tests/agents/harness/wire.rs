//! The four streaming APIs, as far as an agent needs them for one tool call or one text.

use serde_json::{Value, json};

#[derive(Clone, Copy)]
pub(super) enum Api {
    Anthropic,
    Responses,
    Gemini,
    Chat,
}

pub(super) enum Reply {
    Text(String),
    /// In the Responses API, `NAMESPACE.TOOL` is a tool in a namespace, and an input that is a
    /// string is for a free-form tool.
    Call {
        id: String,
        tool: String,
        input: Value,
    },
}

impl Api {
    pub fn at(path: &str) -> Option<Self> {
        let endings = [
            ("/messages", Self::Anthropic),
            ("/responses", Self::Responses),
            (":streamGenerateContent", Self::Gemini),
            ("/chat/completions", Self::Chat),
        ];
        endings.into_iter().find(|(ending, _)| path.ends_with(ending)).map(|(_, api)| api)
    }

    /// The names of the tools that a request offers.
    pub fn tools(self, request: &Value) -> Vec<String> {
        let name = |tool: &Value| tool["name"].as_str().or(tool["type"].as_str()).map(String::from);
        let names = |tool: &Value| match self {
            Self::Gemini => items(&tool["functionDeclarations"]).filter_map(name).collect(),
            Self::Chat => Vec::from_iter(name(&tool["function"])),
            Self::Responses if tool["type"] == "namespace" => items(&tool["tools"])
                .filter_map(|inner| Some(format!("{}.{}", name(tool)?, name(inner)?)))
                .collect(),
            Self::Anthropic | Self::Responses => Vec::from_iter(name(tool)),
        };
        // For its newer models, Codex lists them in the conversation.
        let lists = [request].into_iter().chain(items(&request["input"]));
        lists.flat_map(|it| items(&it["tools"])).flat_map(names).collect()
    }

    /// What a request tells the model about the call `id`.
    pub fn result(self, request: &Value, id: &str) -> Option<String> {
        let within = |list, key| items(&request[list]).flat_map(move |it| items(&it[key]));
        let result = match self {
            Self::Anthropic => {
                &within("messages", "content").find(|it| it["tool_use_id"] == id)?["content"]
            }
            Self::Responses => items(&request["input"])
                .filter(|it| it["call_id"] == id)
                .find_map(|it| it.get("output"))?,
            Self::Gemini => {
                let mut results = within("contents", "parts").map(|it| &it["functionResponse"]);
                &results.find(|it| it["id"].as_str().is_some_and(|it| it.ends_with(id)))?["response"]
            }
            Self::Chat => {
                &items(&request["messages"]).find(|it| it["tool_call_id"] == id)?["content"]
            }
        };
        Some(result.as_str().map_or_else(|| result.to_string(), String::from))
    }

    /// A whole reply, as server-sent events.
    pub fn stream(self, reply: &Reply) -> String {
        let events = match self {
            Self::Anthropic => anthropic(reply),
            Self::Responses => responses(reply),
            Self::Gemini => gemini(reply),
            Self::Chat => chat(reply),
        };
        let frame = |event: &Value| match event["type"].as_str() {
            Some(name) => format!("event: {name}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        };
        let end = if matches!(self, Self::Chat) { "data: [DONE]\n\n" } else { "" };
        events.iter().map(frame).collect::<String>() + end
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn anthropic(reply: &Reply) -> Vec<Value> {
    let (block, delta, stop) = match reply {
        Reply::Text(text) => (
            json!({ "type": "text", "text": "" }),
            json!({ "type": "text_delta", "text": text }),
            "end_turn",
        ),
        Reply::Call { id, tool, input } => (
            json!({ "type": "tool_use", "id": id, "name": tool, "input": {} }),
            json!({ "type": "input_json_delta", "partial_json": input.to_string() }),
            "tool_use",
        ),
    };
    let usage = json!({ "input_tokens": 1, "output_tokens": 1 });
    let message = json!({
        "id": format!("msg_{}", uuid::Uuid::new_v4().simple()), "type": "message",
        "role": "assistant", "model": "mock", "content": [], "usage": usage,
    });
    vec![
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ]
}

fn responses(reply: &Reply) -> Vec<Value> {
    let item = match reply {
        Reply::Text(text) => json!({
            "type": "message", "role": "assistant",
            "content": [{ "type": "output_text", "text": text }],
        }),
        Reply::Call { id, tool, input: Value::String(input) } => {
            let name = tool.strip_prefix("functions.").unwrap_or(tool);
            json!({ "type": "custom_tool_call", "call_id": id, "name": name, "input": input })
        }
        Reply::Call { id, tool, input } => {
            let (namespace, name) = tool.split_once('.').unzip();
            json!({
                "type": "function_call", "call_id": id, "namespace": namespace,
                "name": name.unwrap_or(tool), "arguments": input.to_string(),
            })
        }
    };
    let response = json!({ "id": format!("resp_{}", uuid::Uuid::new_v4().simple()) });
    vec![
        json!({ "type": "response.created", "response": response }),
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": response }),
    ]
}

fn gemini(reply: &Reply) -> Vec<Value> {
    let part = match reply {
        Reply::Text(text) => json!({ "text": text }),
        Reply::Call { id, tool, input } => {
            json!({ "functionCall": { "id": id, "name": tool, "args": input } })
        }
    };
    let content = json!({ "role": "model", "parts": [part] });
    vec![json!({ "candidates": [{ "content": content, "finishReason": "STOP" }] })]
}

fn chat(reply: &Reply) -> Vec<Value> {
    let (delta, finish) = match reply {
        Reply::Text(text) => (json!({ "role": "assistant", "content": text }), "stop"),
        Reply::Call { id, tool, input } => {
            let function = json!({ "name": tool, "arguments": input.to_string() });
            let call = json!({ "index": 0, "id": id, "type": "function", "function": function });
            (json!({ "role": "assistant", "tool_calls": [call] }), "tool_calls")
        }
    };
    let chunk = |delta: Value, finish: Option<&str>| {
        json!({
            "id": "mock", "object": "chat.completion.chunk", "created": 0, "model": "mock",
            "choices": [{ "index": 0, "delta": delta, "finish_reason": finish }],
        })
    };
    vec![chunk(delta, None), chunk(json!({}), Some(finish))]
}
