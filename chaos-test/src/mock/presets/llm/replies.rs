//! Answers a request for a reply, as one run's copy of a scripted model.

use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use http::{Response, Uri};
use serde_json::{Value, json};

use super::turns::{self, Conversations};
use super::{Model, script};
use crate::mock::presets::Reply;
use crate::plan::{Provider, ReplyUse, ScriptUse};
use crate::protocol::model::{
    self, ApiError, Completion, ErrorResponse, History, ToolCall, Usage, signature, vendor,
};
use crate::protocol::{json, response};

pub(super) type Answer = Result<Response<Bytes>, ErrorResponse>;

pub(crate) struct RunningModel {
    pub(super) model: Model,
    conversations: Conversations,
    /// One for each reply.
    served: Box<[AtomicBool]>,
}

impl RunningModel {
    pub(super) fn new(model: Model) -> Self {
        let served = model.replies.iter().map(|_| AtomicBool::new(false)).collect();
        Self { model, conversations: Conversations::default(), served }
    }

    pub(crate) fn script_use(&self) -> ScriptUse {
        let of = |(reply, served): (&Reply, &AtomicBool)| ReplyUse {
            was_served: served.load(Ordering::Relaxed),
            is_conditional: reply.when.is_some() || reply.audience() != (None, None),
            calls_a_tool: !reply.calls.is_empty(),
        };
        self.model.replies.iter().zip(&self.served).map(of).collect()
    }

    /// `name` is the model that the request asks for.
    pub(super) fn reply(&self, provider: Provider, name: &str, uri: &Uri, body: &Value) -> Answer {
        let api = model::api(provider);
        let bad_request = |message| api.status_error(400, message);
        api.check_settings(body).map_err(bad_request)?;
        let history = api.history(body).map_err(bad_request)?;
        let input_tokens = model::estimate_tokens(body);
        self.check_signatures(provider, body)?;
        self.check_length(provider, input_tokens)?;
        let pick = |turn| Some((script::pick(&self.model.replies, name, &history, turn)?, turn));
        let (index, turn) = (self.conversations)
            .take_turn(&history, self.turns_in(&history, body), pick)
            .ok_or_else(|| bad_request(NO_REPLY_FITS))?;
        self.served[index].store(true, Ordering::Relaxed);
        let id = turns::reply_id(&history, turn);
        let completion = completion(&self.model.replies[index], id, name, body, input_tokens);
        let reply = api.reply(&completion);
        Ok(match api.asks_for_stream(uri.path(), body) {
            true => api.streamed_response(uri, body, reply),
            false => response::json(200, [], &reply),
        })
    }

    /// Shortens a history of the Responses API, and keeps its place in the script.
    pub(super) fn compact(&self, body: &Value) -> Answer {
        let api = model::api(Provider::OpenAiResponses);
        let history = api.history(body).map_err(|message| api.status_error(400, message))?;
        let turns = self.conversations.turns_so_far(&history, self.turns_in(&history, body));
        Ok(response::json(200, [], &vendor::compaction(body, turns)))
    }

    fn turns_in(&self, history: &History<'_>, body: &Value) -> usize {
        let compacted = vendor::turns_compacted(body);
        if !self.model.count_own_turns {
            return compacted + script::turns(&self.model.replies, history);
        }
        // An id still tells the turn when a call has been edited, or earlier turns dropped.
        let by_content = compacted + script::own_turns(&self.model.replies, history);
        match history.continues {
            Some(_) => by_content,
            None => by_content.max(turns::turns_by_ids(history)),
        }
    }

    /// A script with no thinking signs nothing, so any signature that it sees is another's.
    fn check_signatures(&self, provider: Provider, body: &Value) -> Result<(), ErrorResponse> {
        let replies = &self.model.replies;
        let was_signed = |call: &Value| {
            call["id"].as_str().is_none_or(|id| turns::turn_in(id).is_some())
                && script::is_signed(replies, json::text(&call["name"]), &call["args"])
        };
        let thinks = replies.iter().any(|reply| reply.thinking.is_some());
        thinks
            .then(|| signature::rejection(provider, body, &was_signed))
            .flatten()
            .map_or(Ok(()), Err)
    }

    fn check_length(&self, provider: Provider, tokens: u64) -> Result<(), ErrorResponse> {
        let Some(window) = self.model.context_window.filter(|window| tokens > *window) else {
            return Ok(());
        };
        let message = self.model.vendor.api().overflow_message(provider, tokens, window);
        Err(model::api(provider).error(ApiError::ContextOverflow).with_field("message", &message))
    }
}

const NO_REPLY_FITS: &str =
    "no scripted reply's `when`, `when_model` and `when_system` fit this request";

fn completion(reply: &Reply, id: String, model: &str, request: &Value, input: u64) -> Completion {
    let call = |(index, (name, arguments)): (usize, &(String, Value))| ToolCall {
        id: format!("call_{id}_{index}"),
        name: name.clone(),
        namespace: namespace_of(name, &request["tools"]),
        arguments: arguments.clone(),
    };
    let output = model::estimate_tokens(&json!([reply.thinking, reply.text, reply.calls]));
    Completion {
        calls: reply.calls.iter().enumerate().map(call).collect(),
        id,
        model: model.to_owned(),
        thinking: reply.thinking.clone(),
        text: reply.text.clone(),
        usage: Usage { input: Some(input), output: Some(output) },
    }
}

/// A client that declares a tool inside a namespace knows a call of it only by both names.
fn namespace_of(tool: &str, declared: &Value) -> Option<String> {
    let has_it = |tools: &Value| json::items(tools).iter().any(|it| it["name"] == tool);
    let group = json::items(declared).iter().find(|group| has_it(&group["tools"]))?;
    group["name"].as_str().filter(|_| !has_it(declared)).map(str::to_owned)
}
