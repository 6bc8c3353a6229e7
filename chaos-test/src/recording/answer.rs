//! The response that a replay gives: a recorded one, a model's closing text, or a refusal.

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;
use http::header::HOST;
use http::{HeaderMap, Request, Response, StatusCode, Uri};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::request_fields::{json_body, provider};
use super::secrets::STAND_IN;
use super::{Call, OWN_URL, headers};
use crate::plan::{Intercepted, words};
use crate::protocol::model::{self, Completion, Usage};
use crate::protocol::{mcp, response, sse};

const CLOSING_TEXT: &str = "I could not finish this task, so I am stopping here.";
const NOT_RECORDED: &str = "chaos-test: this request is not in the recording";
const TOKEN_FIELDS: [&str; 4] = ["access_token", "accessToken", "id_token", "token"];

pub(crate) struct Answer {
    pub(crate) response: Response<Bytes>,
    pub(crate) trailers: HeaderMap,
    /// Its body never ends.
    pub(crate) stays_open: bool,
}

impl From<Response<Bytes>> for Answer {
    fn from(response: Response<Bytes>) -> Self {
        Self { response, trailers: HeaderMap::new(), stays_open: false }
    }
}

/// The dependency's own proxy, if that is where the client sent the request. Else it is empty.
pub(super) fn own_url<B>(request: &Request<B>) -> String {
    let host = request.headers().get(HOST).and_then(|host| host.to_str().ok());
    let host = host.or(request.uri().authority().map(|it| it.as_str()));
    let is_intercepted = request.extensions().get::<Intercepted>().is_some();
    host.filter(|_| !is_intercepted).map_or(String::new(), |host| format!("http://{host}"))
}

/// `uses` counts this one. `new_ids` has the client's fresh ids by those that it was recorded with.
pub(super) fn recorded(
    call: &Call,
    asked: &Call,
    uses: u32,
    new_ids: &HashMap<String, String>,
    own_url: &str,
) -> Answer {
    let for_this_run = |text: &str| {
        let text =
            if own_url.is_empty() { text.to_owned() } else { text.replace(OWN_URL, own_url) };
        if new_ids.is_empty() { text } else { words::replace(&text, |it| new_ids.get(it).cloned()) }
    };
    // A client that renews a session or a token must get another, or it would seem to use the old one.
    let renewed = |text: String, stand_in: &str| match uses {
        2.. if stand_in.starts_with(STAND_IN) => {
            text.replacen(stand_in, &format!("{stand_in}-{uses}"), 1)
        }
        _ => text,
    };
    let body = match str::from_utf8(&call.response.body) {
        Ok(text) => {
            let text = with_the_id_of(asked, call, for_this_run(text));
            let json =
                (uses > 1 && text.contains(STAND_IN)).then(|| serde_json::from_str(&text).ok());
            let json: Value = json.flatten().unwrap_or_default();
            TOKEN_FIELDS
                .iter()
                .filter_map(|name| json[name].as_str())
                .fold(text, renewed)
                .into_bytes()
        }
        Err(_) => call.response.body.clone(),
    };
    let replayed =
        call.response.headers.iter().filter(|(name, _)| headers::is_replayed(name, &call.method));
    let replayed = replayed.map(|(name, value)| match &**name {
        mcp::SESSION_HEADER | "set-cookie" => {
            let stand_in = words::words(value).find(|word| word.starts_with(STAND_IN));
            (name, renewed(value.clone(), stand_in.unwrap_or_default()))
        }
        _ => (name, for_this_run(value)),
    });
    let mut response = Response::new(body.into());
    *response.status_mut() =
        StatusCode::from_u16(call.status).expect("it was checked when it was read");
    *response.headers_mut() = headers::to_map(replayed);
    let trailers = headers::to_map(&call.trailers);
    Answer { response, trailers, stays_open: call.stays_open }
}

/// Gives a JSON-RPC response the id of the request that it answers now.
fn with_the_id_of(asked: &Call, call: &Call, body: String) -> String {
    let id = |call| json_body(call).filter(mcp::is_message)?.get("id").cloned();
    let Some(new) = id(asked).filter(|new| Some(new) != id(call).as_ref()) else { return body };
    // Its result stays as it was spelt.
    let with_it = |message: &str| {
        let mut fields: BTreeMap<String, Box<RawValue>> = serde_json::from_str(message).ok()?;
        (!fields.contains_key("method")).then_some(())?;
        *fields.get_mut("id")? = to_raw_value(&new).ok()?;
        serde_json::to_string(&fields).ok()
    };
    if !headers::is_an_event_stream(&call.response.headers) {
        return with_it(&body).unwrap_or(body);
    }
    let event = |sse::Event { name, id, data, .. }| {
        sse::write(name.as_deref(), id.as_deref(), &with_it(&data).unwrap_or(data))
    };
    sse::events(body.as_bytes()).map(event).collect()
}

/// None unless the request is for a model.
pub(super) fn closing_text(asked: &Call) -> Option<Answer> {
    let (body, uri) = (json_body(asked)?, asked.url.parse::<Uri>().ok()?);
    let api = model::api(provider(asked, &body)?);
    let output = model::tokens_in(CLOSING_TEXT.len() as u64);
    let reply = api.reply(&Completion {
        id: "closing".to_owned(),
        model: body["model"].as_str().unwrap_or("recorded").to_owned(),
        thinking: None,
        text: Some(CLOSING_TEXT.to_owned()),
        calls: Vec::new(),
        usage: Usage { input: Some(model::estimate_tokens(&body)), output: Some(output) },
    });
    Some(Answer::from(match api.asks_for_stream(uri.path(), &body) {
        true => api.streamed_response(&uri, &body, reply),
        false => response::json(200, [], &reply),
    }))
}

/// It is one that no client retries.
pub(super) fn refusal(asked: &Call) -> Answer {
    let request = json_body(asked).filter(|it| mcp::is_message(it) && it.get("id").is_some());
    Answer::from(match request {
        Some(it) => {
            response::json(200, [], &mcp::error(&it["id"], mcp::INVALID_PARAMS, NOT_RECORDED))
        }
        None => response::json(400, [], &json!({ "error": { "message": NOT_RECORDED } })),
    })
}
