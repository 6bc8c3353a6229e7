//! Scripted models, which real SDKs can talk to without an API key.
//!
//! A model picks its [`Reply`] from the request alone, so a retry gets the same one. The first
//! reply whose [`when`](Reply::when) text occurs in the latest turn wins. Otherwise the nth reply
//! without a `when` answers the nth assistant turn, and the last repeats.
//!
//! It answers at its provider's paths with or without the version prefix, and streams when asked:
//! a word or an argument fragment per event.
//!
//! ```
//! use chaos_test::{Reply, json, llm};
//!
//! let model = llm::openai([Reply::tool_call("charge", json!({ "cents": 500 })), Reply::text("Done.")]);
//! ```

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use wiremock::matchers::{PathRegexMatcher, method, path_regex};
use wiremock::{Match, Mock, Request, ResponseTemplate};

use super::{Reply, event_stream};
use crate::plan::error::require;
use crate::plan::{Error, Provider};
use crate::protocol::json::remove;
use crate::protocol::model::{self, Draft, History, ToolCall, Trouble, Usage};
use crate::protocol::sse;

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

/// Compiled once, since a search makes fresh mocks for each of its runs.
static PATHS: LazyLock<[(Provider, PathRegexMatcher); 4]> =
    LazyLock::new(|| Provider::ALL.map(|provider| (provider, path_regex(paths(provider)))));

impl Model {
    fn new(providers: &'static [Provider], replies: impl IntoIterator<Item = Reply>) -> Self {
        Self { providers, replies: replies.into_iter().collect() }
    }

    pub(crate) fn tool_names(&self) -> impl Iterator<Item = String> {
        self.replies.iter().flat_map(|reply| &reply.calls).map(|(name, _)| name.clone())
    }

    pub(crate) fn mocks(&self) -> Vec<Mock> {
        let mock = |&provider| {
            let model = self.clone();
            let respond = move |request: &Request| {
                model.answer(provider, request).unwrap_or_else(|why| bad_request(provider, why))
            };
            let is_its_path = move |request: &Request| {
                PATHS.iter().any(|(owner, paths)| *owner == provider && paths.matches(request))
            };
            Mock::given(method("POST")).and(is_its_path).respond_with(respond)
        };
        self.providers.iter().map(mock).collect()
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        require(!self.replies.is_empty(), "replies", "a scripted model needs at least one reply")?;
        self.replies.iter().try_for_each(Reply::validate)
    }

    fn answer(
        &self,
        provider: Provider,
        request: &Request,
    ) -> Result<ResponseTemplate, &'static str> {
        let api = model::api(provider);
        let body: Value = request.body_json().map_err(|_| "the request's body is not JSON")?;
        let path = request.url.path();
        let (name, streams) = match provider {
            Provider::Gemini => {
                (model::model_in_path(path), path.ends_with(":streamGenerateContent"))
            }
            _ => (body["model"].as_str(), body["stream"] == true),
        };
        let name = name.ok_or("`model` must be a string")?;
        if provider == Provider::Anthropic && !body["max_tokens"].is_u64() {
            return Err("max_tokens: Field required");
        }
        let history = api.history(&body)?;
        let draft = self.draft(name, &history, model::estimate_tokens(&body));
        let mut reply =
            api.reply(&draft.ok_or("no scripted reply's `when` is in the latest turn")?);
        if !streams {
            return Ok(ResponseTemplate::new(200).set_body_json(reply));
        }
        if provider == Provider::OpenAi && body["stream_options"]["include_usage"] != true {
            remove(&mut reply, "usage");
        }
        let stream = api.stream(&reply);
        let asks_for_sse =
            request.url.query_pairs().any(|(key, value)| key == "alt" && value == "sse");
        if provider == Provider::Gemini && !asks_for_sse {
            let chunks = Value::from_iter(sse::events(stream.as_bytes()).map(|event| event.json()));
            return Ok(ResponseTemplate::new(200).set_body_json(chunks));
        }
        Ok(event_stream(stream))
    }

    fn draft(&self, name: &str, history: &History, input_tokens: u64) -> Option<Draft> {
        let turn = history.assistant_turns() + turns_on_the_server(history);
        let is_cued =
            |reply: &&Reply| reply.when.as_ref().is_some_and(|cue| history.latest_turn_has(cue));
        let in_order = self.replies.iter().filter(|reply| reply.when.is_none());
        let reply = self.replies.iter().find(is_cued).or_else(|| in_order.take(turn + 1).last())?;

        // Ids differ between conversations and turns, as real ones do, but not between attempts.
        let digest = history.texts().fold(Sha256::new(), Sha256::chain_update).finalize();
        let id = format!("{:08x}_{turn}", u32::from_be_bytes([0, 1, 2, 3].map(|at| digest[at])));
        let call = |(index, (name, arguments)): (usize, &(String, Value))| ToolCall {
            id: format!("call_{id}_{index}"),
            name: name.clone(),
            arguments: arguments.clone(),
        };
        let output_tokens = model::estimate_tokens(&json!([reply.text, reply.calls]));
        Some(Draft {
            calls: reply.calls.iter().enumerate().map(call).collect(),
            id,
            model: name.to_owned(),
            text: reply.text.clone(),
            usage: Usage { input: Some(input_tokens), output: Some(output_tokens) },
        })
    }
}

/// A reply's id ends in its turn, so `previous_response_id` needs no state.
fn turns_on_the_server(history: &History) -> usize {
    let previous =
        history.continues.as_ref().and_then(|id| id.rsplit_once('_')?.1.parse::<u16>().ok());
    previous.map_or(0, |turn| usize::from(turn) + 1)
}

fn paths(provider: Provider) -> &'static str {
    match provider {
        Provider::OpenAi => "^(/v1)?/chat/completions$",
        Provider::OpenAiResponses => "^(/v1)?/responses$",
        Provider::Anthropic => "^(/v1)?/messages$",
        Provider::Gemini => "^(/v1(alpha|beta)?)?/models/[^/]+:(generate|streamGenerate)Content$",
    }
}

fn bad_request(provider: Provider, message: &str) -> ResponseTemplate {
    let error = model::api(provider).error(Trouble::Status { status: 400, message, wait: None });
    ResponseTemplate::new(error.status).append_headers(error.headers).set_body_json(error.body)
}
