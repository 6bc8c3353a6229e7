//! Makes an earlier reply the answer to a later request.

use bytes::Bytes;
use http::Response;
use serde_json::Value;

use super::coding::Decoder;
use super::facts::RequestInfo;
use super::transform::{media_type, remove_body_headers};
use super::{json, mcp, model, sse};
use crate::plan::{Dialect, Fault, FaultKind};

const LARGEST_DECOMPRESSED: usize = 16 * 1024 * 1024;
/// The keys under which providers give the ids of a reply and of its tool calls.
const ID_KEYS: [&str; 4] = ["id", "call_id", "item_id", "responseId"];

/// `earlier` as the answer of this fault, or why it cannot be. `turn` differs for each request.
pub(crate) fn replay(
    fault: &Fault,
    request: &RequestInfo,
    earlier: Response<Bytes>,
    turn: usize,
) -> Result<Response<Bytes>, &'static str> {
    let rpc_id = &request.rpc_request()["id"];
    match request.dialect_for(fault) {
        Dialect::Model(provider) if fault.kind != FaultKind::StaleResponse => {
            let mut calls = 0;
            let again = edited(earlier, |message| {
                calls += model::api(provider).count_calls(message);
                renew_ids(message, turn);
            });
            again.filter(|_| calls > 0).ok_or("the previous reply has no tool call")
        }
        // A client drops a response that has another request's id.
        Dialect::Mcp if !rpc_id.is_null() => edited(earlier, |message| {
            if mcp::is_response(message) {
                json::set(message, "id", rpc_id.clone());
            }
        })
        .ok_or("the previous reply is not JSON"),
        _ => Ok(earlier),
    }
}

/// The response with its JSON changed, or that of each of its events.
fn edited(response: Response<Bytes>, mut edit: impl FnMut(&mut Value)) -> Option<Response<Bytes>> {
    let (mut head, sent) = response.into_parts();
    let body = Decoder::of(&head.headers)?.decode(sent, LARGEST_DECOMPRESSED).ok()?;
    let mut rewrite = |text: &[u8]| {
        let mut message = serde_json::from_slice(text).ok()?;
        edit(&mut message);
        Some(message.to_string())
    };
    let body = if media_type(&head.headers) == sse::MEDIA_TYPE {
        let event = |it: sse::Event| {
            rewrite(it.data.as_bytes()).map_or(it.raw.clone(), |data| it.with_data(&data))
        };
        sse::events(&body).flat_map(event).collect()
    } else {
        rewrite(&body)?.into()
    };
    remove_body_headers(&mut head.headers);
    Some(Response::from_parts(head, body))
}

fn renew_ids(value: &mut Value, turn: usize) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| renew_ids(item, turn)),
        Value::Object(fields) => {
            for (key, value) in fields {
                match (key.as_str(), value) {
                    // A tool's arguments may have ids of their own.
                    ("args" | "input", _) => {}
                    (key, Value::String(id)) if ID_KEYS.contains(&key) && !id.is_empty() => {
                        *id += &format!("_{turn}");
                    }
                    (_, value) => renew_ids(value, turn),
                }
            }
        }
        _ => {}
    }
}
