//! A small client for all four model APIs, which is correct unless it is given a bug.

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use chaos_test::prelude::*;
use serde_json::Value;

pub const PROVIDERS: [Provider; 4] =
    [Provider::OpenAi, Provider::OpenAiResponses, Provider::Anthropic, Provider::Gemini];
pub const ANSWER: &str = "Café au lait costs 3 € today.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bug {
    MissesBodyHint,
    RetriesEmptyAccount,
    TrustsEndOfBody,
    /// Takes an error event for the end of the reply.
    MissesStreamError,
    SkipsBrokenEvents,
    NoTimeout,
    /// Its timeout starts again with every read.
    IdleTimeoutOnly,
    DecodesEachChunk,
}

pub fn scripted(provider: Provider, replies: impl IntoIterator<Item = Reply>) -> llm::Model {
    match provider {
        Provider::Anthropic => llm::anthropic(replies),
        Provider::Gemini => llm::gemini(replies),
        _ => llm::openai(replies),
    }
}

/// A model that says `ANSWER`, or calls `refund` when asked to "pay".
pub fn experiment(provider: Provider) -> Experiment {
    let refund = Reply::tool_call("refund", json!({ "cents": 500, "order": 7 })).when("pay");
    Experiment::new().mock(scripted(provider, [Reply::text(ANSWER), refund]))
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Said {
    pub text: String,
    pub tool: String,
    pub arguments: String,
    pub stop: String,
}

#[derive(Clone, Copy, Debug)]
pub struct Client {
    pub provider: Provider,
    pub streams: bool,
    pub bug: Option<Bug>,
    pub timeout: Duration,
}

#[derive(Debug)]
enum Failure {
    Again(anyhow::Error, Duration),
    Final(anyhow::Error),
}

impl Client {
    pub fn plain(provider: Provider) -> Self {
        Self { provider, streams: false, bug: None, timeout: secs(50) }
    }

    pub fn streaming(provider: Provider) -> Self {
        Self { streams: true, ..Self::plain(provider) }
    }

    pub fn with(self, bug: Bug) -> Self {
        Self { bug: Some(bug), ..self }
    }

    pub fn request(self, url: &str, prompt: &str) -> reqwest::RequestBuilder {
        let messages = json!([{ "role": "user", "content": prompt }]);
        let mut body = json!({ "model": "m", "max_tokens": 99, "stream": self.streams });
        let (path, key, history) = match self.provider {
            Provider::OpenAi => ("/v1/chat/completions", "messages", messages),
            Provider::OpenAiResponses => ("/v1/responses", "input", messages),
            Provider::Anthropic => ("/v1/messages", "messages", messages),
            _ => {
                let streamed = "/v1beta/models/m:streamGenerateContent?alt=sse";
                let path = if self.streams { streamed } else { "/v1beta/models/m:generateContent" };
                (path, "contents", json!([{ "parts": [{ "text": prompt }] }]))
            }
        };
        body[key] = history;
        reqwest::Client::new().post(format!("{url}{path}")).json(&body)
    }

    pub fn greet(self) -> impl AsyncFn(Chaos) -> Result<Said> + Clone + Send + Sync {
        async move |chaos: Chaos| self.ask(&chaos.url(), "hello").await
    }

    pub async fn ask(self, url: &str, prompt: &str) -> Result<Said> {
        let mut retries_left = 5;
        loop {
            match self.attempt(url, prompt).await {
                Ok(said) => return Ok(said),
                Err(Failure::Again(_, wait)) if retries_left > 0 => tokio::time::sleep(wait).await,
                Err(Failure::Again(error, _) | Failure::Final(error)) => return Err(error),
            }
            retries_left -= 1;
        }
    }

    async fn attempt(self, url: &str, prompt: &str) -> Result<Said, Failure> {
        let again = |error: anyhow::Error| Failure::Again(error, millis(1));
        let response =
            self.request(url, prompt).send().await.map_err(|error| again(error.into()))?;
        if !response.status().is_success() {
            return Err(self.failure(response).await);
        }
        let limit = match self.bug {
            Some(Bug::NoTimeout | Bug::IdleTimeoutOnly) => secs(1_000_000),
            _ => self.timeout,
        };
        let read = tokio::time::timeout(limit, self.read(response)).await;
        read.unwrap_or_else(|elapsed| Err(elapsed.into())).map_err(again)
    }

    async fn failure(self, response: reqwest::Response) -> Failure {
        let status = response.status();
        let header =
            response.headers().get("retry-after").and_then(|v| v.to_str().ok()?.parse().ok());
        let body: Value = response.json().await.unwrap_or_default();
        let delay = body["error"]["details"][1]["retryDelay"].as_str();
        let delay = delay.filter(|_| self.bug != Some(Bug::MissesBodyHint));
        let wait = header.or(delay.and_then(|delay| delay.trim_end_matches('s').parse().ok()));

        let signs = ["insufficient_quota", "enforced_spend_limit_reached", "PerDay"];
        let empty = signs.iter().any(|sign| body.to_string().contains(sign))
            && self.bug != Some(Bug::RetriesEmptyAccount);
        let error = anyhow!("{status}: {body}");
        match status.as_u16() {
            429 | 500.. if !empty => {
                Failure::Again(error, wait.map_or(millis(1), Duration::from_secs_f64))
            }
            _ => Failure::Final(error),
        }
    }

    async fn read(self, mut response: reqwest::Response) -> Result<Said> {
        let mut said = Said::default();
        if !self.streams {
            said.add_reply(self.provider, &response.json().await?);
            return Ok(said);
        }
        let idle = if self.bug == Some(Bug::NoTimeout) { secs(1_000_000) } else { self.timeout };
        let mut unread = Vec::new();
        while let Some(chunk) = tokio::time::timeout(idle, response.chunk()).await?? {
            match self.bug {
                Some(Bug::DecodesEachChunk) => {
                    unread.extend(String::from_utf8_lossy(&chunk).bytes())
                }
                _ => unread.extend(chunk),
            }
            while let Some(end) = unread.iter().position(|byte| matches!(byte, b'\r' | b'\n')) {
                let line: Vec<u8> = unread.drain(..=end).collect();
                let Some(data) = line.strip_prefix(b"data: ") else { continue };
                match serde_json::from_slice::<Value>(data) {
                    Ok(event) if event["error"].is_null() => said.add_event(self.provider, &event),
                    Ok(_) if self.bug == Some(Bug::MissesStreamError) => return Ok(said),
                    Ok(event) => bail!("{event}"),
                    Err(_) if data.starts_with(b"[DONE]") => {}
                    Err(error) => ensure!(self.bug == Some(Bug::SkipsBrokenEvents), error),
                }
            }
        }
        ensure!(!said.stop.is_empty() || self.bug == Some(Bug::TrustsEndOfBody), "ended early");
        Ok(said)
    }
}

impl Said {
    fn add(&mut self, [text, tool, arguments, stop]: [&Value; 4]) {
        self.text.extend(text.as_str());
        self.tool.extend(tool.as_str());
        self.stop.extend(stop.as_str());
        match arguments {
            Value::Object(_) => self.arguments = arguments.to_string(),
            _ => self.arguments.extend(arguments.as_str()),
        }
    }

    fn add_reply(&mut self, provider: Provider, reply: &Value) {
        match provider {
            Provider::OpenAi => self.add_choice(&reply["choices"][0], "message"),
            Provider::OpenAiResponses => {
                let item = &reply["output"][0];
                self.add([
                    &item["content"][0]["text"],
                    &item["name"],
                    &item["arguments"],
                    &reply["status"],
                ]);
            }
            Provider::Anthropic => {
                let block = &reply["content"][0];
                self.add([&block["text"], &block["name"], &block["input"], &reply["stop_reason"]]);
            }
            _ => {
                let candidate = &reply["candidates"][0];
                let part = &candidate["content"]["parts"][0];
                let call = &part["functionCall"];
                self.add([&part["text"], &call["name"], &call["args"], &candidate["finishReason"]]);
            }
        }
    }

    fn add_event(&mut self, provider: Provider, event: &Value) {
        let (delta, none) = (&event["delta"], &Value::Null);
        match (provider, event["type"].as_str().unwrap_or_default()) {
            (Provider::OpenAi, _) => self.add_choice(&event["choices"][0], "delta"),
            (Provider::Gemini, _) => self.add_reply(provider, event),
            (Provider::Anthropic, _) => {
                let name = &event["content_block"]["name"];
                self.add([&delta["text"], name, &delta["partial_json"], &delta["stop_reason"]]);
            }
            (_, "response.output_text.delta") => self.add([delta, none, none, none]),
            (_, "response.output_item.added") => {
                self.add([none, &event["item"]["name"], none, none])
            }
            (_, "response.function_call_arguments.delta") => self.add([none, none, delta, none]),
            (_, "response.completed" | "response.incomplete") => {
                self.add([none, none, none, &event["response"]["status"]]);
            }
            _ => {}
        }
    }

    fn add_choice(&mut self, choice: &Value, key: &str) {
        let call = &choice[key]["tool_calls"][0]["function"];
        self.add([
            &choice[key]["content"],
            &call["name"],
            &call["arguments"],
            &choice["finish_reason"],
        ]);
    }
}
