//! Our own format: JSON Lines, with a first line, one line for each call, and a last line.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::json_layout::{indent_of, indented, on_one_line};
use super::{Call, Headers, LARGEST, Message, Traffic, headers, secrets};
use crate::plan::{STDIO_METHOD, STDIO_PATH};
use crate::protocol::sse;

/// The key of the first line that holds the version.
pub(super) const MARK: &str = "chaos_test_recording";
const VERSION: u64 = 1;
/// Without it, a file that was cut between two lines would look whole.
const LAST_LINE: &str = r#"{"end":true}"#;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct CallLine {
    #[serde(skip_serializing_if = "Option::is_none")]
    dependency: Option<String>,
    method: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
    #[serde(default, skip_serializing_if = "Content::is_empty")]
    request: Content,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<u16>,
    #[serde(default)]
    response: Content,
    #[serde(default, skip_serializing_if = "Headers::is_empty")]
    trailers: Headers,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    stays_open: bool,
}

/// At most one of `json`, `events`, `text` and `base64` is given.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Content {
    #[serde(default, skip_serializing_if = "Headers::is_empty")]
    headers: Headers,
    #[serde(skip_serializing_if = "Option::is_none")]
    json: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    indent: Option<u8>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    newline: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    events: Option<Vec<Event>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    base64: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Event {
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    json: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
}

/// An object or a list that fits on a line as it is.
fn raw_json(text: &str) -> Option<Box<RawValue>> {
    let fits =
        text.starts_with(['{', '[']) && text.trim_end() == text && !text.contains(['\n', '\r']);
    fits.then(|| RawValue::from_string(text.to_owned()).ok()).flatten()
}

impl Content {
    fn of(Message { headers, body }: &Message) -> Self {
        let blank = Self { headers: headers.clone(), ..Self::default() };
        let text = match str::from_utf8(body) {
            Ok("") => return blank,
            Ok(text) if !text.contains('\0') => text,
            _ => return Self { base64: Some(STANDARD.encode(body)), ..blank },
        };
        if headers::is_an_event_stream(headers) && text.ends_with(['\n', '\r']) {
            let event = |sse::Event { name, id, data, .. }| {
                let json = raw_json(&data);
                Event { event: name, id, text: json.is_none().then_some(data), json }
            };
            return Self { events: Some(sse::events(body).map(event).collect()), ..blank };
        }
        let (bare, newline) = text.strip_suffix('\n').map_or((text, false), |bare| (bare, true));
        let indent = indent_of(bare);
        match raw_json(&if indent.is_some() { on_one_line(bare) } else { bare.to_owned() }) {
            json @ Some(_) => Self { json, indent, newline, ..blank },
            None => Self { text: Some(text.to_owned()), ..blank },
        }
    }

    fn is_empty(&self) -> bool {
        self.headers.is_empty() && self.bodies() == 0
    }

    fn bodies(&self) -> usize {
        let given = [
            self.json.is_some(),
            self.events.is_some(),
            self.text.is_some(),
            self.base64.is_some(),
        ];
        given.into_iter().filter(|is_given| *is_given).count()
    }

    /// `room` is how much more the file's bodies may take up.
    fn into_message(self, room: &mut usize) -> Result<Message, String> {
        const TOO_LARGE: &str = "the bodies are larger than the limit on a recording";
        if self.bodies() > 1 {
            return Err("a body is given in more than one form".to_owned());
        }
        let Self { headers, json, indent, newline, events, text, base64 } = self;
        let json = json.map(|json| match indent {
            Some(indent) => indented(json.get(), indent.into(), *room).ok_or(TOO_LARGE),
            None => Ok(json.get().to_owned()),
        });
        let json = json.transpose()?.map(|json| if newline { json + "\n" } else { json });
        let event = |Event { event, id, json, text }: &Event| {
            let data = json.as_ref().map(|it| it.get()).or(text.as_deref()).unwrap_or_default();
            sse::write(event.as_deref(), id.as_deref(), data)
        };
        let text = json.or(text).or(events.map(|all| all.iter().map(event).collect()));
        let body = match base64 {
            Some(base64) => STANDARD.decode(base64).map_err(|_| "`base64` is not valid base64")?,
            None => text.unwrap_or_default().into_bytes(),
        };
        *room = room.checked_sub(body.len()).ok_or(TOO_LARGE)?;
        let pairs = headers.iter().map(|(name, value)| (&**name, value));
        Ok(Message { headers: headers::collect(pairs), body })
    }
}

