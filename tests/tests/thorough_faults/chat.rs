//! A conversation with any of the four model APIs, which keeps the model's own turns.

use anyhow::Result;
use chaos_test::prelude::*;
use chaos_test_e2e::raw::Message;
use serde_json::Value;

use crate::model_client::{Client, scripted};
use crate::wire::send;

/// It looks an order up, and then answers.
pub fn model(provider: Provider) -> llm::Model {
    scripted(
        provider,
        [Reply::tool_call("find", json!({ "id": 7 })), Reply::text("It ships today.")],
    )
}

/// Sends what [`Client`] would, on a raw socket.
pub fn ask_raw(chaos: &Chaos, client: Client, prompt: &str) -> Message {
    let request = client.request(&chaos.url(), prompt).build().unwrap();
    let target = &request.url().as_str()[chaos.url().len()..];
    let body = str::from_utf8(request.body().unwrap().as_bytes().unwrap()).unwrap();
    send(chaos, &format!("POST {target}\ncontent-type: application/json"), body).reply()
}

pub struct Chat {
    url: String,
    provider: Provider,
    history: Vec<Value>,
}

#[derive(Debug, Default)]
pub struct Answer {
    pub text: String,
    pub call: Option<ToolCall>,
    pub is_cut_off: bool,
    items: Vec<Value>,
}

#[derive(Clone, Debug)]
pub struct ToolCall {
    /// Null for Gemini, which gives none.
    pub id: Value,
    pub name: String,
    /// Null if they do not parse.
    pub arguments: Value,
}

impl Chat {
    pub fn new(chaos: &Chaos, provider: Provider) -> Self {
        let mut chat = Self { url: chaos.url(), provider, history: Vec::new() };
        chat.say("Where is my mug?");
        chat
    }

    pub fn say(&mut self, text: &str) {
        self.history.push(match self.provider {
            Provider::Gemini => json!({ "role": "user", "parts": [{ "text": text }] }),
            _ => json!({ "role": "user", "content": text }),
        });
    }

    pub fn keep(&mut self, answer: &Answer) {
        self.history.extend(answer.items.clone());
    }

    /// Keeps the answer, and gives its call this result.
    pub fn give_result(&mut self, answer: &Answer, result: &str) {
        let ToolCall { id, name, .. } = answer.call.as_ref().unwrap();
        self.keep(answer);
        self.history.push(match self.provider {
            Provider::OpenAi => json!({ "role": "tool", "tool_call_id": id, "content": result }),
            Provider::OpenAiResponses => {
                json!({ "type": "function_call_output", "call_id": id, "output": result })
            }
            Provider::Anthropic => {
                let block = json!({ "type": "tool_result", "tool_use_id": id, "content": result });
                json!({ "role": "user", "content": [block] })
            }
            _ => {
                let response = json!({ "name": name, "response": { "output": result } });
                json!({ "role": "user", "parts": [{ "functionResponse": response }] })
            }
        });
    }

    pub async fn ask(&self) -> Result<Answer> {
        let (path, key) = match self.provider {
            Provider::OpenAi => ("/v1/chat/completions", "messages"),
            Provider::OpenAiResponses => ("/v1/responses", "input"),
            Provider::Anthropic => ("/v1/messages", "messages"),
            _ => ("/v1beta/models/m:generateContent", "contents"),
        };
        let body = json!({ "model": "m", "max_tokens": 99, "tools": [], key: self.history });
        let response = reqwest::Client::new().post(self.url.clone() + path).json(&body).send();
        Ok(Answer::of(self.provider, &response.await?.error_for_status()?.json().await?))
    }
}

impl Answer {
    pub fn of(provider: Provider, reply: &Value) -> Self {
        let (item, text, call, stop) = match provider {
            Provider::OpenAi => {
                let (choice, message) = (&reply["choices"][0], &reply["choices"][0]["message"]);
                let (call, function) =
                    (&message["tool_calls"][0], &message["tool_calls"][0]["function"]);
                let call = [&call["id"], &function["name"], &function["arguments"]];
                (message.clone(), &message["content"], call, &choice["finish_reason"])
            }
            Provider::OpenAiResponses => {
                let item = &reply["output"][0];
                let call = ["call_id", "name", "arguments"].map(|key| &item[key]);
                (item.clone(), &item["content"][0]["text"], call, &reply["status"])
            }
            Provider::Anthropic => {
                let (block, content) = (&reply["content"][0], &reply["content"]);
                let message = json!({ "role": "assistant", "content": content });
                (
                    message,
                    &block["text"],
                    ["id", "name", "input"].map(|key| &block[key]),
                    &reply["stop_reason"],
                )
            }
            _ => {
                let (candidate, content) =
                    (&reply["candidates"][0], &reply["candidates"][0]["content"]);
                let call =
                    ["id", "name", "args"].map(|key| &content["parts"][0]["functionCall"][key]);
                (content.clone(), &content["parts"][0]["text"], call, &candidate["finishReason"])
            }
        };
        let [id, name, arguments] = call;
        let parsed = arguments.as_str().map(|text| serde_json::from_str(text).unwrap_or_default());
        let arguments = parsed.unwrap_or_else(|| arguments.clone());
        Self {
            text: text.as_str().unwrap_or_default().to_owned(),
            call: name.as_str().map(|name| ToolCall {
                id: id.clone(),
                name: name.into(),
                arguments,
            }),
            is_cut_off: matches!(
                stop.as_str(),
                Some("length" | "incomplete" | "max_tokens" | "MAX_TOKENS")
            ),
            items: vec![item],
        }
    }
}
