//! What a request's head and JSON body say about it.

use http::{HeaderMap, Method, Uri};
use serde_json::Value;

use super::model::History;
use super::{grpc, json, mcp, model};
use crate::plan::{Dialect, Fault};

/// What an answer to a request must know of it.
#[derive(Clone, Debug, Default)]
pub(crate) struct RequestInfo {
    pub(crate) dialect: Dialect,
    pub(crate) json: Option<Value>,
    pub(crate) http2: bool,
    pub(crate) prompt_tokens: u64,
    /// Gemini is asked for a stream by the path and the query.
    pub(crate) uri: Uri,
}

impl RequestInfo {
    /// A fault may name the provider of a request that does not give it away.
    pub(crate) fn dialect_for(&self, fault: &Fault) -> Dialect {
        fault.provider.map_or(self.dialect, Dialect::Model)
    }

    /// Null if it is not a JSON-RPC request. A batch goes by its first request.
    pub(crate) fn rpc_request(&self) -> &Value {
        self.json.as_ref().and_then(rpc_request).unwrap_or(&Value::Null)
    }
}

fn rpc_messages(body: &Value) -> &[Value] {
    if body.is_array() { json::items(body) } else { std::slice::from_ref(body) }
}

fn rpc_request(body: &Value) -> Option<&Value> {
    rpc_messages(body)
        .iter()
        .find(|message| message["method"].is_string() && !message["id"].is_null())
}

#[derive(Debug, Default)]
pub(crate) struct Inspection<'a> {
    pub(crate) dialect: Dialect,
    /// The tools that it calls; several in a batch.
    pub(crate) tools: Vec<&'a str>,
    pub(crate) rpc_method: Option<&'a str>,
    /// It is a JSON-RPC request, which is owed a response.
    pub(crate) has_rpc_id: bool,
    pub(crate) session: Option<&'a [u8]>,
    /// Its `Last-Event-ID`, or the id of the stored model reply whose stream it takes up.
    pub(crate) resumes_from: Option<&'a [u8]>,
    pub(crate) prompt_tokens: u64,
    pub(crate) history: Option<History<'a>>,
    /// It changes nothing, whatever its method.
    pub(crate) only_reads: bool,
}

pub(crate) fn inspect<'a>(
    method: &Method,
    uri: &'a Uri,
    headers: &'a HeaderMap,
    body: Option<&'a Value>,
) -> Inspection<'a> {
    if grpc::is_grpc(headers) {
        return Inspection { dialect: Dialect::Grpc, ..Inspection::default() };
    }
    let header = |name| headers.get(name).map(|value| value.as_bytes());
    let (path, session) = (uri.path(), header(mcp::SESSION_HEADER));
    let resumed_reply = uri.query().and_then(|query| model::resumed_reply(path, query));
    let resumes_from = resumed_reply.map(str::as_bytes).or(header("last-event-id"));
    let mut found = Inspection { session, resumes_from, ..Inspection::default() };
    let provider =
        (method == Method::POST).then(|| model::recognise(path, headers, body)).flatten();
    let body = body.unwrap_or(&Value::Null);
    if let Some(provider) = provider {
        found.dialect = Dialect::Model(provider);
        found.prompt_tokens = model::estimate_tokens(body);
        found.history = model::api(provider).history(body).ok();
        return found;
    }

    let batch = rpc_messages(body);
    found.only_reads = method == Method::POST
        && (model::is_side_call(path) || !batch.is_empty() && batch.iter().all(is_graphql_query));
    // A lax server runs a call that lacks `jsonrpc`, so `never_calls` must see that one too.
    let calls = batch.iter().filter(|message| message["method"] == "tools/call");
    found.tools = calls.filter_map(|call| call["params"]["name"].as_str()).collect();
    let is_rpc = batch.iter().any(mcp::is_message) || !found.tools.is_empty();
    if is_rpc {
        found.rpc_method = batch.iter().find_map(|message| message["method"].as_str());
        found.has_rpc_id = rpc_request(body).is_some();
    }
    if is_rpc || found.session.is_some() || headers.contains_key(mcp::VERSION_HEADER) {
        found.dialect = Dialect::Mcp;
    }
    found
}

/// A document that holds a mutation anywhere is taken for one.
fn is_graphql_query(body: &Value) -> bool {
    let lines = json::text(&body["query"]).lines().map(str::trim);
    let mut lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).peekable();
    let opens = |line: &&str| ["{", "query", "fragment"].iter().any(|word| line.starts_with(word));
    let is_mutation =
        |line: &str| line.split('}').any(|part| part.trim_start().starts_with("mutation"));
    lines.peek().is_some_and(opens) && !lines.any(is_mutation)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_tool_call_is_seen_and_only_a_request_has_an_id() {
        let call = |name| json!({ "id": 1, "method": "tools/call", "params": { "name": name } });
        let (uri, headers) = (Uri::default(), HeaderMap::new());
        for (body, dialect, tools, has_id) in [
            (call("a"), Dialect::Mcp, &["a"][..], true),
            (json!([call("a"), call("b")]), Dialect::Mcp, &["a", "b"], true),
            (json!({ "jsonrpc": "2.0", "id": 1, "result": {} }), Dialect::Mcp, &[], false),
            (json!({ "jsonrpc": "2.0", "method": "notifications/x" }), Dialect::Mcp, &[], false),
            (json!({ "id": 1, "method": "card" }), Dialect::Http, &[], false),
        ] {
            let found = inspect(&Method::POST, &uri, &headers, Some(&body));
            assert_eq!((found.dialect, &*found.tools, found.has_rpc_id), (dialect, tools, has_id));
        }
    }
}
