//! Reads a route of a scripted dependency.

use std::path::Path;

use super::{Files, target, text_pairs, valid};
use crate::protocol::sse;
use crate::scenario::problem::Problem;
use crate::scenario::tree::Node;
use crate::{MockEvent, MockResponse, MockRoute};

pub(super) fn route(node: &Node, files: &Files) -> Result<MockRoute, Problem> {
    let request = node.required("request", target)?;
    let only = response(node, None, files)?;
    let in_turn = node.each("responses", |own| response(own, Some(node), files))?;
    Ok(MockRoute::responses(request, if in_turn.is_empty() { vec![only] } else { in_turn }))
}

/// One of a route's `responses` has the route's status and headers, unless it gives its own.
fn response(node: &Node, route: Option<&Node>, files: &Files) -> Result<MockResponse, Problem> {
    let status = node.get("status").or(route.and_then(|route| route.get("status")));
    let mut response = MockResponse::new().status(status.map_or(Ok(200), Node::integer)?);
    let own = text_pairs(node.entries_of("headers"))?;
    let mut shared = text_pairs(route.map_or(&[], |route| route.entries_of("headers")))?;
    shared.retain(|(name, _)| !own.iter().any(|(other, _)| other.eq_ignore_ascii_case(name)));
    for (name, value) in shared.into_iter().chain(own) {
        response = response.header(name, value);
    }
    let response = with_body(response, node, files)?;
    valid(response.validate(), node).map(|()| response)
}

fn with_body(response: MockResponse, node: &Node, files: &Files) -> Result<MockResponse, Problem> {
    Ok(if let Some(json) = node.entry("json") {
        response.typed_body(json.value.json_text().into(), MockResponse::JSON)
    } else if let Some(text) = node.optional("body", Node::text)? {
        response.body(text)
    } else if let Some(name) = node.optional("file", Node::text)? {
        response.typed_body(files.contents(node, "file")?, content_type_of(Path::new(name)))
    } else if let Some(stream) = node.get("sse") {
        match stream.is_list() {
            true => response.sse(stream.items().iter().map(Node::text_or_json)),
            false => response.sse(stream.each("events", event)?),
        }
    } else {
        response
    })
}

fn event(node: &Node) -> Result<MockEvent, Problem> {
    let event = MockEvent::data(node.required("data", |data| Ok(data.text_or_json()))?);
    let event = node.optional("id", Node::text)?.into_iter().fold(event, MockEvent::id);
    let event = node.optional("event", Node::text)?.into_iter().fold(event, MockEvent::event);
    let event = node.optional("retry", Node::duration)?.into_iter().fold(event, MockEvent::retry);
    valid(event.validate(), node).map(|()| event)
}

fn content_type_of(file: &Path) -> &'static str {
    match file.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("json") => MockResponse::JSON,
        Some("jsonl" | "ndjson") => "application/x-ndjson",
        Some("sse") => sse::MEDIA_TYPE,
        Some("txt") => MockResponse::TEXT,
        Some("html") => "text/html",
        Some("csv") => "text/csv",
        Some("xml") => "application/xml",
        _ => MockResponse::BINARY,
    }
}
