//! A request as a list of named values, in which neither order nor spelling counts.

use http::HeaderMap;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::form_urlencoded;

use super::message::split_bytes;
use super::{Call, headers};
use crate::log::Digest;
use crate::plan::Provider;
use crate::plan::words::without_ids;
use crate::protocol::{json, mcp, model};

/// Each name and its value. The first two are the method and the path.
pub(super) type Fields = Vec<(String, String)>;

pub(super) const PATH: &str = "the path";
/// The keys of a model request that say what is asked, and in what form the answer must come.
const CONVERSATION: [&str; 5] = ["contents", "input", "messages", "previous_response_id", "stream"];

fn path_and_query(call: &Call) -> (String, &str) {
    let target = call.split_url().1;
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    (percent_decode_str(if path.is_empty() { "/" } else { path }).decode_utf8_lossy().into(), query)
}

pub(super) fn json_body(call: &Call) -> Option<Value> {
    let body = &call.request.body;
    json::may_open_a_document(body).then(|| serde_json::from_slice(body).ok()).flatten()
}

pub(super) fn provider(call: &Call, body: &Value) -> Option<Provider> {
    let path = call.split_url().1.split('?').next()?;
    model::recognise(path, &HeaderMap::new(), Some(body)).filter(|_| call.method == "POST")
}

pub(super) fn of(call: &Call) -> Fields {
    let (path, query) = path_and_query(call);
    let mut fields = vec![("the method".to_owned(), call.method.clone()), (PATH.to_owned(), path)];
    add_pairs("query parameter", query.as_bytes(), &mut fields);
    let matched =
        call.request.headers.iter().filter(|(name, _)| headers::MATCHED.contains(&&***name));
    fields.extend(matched.map(|(name, value)| (format!("header {name}"), value.clone())));
    let (body, media_type) = (&call.request.body, call.request.headers.get("content-type"));
    let media_type = media_type.map_or("", String::as_str);
    if let Some(mut json) = json_body(call) {
        // A client counts its requests, so a retry has another id.
        if mcp::is_message(&json) {
            json::remove(&mut json, "id");
            for (pointer, key) in
                [("/params/_meta", "progressToken"), ("/params/clientInfo", "version")]
            {
                if let Some(object) = json.pointer_mut(pointer) {
                    json::remove(object, key);
                }
            }
        }
        add_json(&mut String::new(), &json, &mut fields);
    } else if media_type.starts_with("application/x-www-form-urlencoded") {
        add_pairs("form field", body, &mut fields);
    } else if !body.is_empty() {
        fields.push(("the body".to_owned(), plain_body(body, media_type)));
    }
    fields
}

/// Without a multipart boundary. Bytes that are no text get a digest with spaces between its
/// digits, so that it is not taken for an id and masked.
fn plain_body(body: &[u8], media_type: &str) -> String {
    let text = |part: &[u8]| match str::from_utf8(part) {
        Ok(text) => text.to_owned(),
        Err(_) => Digest::of(part).to_string().chars().flat_map(|digit| [digit, ' ']).collect(),
    };
    let boundary = media_type.split_once("boundary=").and_then(|(_, it)| it.split(';').next());
    let boundary = boundary.unwrap_or_default().trim().trim_matches('"');
    split_bytes(body, boundary).into_iter().map(text).collect()
}

fn add_pairs(kind: &str, encoded: &[u8], fields: &mut Fields) {
    let pairs = form_urlencoded::parse(encoded);
    let mut pairs =
        Fields::from_iter(pairs.map(|(name, it)| (format!("{kind} {name}"), it.into())));
    pairs.sort_by(|(one, _), (other, _)| one.cmp(other));
    fields.append(&mut pairs);
}

fn add_json(pointer: &mut String, json: &Value, fields: &mut Fields) {
    let mut children: Vec<(String, &Value)> = match json {
        Value::Object(map) => map.iter().map(|(key, value)| (key.clone(), value)).collect(),
        _ => json::items(json).iter().enumerate().map(|(at, it)| (at.to_string(), it)).collect(),
    };
    // Another crate may have switched on serde_json's `preserve_order`.
    if json.is_object() {
        children.sort_by(|(one, _), (other, _)| one.cmp(other));
    }
    if children.is_empty() {
        let value = json.as_str().map_or_else(|| json.to_string(), |text| format!("\"{text}"));
        fields.push((pointer.clone(), value));
    }
    for (key, child) in children {
        let length = pointer.len();
        pointer.extend(["/", &key]);
        add_json(pointer, child, fields);
        pointer.truncate(length);
    }
}

/// What the requests of one piece of code share: the method, the path but for its ids, and the
/// operation.
pub(super) fn route(fields: &Fields) -> Vec<String> {
    let is_a_number = |segment: &&str| segment.starts_with(|it: char| it.is_ascii_digit());
    let path = without_ids(&fields[1].1);
    let path =
        Vec::from_iter(path.split('/').map(|it| if is_a_number(&it) { "*" } else { it })).join("/");
    let is_rpc = fields.iter().any(|(name, _)| name == "/jsonrpc");
    let operation = fields.iter().filter(|(name, _)| {
        is_rpc && matches!(&**name, "/method" | "/params/name")
            || name.starts_with("header ") && (name.ends_with("action") || name.ends_with("target"))
    });
    [fields[0].1.clone(), path].into_iter().chain(operation.map(|(_, it)| it.clone())).collect()
}

/// For a request to a model: what was said, without the system prompt and the settings.
pub(super) fn conversation(call: &Call) -> Option<Fields> {
    let mut json = json_body(call)?;
    provider(call, &json)?;
    let body = json.as_object_mut()?;
    body.retain(|key, _| CONVERSATION.contains(&&**key));
    for turns in body.values_mut().filter_map(Value::as_array_mut) {
        turns.retain(|turn| turn["role"] != "system" && turn["role"] != "developer");
    }
    // Gemini has the model's name in its path.
    let operation = path_and_query(call).0.rsplit(['/', ':']).next()?.to_owned();
    let mut fields = vec![("the operation".to_owned(), operation)];
    add_json(&mut String::new(), &json, &mut fields);
    Some(fields)
}
