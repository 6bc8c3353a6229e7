//! Reads a route of a `mock` dependency.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

use super::{Files, target, text_pairs, valid};
use crate::mock::Handler;
use crate::plan::error::response_header;
use crate::protocol::sse;
use crate::scenario::problem::Problem;
use crate::scenario::route::Route;
use crate::scenario::tree::Node;

const JSON: &str = "application/json";
const TEXT: &str = "text/plain; charset=utf-8";

pub(super) fn route(node: &Node, files: &Files) -> Result<Handler, Problem> {
    let target = node.required("request", target)?;
    let status = node.optional("status", Node::integer)?.unwrap_or(200);
    let mut headers = text_pairs(node.entries_of("headers"))?;
    valid(headers.iter().try_for_each(|(name, value)| response_header(name, value)), node)?;
    let body = body(node, files)?;
    let fits = body.is_none() || !matches!(status, 204 | 304);
    node.require(fits, "status", "a response with this status has no body")?;
    let is_typed = headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type"));
    if let Some((_, content_type)) = body.as_ref().filter(|_| !is_typed) {
        headers.push(("content-type".to_owned(), (*content_type).to_owned()));
    }
    let body = body.map(|(bytes, _)| bytes).unwrap_or_default();
    Ok(Handler::Responder(Arc::new(Route { target, status, headers, body })))
}

fn body(node: &Node, files: &Files) -> Result<Option<(Bytes, &'static str)>, Problem> {
    Ok(if let Some(json) = node.entry("json") {
        Some((json.value.json_text().into(), JSON))
    } else if let Some(text) = node.optional("body", Node::owned_text)? {
        Some((text.into(), TEXT))
    } else if let Some(name) = node.optional("file", Node::text)? {
        Some((files.contents(node, "file")?, content_type_of(Path::new(name))))
    } else {
        let event = |data: &Node| sse::write(None, None, &data.text_or_json());
        let stream = |events: &Node| events.items().iter().map(event).collect::<String>();
        node.get("sse").map(|events| (stream(events).into(), sse::MEDIA_TYPE))
    })
}

fn content_type_of(file: &Path) -> &'static str {
    match file.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("json") => JSON,
        Some("jsonl" | "ndjson") => "application/x-ndjson",
        Some("sse") => sse::MEDIA_TYPE,
        Some("txt") => TEXT,
        Some("html") => "text/html",
        Some("csv") => "text/csv",
        Some("xml") => "application/xml",
        _ => "application/octet-stream",
    }
}
