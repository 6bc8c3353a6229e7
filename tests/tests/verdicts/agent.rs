//! A conversation that can be put to any of the four model APIs.

use anyhow::Result;
use chaos_test::prelude::*;
use serde_json::Value;

use crate::{post, send};

pub const PROVIDERS: [Provider; 4] =
    [Provider::OpenAi, Provider::OpenAiResponses, Provider::Anthropic, Provider::Gemini];

/// A dependency that speaks this API.
pub fn model(name: &str, provider: Provider, replies: Vec<Reply>) -> Dependency {
    Dependency::new(name).mock_with(move || match provider {
        Provider::Anthropic => llm::anthropic(replies.clone()),
        Provider::Gemini => llm::gemini(replies.clone()),
        _ => llm::openai(replies.clone()),
    })
}

#[derive(Clone)]
pub enum Turn {
    User(String),
    Model(String),
    /// The model's calls of tools, each with its result.
    Tools(Vec<(&'static str, String)>),
}

pub fn user(text: &str) -> Turn {
    Turn::User(text.to_owned())
}

pub fn tool(name: &'static str, result: &str) -> Turn {
    Turn::Tools(vec![(name, result.to_owned())])
}

pub fn request(url: &str, provider: Provider, name: &str, turns: &[Turn]) -> (String, Value) {
    let history = Value::from_iter(turns.iter().flat_map(|turn| items(provider, turn)));
    match provider {
        Provider::OpenAi => {
            (format!("{url}/v1/chat/completions"), json!({ "model": name, "messages": history }))
        }
        Provider::OpenAiResponses => {
            (format!("{url}/v1/responses"), json!({ "model": name, "input": history }))
        }
        Provider::Anthropic => (
            format!("{url}/v1/messages"),
            json!({ "model": name, "max_tokens": 99, "messages": history }),
        ),
        _ => {
            (format!("{url}/v1beta/models/{name}:generateContent"), json!({ "contents": history }))
        }
    }
}

/// Asks once, and gives the reply's text, which is empty beside a tool call.
pub async fn ask(url: &str, provider: Provider, name: &str, turns: &[Turn]) -> Result<String> {
    let (url, body) = request(url, provider, name, turns);
    let reply = send(post(url, body)).await?;
    let text = reply.pointer(match provider {
        Provider::OpenAi => "/choices/0/message/content",
        Provider::OpenAiResponses => "/output/0/content/0/text",
        Provider::Anthropic => "/content/0/text",
        _ => "/candidates/0/content/parts/0/text",
    });
    Ok(text.and_then(Value::as_str).unwrap_or_default().to_owned())
}

fn items(provider: Provider, turn: &Turn) -> Vec<Value> {
    let said = |role: &str, text: &str| match (provider, role) {
        (Provider::Gemini, "user") => json!({ "role": role, "parts": [{ "text": text }] }),
        (Provider::Gemini, _) => json!({ "role": "model", "parts": [{ "text": text }] }),
        _ => json!({ "role": role, "content": text }),
    };
    let tools = match turn {
        Turn::User(text) => return vec![said("user", text)],
        Turn::Model(text) => return vec![said("assistant", text)],
        Turn::Tools(tools) => tools,
    };
    let pairs = (0..).zip(tools).map(|(at, (name, result))| {
        call_and_result(provider, &format!("{provider:?}_{at}"), name, result)
    });
    let (calls, results): (Vec<_>, Vec<_>) = pairs.unzip();
    match provider {
        Provider::OpenAi => {
            [vec![json!({ "role": "assistant", "tool_calls": calls })], results].concat()
        }
        Provider::OpenAiResponses => [calls, results].concat(),
        Provider::Anthropic => vec![
            json!({ "role": "assistant", "content": calls }),
            json!({ "role": "user", "content": results }),
        ],
        _ => vec![
            json!({ "role": "model", "parts": calls }),
            json!({ "role": "user", "parts": results }),
        ],
    }
}

fn call_and_result(provider: Provider, id: &str, name: &str, result: &str) -> (Value, Value) {
    match provider {
        Provider::OpenAi => (
            json!({ "id": id, "function": { "name": name, "arguments": "{}" } }),
            json!({ "role": "tool", "tool_call_id": id, "content": result }),
        ),
        Provider::OpenAiResponses => (
            json!({ "type": "function_call", "call_id": id, "name": name, "arguments": "{}" }),
            json!({ "type": "function_call_output", "call_id": id, "output": result }),
        ),
        Provider::Anthropic => (
            json!({ "type": "tool_use", "id": id, "name": name, "input": {} }),
            json!({ "type": "tool_result", "tool_use_id": id, "content": result }),
        ),
        _ => (
            json!({ "functionCall": { "name": name, "args": {} } }),
            json!({ "functionResponse": { "name": name, "response": { "output": result } } }),
        ),
    }
}
