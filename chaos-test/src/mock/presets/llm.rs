//! Scripted models, which real SDKs can talk to without an API key.
//!
//! A model picks its [`Reply`] from the conversation so far, so a retry gets the same one. The
//! first reply whose [`when`](Reply::when) text occurs in the latest turn wins. Otherwise the nth
//! reply without a `when` answers the nth assistant turn, and the last repeats. The turns that a
//! request leaves on the server count too.
//!
//! It answers at its provider's paths with or without the version prefix, and streams when asked:
//! a word or an argument fragment per event.
//!
//! ```
//! use chaos_test::{Reply, json, llm};
//!
//! let model = llm::openai([Reply::tool_call("charge", json!({ "cents": 500 })), Reply::text("Done.")]);
//! ```

use std::sync::Arc;

use bytes::Bytes;
use http::{Method, Request, Response};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Reply;
use super::conversations::Conversations;
use crate::plan::error::require;
use crate::plan::{Error, Provider};
use crate::protocol::model::{self, ApiError, Completion, History, ModelApi, ToolCall, Usage};
use crate::protocol::responder::Responder;
use crate::protocol::{json, response};

/// OpenAI, at `/v1/chat/completions` and `/v1/responses`.
///
/// ```
/// use chaos_test::prelude::*;
///
/// let session = Experiment::new().mock(llm::openai([Reply::text("Hello.")])).start()?;
/// let request = json!({ "model": "any", "messages": [{ "role": "user", "content": "Hi" }] });
/// let url = session.url() + "/v1/chat/completions";
/// let reply: serde_json::Value = reqwest::blocking::Client::new().post(url).json(&request).send()?.json()?;
/// assert_eq!(reply["choices"][0]["message"]["content"], "Hello.");
/// session.finish(()).assert();
/// # anyhow::Ok(())
/// ```
pub fn openai(replies: impl IntoIterator<Item = Reply>) -> Model {
    Model::new(&[Provider::OpenAi, Provider::OpenAiResponses], replies)
}

/// Anthropic, at `/v1/messages`.
pub fn anthropic(replies: impl IntoIterator<Item = Reply>) -> Model {
    Model::new(&[Provider::Anthropic], replies)
}

/// Gemini, at `/v1beta/models/*:generateContent` and `:streamGenerateContent`.
pub fn gemini(replies: impl IntoIterator<Item = Reply>) -> Model {
    Model::new(&[Provider::Gemini], replies)
}

/// A scripted model. Give it as a `mock`; every run gets a fresh copy.
#[derive(Clone, Debug)]
#[must_use]
pub struct Model {
    providers: &'static [Provider],
    replies: Arc<[Reply]>,
}

impl Model {
    fn new(providers: &'static [Provider], replies: impl IntoIterator<Item = Reply>) -> Self {
        Self { providers, replies: replies.into_iter().collect() }
    }

    pub(crate) fn tool_names(&self) -> impl Iterator<Item = String> {
        self.replies.iter().flat_map(|reply| &reply.calls).map(|(name, _)| name.clone())
    }

    /// One for each of its APIs, with no conversations yet.
    pub(crate) fn responders(&self) -> impl Iterator<Item = Arc<dyn Responder>> {
        let responder = |&it| ModelResponder {
            api: model::api(it),
            replies: self.replies.clone(),
            conversations: Conversations::default(),
        };
        self.providers.iter().map(responder).map(|responder| Arc::new(responder) as _)
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        require(!self.replies.is_empty(), "replies", "a scripted model needs at least one reply")?;
        self.replies.iter().try_for_each(Reply::validate)
    }
}

struct ModelResponder {
    api: &'static dyn ModelApi,
    replies: Arc<[Reply]>,
    conversations: Conversations,
}

impl Responder for ModelResponder {
    fn respond(&self, request: &Request<Bytes>) -> Option<Response<Bytes>> {
        let bad_request =
            |message| self.api.error(ApiError::Status { status: 400, message, wait: None }).into();
        (request.method() == Method::POST && self.api.serves(request.uri().path()))
            .then(|| self.answer(request).unwrap_or_else(bad_request))
    }
}

impl ModelResponder {
    fn answer(&self, request: &Request<Bytes>) -> Result<Response<Bytes>, &'static str> {
        let body: Value =
            serde_json::from_slice(request.body()).map_err(|_| "the request's body is not JSON")?;
        let name = self.api.requested_model(request.uri().path(), &body)?;
        let history = self.api.history(&body)?;
        let completion = self
            .conversations
            .take_turn(&history, |turn| self.completion(name, turn, &history, &body));
        let completion = completion.ok_or("no scripted reply's `when` is in the latest turn")?;
        let reply = self.api.reply(&completion);
        Ok(match self.api.asks_for_stream(request.uri().path(), &body) {
            true => self.api.streamed_response(request.uri(), &body, reply),
            false => response::json(200, [], &reply),
        })
    }

    fn completion(
        &self,
        name: &str,
        turn: usize,
        history: &History<'_>,
        request: &Value,
    ) -> Option<Completion> {
        let is_triggered =
            |reply: &&Reply| reply.when.as_ref().is_some_and(|text| history.latest_turn_has(text));
        let in_order = self.replies.iter().filter(|reply| reply.when.is_none());
        let reply =
            self.replies.iter().find(is_triggered).or_else(|| in_order.take(turn + 1).last())?;

        // Ids differ between conversations and turns, as real ones do, but not between attempts.
        let digest = history.texts().fold(Sha256::new(), Sha256::chain_update).finalize();
        let id = format!("{:08x}_{turn}", u32::from_be_bytes([0, 1, 2, 3].map(|at| digest[at])));
        let call = |(index, (name, arguments)): (usize, &(String, Value))| ToolCall {
            id: format!("call_{id}_{index}"),
            name: name.clone(),
            namespace: namespace_of(name, &request["tools"]),
            arguments: arguments.clone(),
        };
        let input_tokens = model::estimate_tokens(request);
        let output_tokens = model::estimate_tokens(&json!([reply.text, reply.calls]));
        Some(Completion {
            calls: reply.calls.iter().enumerate().map(call).collect(),
            id,
            model: name.to_owned(),
            text: reply.text.clone(),
            usage: Usage { input: Some(input_tokens), output: Some(output_tokens) },
        })
    }
}

/// A client that declares a tool inside a namespace knows a call of it only by both names.
fn namespace_of(tool: &str, declared: &Value) -> Option<String> {
    let has_it = |tools: &Value| json::items(tools).iter().any(|it| it["name"] == tool);
    let group = json::items(declared).iter().find(|group| has_it(&group["tools"]))?;
    group["name"].as_str().filter(|_| !has_it(declared)).map(str::to_owned)
}