pub(super) fn write(Traffic { variables, calls, .. }: &Traffic) -> String {
    let line = |call: &Call| {
        let has_a_head = !call.is_over_stdio();
        let line = CallLine {
            dependency: call.dependency.clone(),
            method: call.method.clone(),
            url: has_a_head.then(|| call.url.clone()),
            request: Content::of(&call.request),
            status: has_a_head.then_some(call.status),
            response: Content::of(&call.response),
            trailers: call.trailers.clone(),
            stays_open: call.stays_open,
        };
        serde_json::to_string(&line).expect("it holds only text") + "\n"
    };
    let first = json!({ MARK: VERSION, "variables": variables });
    format!("{first}\n{}{LAST_LINE}\n", calls.iter().map(line).collect::<String>())
}

/// The error starts with the line. It quotes nothing of the file.
pub(super) fn read(text: &str) -> Result<Traffic, String> {
    let mut lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    let (first, mut last) = lines.next().unwrap_or_default();
    let variables = first_line(first).map_err(|problem| format!("line {last}: {problem}"))?;
    let (mut calls, mut room) = (Vec::new(), LARGEST);
    while let Some((line, number)) = lines.next() {
        if line.len() < 64 && on_one_line(line) == LAST_LINE {
            return match lines.next() {
                Some((_, number)) => Err(format!("line {number}: it comes after the last line")),
                None => Ok(Traffic { variables, calls, warnings: Vec::new() }),
            };
        }
        let place = format!("line {number}");
        let call = call(line, &mut room).map_err(|problem| format!("{place}: {problem}"))?;
        calls.push(Call { place, ..call });
        last = number;
    }
    Err(format!("line {last}: the file is cut short here; a recording ends with {LAST_LINE}"))
}

fn first_line(line: &str) -> Result<Vec<String>, String> {
    let first: Value = serde_json::from_str(line).map_err(|error| json_problem(&error))?;
    match first[MARK].as_u64() {
        Some(VERSION) => {}
        Some(newer @ 2..) => {
            return Err(format!(
                "it is of version {newer}, which needs a newer chaos-test than this"
            ));
        }
        _ => return Err(format!("`{MARK}` must be {VERSION}")),
    }
    // Any other name, such as `LD_PRELOAD`, would let a file change what a program does.
    let name =
        |name: &Value| name.as_str().filter(|it| secrets::is_a_secret_name(it)).map(str::to_owned);
    let names = crate::protocol::json::items(&first["variables"]).iter().map(name);
    names
        .collect::<Option<_>>()
        .ok_or("`variables` may name only secrets, such as API_KEY".to_owned())
}

fn call(line: &str, room: &mut usize) -> Result<Call, String> {
    // A line that is cut short may seem to have an unknown key.
    serde_json::from_str::<IgnoredAny>(line).map_err(|error| json_problem(&error))?;
    let CallLine { dependency, method, url, request, status, response, trailers, stays_open } =
        serde_json::from_str(line).map_err(|error| json_problem(&error))?;
    let (url, status) = match (url, status) {
        _ if method == STDIO_METHOD => (STDIO_PATH.to_owned(), 200),
        (Some(url), Some(status)) => (url, status),
        _ => return Err("a call needs a `url` and a `status`".to_owned()),
    };
    let (request, response) = (request.into_message(room)?, response.into_message(room)?);
    let place = String::new();
    let call =
        Call { dependency, method, url, request, status, response, trailers, stays_open, place };
    call.validate().map(|()| call)
}

/// serde's own words for a wrong value would quote it.
pub(super) fn json_problem(error: &serde_json::Error) -> String {
    let (whole, column) = (error.to_string(), error.column());
    let words = whole.rsplit_once(" at line ").map_or(&*whole, |(words, _)| words);
    match words.rsplit_once(", expected ") {
        _ if error.is_eof() => "the file is cut short here".to_owned(),
        _ if error.is_syntax() => format!("it is not JSON at column {column}: {words}"),
        Some((_, expected)) => format!("before column {column}, expected {expected}"),
        None => words.to_owned(),
    }
}
