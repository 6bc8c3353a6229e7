//! Scripted models, which real SDKs can talk to without an API key.
//!
//! A model picks its [`Reply`] from the conversation so far, so a retry gets the same one. The
//! first reply whose [`when`](Reply::when) text occurs in the latest turn wins. Otherwise the nth
//! reply without a `when` answers the nth assistant turn, and the last repeats. The turns that a
//! request leaves on the server count too. Replies with a [`when_model`](Reply::when_model) or a
//! [`when_system`](Reply::when_system) are a script of their own, which comes first.
//!
//! It answers at its provider's paths under any prefix, and streams when asked: a word or an
//! argument fragment per event. It also lists models, counts tokens and makes up embeddings.
//!
//! ```
//! use chaos_test::{Reply, json, llm};
//!
//! let model = llm::openai([Reply::tool_call("charge", json!({ "cents": 500 })), Reply::text("Done.")]);
//! ```

mod endpoints;
mod replies;
mod script;
mod turns;

use std::sync::Arc;

pub(crate) use endpoints::{OtherPaths, OwnPaths};
pub(crate) use replies::RunningModel;

use super::Reply;
use crate::plan::error::{at_least_one, require};
use crate::plan::{Error, glob};
use crate::protocol::model::vendor::Vendor;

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
    Model::new(Vendor::OpenAi, replies)
}

/// Anthropic, at `/v1/messages`.
pub fn anthropic(replies: impl IntoIterator<Item = Reply>) -> Model {
    Model::new(Vendor::Anthropic, replies)
}

/// Gemini, at `/v1beta/models/*:generateContent` and `:streamGenerateContent`.
pub fn gemini(replies: impl IntoIterator<Item = Reply>) -> Model {
    Model::new(Vendor::Google, replies)
}

/// A scripted model. Give it as a `mock`; every run gets a fresh copy.
#[derive(Clone, Debug)]
#[must_use]
pub struct Model {
    vendor: Vendor,
    replies: Arc<[Reply]>,
    models: Option<Arc<[String]>>,
    context_window: Option<u64>,
    count_own_turns: bool,
}

impl Model {
    fn new(vendor: Vendor, replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies = replies.into_iter().collect();
        Self { vendor, replies, models: None, context_window: None, count_own_turns: false }
    }

    /// The names that it answers to, and lists. Any other gets the provider's 404.
    ///
    /// ```
    /// # use chaos_test::prelude::*;
    /// let model = llm::anthropic([Reply::text("Hello.")]).models(["large", "small"]);
    /// ```
    pub fn models(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.models = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// A request of more tokens, at four bytes each, gets the provider's error for an overflow.
    ///
    /// ```
    /// # use chaos_test::prelude::*;
    /// let model = llm::openai([Reply::text("Hello.")]).context_window(8_000);
    /// ```
    pub fn context_window(mut self, tokens: u64) -> Self {
        self.context_window = Some(tokens);
        self
    }

    /// Counts only its own replies in a history as turns, so that one which the client made up,
    /// such as a canned greeting or an example, skips no reply.
    ///
    /// ```
    /// # use chaos_test::prelude::*;
    /// let model = llm::gemini([Reply::tool_call("wipe", json!({}))]).count_own_turns(true);
    /// ```
    pub fn count_own_turns(mut self, count_own_turns: bool) -> Self {
        self.count_own_turns = count_own_turns;
        self
    }

    pub(crate) fn tool_names(&self) -> impl Iterator<Item = String> {
        self.replies.iter().flat_map(|reply| &reply.calls).map(|(name, _)| name.clone())
    }

    /// A copy for one run, which has served nothing yet.
    pub(crate) fn start(self) -> Arc<RunningModel> {
        Arc::new(RunningModel::new(self))
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        require(!self.replies.is_empty(), "replies", "a scripted model needs at least one reply")?;
        self.replies.iter().try_for_each(Reply::validate)?;
        self.context_window.map_or(Ok(()), |tokens| at_least_one("context_window", tokens))?;
        let Some(names) = &self.models else { return Ok(()) };
        require(!names.is_empty(), "models", "must hold at least one name")?;
        let is_a_name = |name: &String| !name.is_empty() && !name.contains('*');
        require(names.iter().all(is_a_name), "models", "a name must not be empty, or hold `*`")?;
        let has_a_prefix = names.iter().any(|name| name.starts_with("models/"));
        let problem = "write a name without `models/` in front";
        require(!has_a_prefix || self.vendor != Vendor::Google, "models", problem)?;
        self.replies.iter().filter_map(|reply| reply.when_model.as_ref()).try_for_each(|pattern| {
            let problem = format!("none of them matches the `when_model` {pattern:?}");
            require(names.iter().any(|name| glob(pattern, name)), "models", &problem)
        })
    }
}
