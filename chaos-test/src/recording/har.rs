//! Reads HAR 1.2, as browsers and proxies write it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use url::form_urlencoded::Serializer;
use url::{Position, Url};

use super::lines::json_problem;
use super::{Call, Headers, Message, headers};

#[derive(Deserialize)]
struct Har {
    log: Log,
}

#[derive(Deserialize)]
struct Log {
    entries: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    request: Request,
    response: Response,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    method: String,
    url: String,
    #[serde(default)]
    headers: Vec<Pair>,
    post_data: Option<Content>,
}

#[derive(Deserialize)]
struct Response {
    /// 0 or less if there was none.
    status: i32,
    #[serde(default)]
    headers: Vec<Pair>,
    content: Option<Content>,
}

/// Its text has no content coding, whatever the headers say.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Content {
    mime_type: Option<String>,
    text: Option<String>,
    encoding: Option<String>,
    params: Vec<Pair>,
    size: Option<f64>,
}

#[derive(Deserialize)]
struct Pair {
    name: String,
    #[serde(default)]
    value: String,
}

/// The calls still have their secrets. The error starts with the line or the entry.
pub(super) fn read(text: &str) -> Result<Vec<Call>, String> {
    let har: Har = serde_json::from_str(text)
        .map_err(|error| format!("line {}: {}", error.line(), json_problem(&error)))?;
    let calls = har.log.entries.into_iter().zip(1..).map(|(entry, number): (_, u64)| {
        let place = format!("entry {number}");
        call(entry, place.clone()).map_err(|problem| format!("{place}: {problem}"))
    });
    calls.filter_map(Result::transpose).collect()
}

/// None for what is no answered HTTP request, such as a `data:` URL or a WebSocket.
fn call(Entry { request, response }: Entry, place: String) -> Result<Option<Call>, String> {
    let url = Url::parse(&request.url).map_err(|cause| format!("its URL is not valid: {cause}"))?;
    let is_http = matches!(url.scheme(), "http" | "https") && request.method != "CONNECT";
    let Some(status) = u16::try_from(response.status).ok().filter(|it| is_http && *it >= 200)
    else {
        return Ok(None);
    };
    // A browser leaves out large bodies, and an empty one in their place would be a wrong answer.
    let is_left_out = |it: &Content| it.text.is_none() && it.size.is_some_and(|size| size > 0.0);
    if status < 300
        && request.method != "HEAD"
        && response.content.as_ref().is_some_and(is_left_out)
    {
        return Ok(None);
    }
    let call = Call {
        method: request.method,
        url: format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterQuery]),
        request: message(&request.headers, request.post_data)?,
        status,
        response: message(&response.headers, response.content)?,
        place,
        ..Call::default()
    };
    call.validate().map(|()| Some(call))
}

fn message(pairs: &[Pair], content: Option<Content>) -> Result<Message, String> {
    let Content { mime_type, text, encoding, params, .. } = content.unwrap_or_default();
    let mut headers: Headers = headers::collect(pairs.iter().map(|it| (&*it.name, &it.value)));
    let body = match text {
        Some(text) if encoding.as_deref() == Some("base64") => {
            STANDARD.decode(text).map_err(|_| "a body is not valid base64")?
        }
        Some(text) => text.into_bytes(),
        None => {
            let pairs = params.iter().map(|it| (&it.name, &it.value));
            Serializer::new(String::new()).extend_pairs(pairs).finish().into_bytes()
        }
    };
    if let Some(media_type) = mime_type.filter(|it| it.contains('/') && !body.is_empty()) {
        headers.entry("content-type".to_owned()).or_insert(media_type);
    }
    Ok(Message { headers, body })
}
