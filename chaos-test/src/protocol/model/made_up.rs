//! The replies that faults make up in a model's place.

use bytes::Bytes;
use http::{Response, Uri};
use serde_json::{Value, json};

use super::{Completion, ModelApi, ToolCall, Usage};
use crate::protocol::response;

pub(crate) const UNKNOWN_TOOL: &str = "chaos_test_unknown_tool";

fn reply(api: &dyn ModelApi, model: &str, text: Option<String>, calls: Vec<ToolCall>) -> Value {
    let (id, usage) = ("chaos_test".to_owned(), Usage { input: Some(0), output: Some(0) });
    api.reply(&Completion { id, model: model.to_owned(), thinking: None, text, calls, usage })
}

/// A reply whose text is empty, or that has no place for any, streamed if the request asks for that.
pub(crate) fn empty(
    api: &dyn ModelApi,
    uri: &Uri,
    request: &Value,
    has_a_choice: bool,
) -> Response<Bytes> {
    let model = request["model"].as_str().unwrap_or("chaos-test");
    let mut reply = reply(api, model, Some(String::new()), Vec::new());
    if !has_a_choice {
        api.drop_choices(&mut reply);
    }
    match api.asks_for_stream(uri.path(), request) {
        true => api.streamed_response(uri, request, reply),
        false => response::json(200, [], &reply),
    }
}

/// What stands in for a reply that calls no tool.
pub(crate) fn call_of_an_unknown_tool(api: &dyn ModelApi, original: &Value) -> Value {
    let model = original["model"].as_str().or(original["modelVersion"].as_str());
    let (id, name) = ("call_chaos_test".to_owned(), UNKNOWN_TOOL.to_owned());
    let call = ToolCall { id, name, namespace: None, arguments: json!({}) };
    let mut reply = reply(api, model.unwrap_or_default(), None, vec![call]);
    // A server that keeps the history must find the reply by its id.
    crate::protocol::json::overlay(&mut reply, original, |key, _| key == "id");
    reply
}
