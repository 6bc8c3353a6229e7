//! A streaming client for OpenAI's Chat Completions.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::Error;
use crate::retry::{send, with_retries};

#[derive(Clone, Debug)]
pub(crate) struct Model {
    http: reqwest::Client,
    url: String,
    pub(crate) api_key: String,
}

/// A reply that arrived whole.
#[derive(Debug, Default)]
pub(crate) struct Turn {
    pub(crate) text: String,
    pub(crate) calls: Vec<ToolCall>,
}

#[derive(Debug, Default)]
pub(crate) struct ToolCall {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) arguments: String,
}

/// An error inside the stream has no `choices`, so it fails to parse as one of these.
#[derive(Deserialize)]
struct Chunk {
    choices: Vec<Choice>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Delta,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Delta {
    content: Option<String>,
    refusal: Option<String>,
    tool_calls: Option<Vec<CallPiece>>,
}

#[derive(Deserialize)]
struct CallPiece {
    index: usize,
    id: Option<String>,
    #[serde(default)]
    function: FunctionPiece,
}

#[derive(Default, Deserialize)]
struct FunctionPiece {
    name: Option<String>,
    arguments: Option<String>,
}

impl Model {
    pub(crate) fn new(url: String) -> Self {
        Self { http: reqwest::Client::new(), url, api_key: String::new() }
    }

    pub(crate) async fn reply(&self, messages: &[Value], tools: &Value) -> Result<Turn, Error> {
        let body =
            json!({ "model": "gpt-5", "messages": messages, "tools": tools, "stream": true });
        with_retries(|| self.stream(&body)).await
    }

    async fn stream(&self, body: &Value) -> Result<Turn, Error> {
        let request = self.http.post(format!("{}/v1/chat/completions", self.url));
        let mut response = send(request.bearer_auth(&self.api_key).json(body)).await?;
        let mut turn = Turn::default();
        // Bytes, not text: a read can end inside a character.
        let mut unread = Vec::new();
        while let Some(bytes) = response.chunk().await? {
            unread.extend(bytes);
            while let Some(end) = unread.iter().position(|byte| *byte == b'\n') {
                let line: Vec<u8> = unread.drain(..=end).collect();
                let Some(data) = line.strip_prefix(b"data:") else { continue };
                let chunk: Chunk = serde_json::from_slice(data)
                    .map_err(|_| Error::transient("the model's stream went wrong"))?;
                for choice in chunk.choices {
                    turn.add(choice.delta)?;
                    match choice.finish_reason.as_deref() {
                        None => {}
                        Some("stop" | "tool_calls") => return turn.finished(),
                        Some(why) => {
                            return Err(Error::Permanent(format!("the model stopped: {why}")));
                        }
                    }
                }
            }
        }
        // A clean end of the body proves nothing. Only a finish reason does.
        Err(Error::transient("the model's stream ended early"))
    }
}

impl Turn {
    fn add(&mut self, delta: Delta) -> Result<(), Error> {
        if delta.refusal.is_some_and(|refusal| !refusal.is_empty()) {
            return Err(Error::Permanent("the model refused".into()));
        }
        self.text.extend(delta.content);
        for piece in delta.tool_calls.into_iter().flatten() {
            if piece.index == self.calls.len() {
                self.calls.push(ToolCall::default());
            }
            let call = self.calls.get_mut(piece.index);
            let call = call.ok_or_else(|| Error::transient("the model's stream skipped a call"))?;
            call.id.extend(piece.id);
            call.name.extend(piece.function.name);
            call.arguments.extend(piece.function.arguments);
        }
        Ok(())
    }

    /// A reply can end normally and still hold nothing.
    fn finished(self) -> Result<Self, Error> {
        match self.text.trim().is_empty() && self.calls.is_empty() {
            true => Err(Error::transient("the model's reply was empty")),
            false => Ok(self),
        }
    }

    /// The turn, as the next request's history has it.
    pub(crate) fn message(&self) -> Value {
        let calls = self.calls.iter().map(|call| {
            let function = json!({ "name": call.name, "arguments": call.arguments });
            json!({ "id": call.id, "type": "function", "function": function })
        });
        json!({ "role": "assistant", "content": self.text, "tool_calls": Value::from_iter(calls) })
    }
}
