//! Logs a request that hyper has refused by itself, or a check could pass on a log that lacks it.

use percent_encoding::percent_decode;

use super::request_line::RequestLine;
use crate::log::{Arrival, Identity, Method, RequestFacts};
use crate::plan::Dialect;
use crate::proxy::Recorder;
use crate::proxy::recorder::NewAttempt;

const LONGEST_METHOD: usize = 16;
const LONGEST_PATH: usize = 1024;
/// Past this, hyper answers 414.
const LONGEST_TARGET: usize = 65_534;

pub(super) struct Refusal {
    /// None if not even that could be made out.
    line: Option<RequestLine>,
    status: Option<u16>,
    /// It holds nothing of the request.
    cause: String,
}

impl Refusal {
    /// None if the error is no refusal, as when the client has left.
    pub(super) fn on_http1(error: &hyper::Error, line: Option<RequestLine>) -> Option<Self> {
        let status = match error.is_parse_too_large() {
            true if line.as_ref().is_some_and(|line| line.target.len() > LONGEST_TARGET) => 414,
            true => 431,
            false => 400,
        };
        error.is_parse().then(|| Self { line, status: Some(status), cause: error.to_string() })
    }

    pub(super) fn on_http2() -> Self {
        Self { line: None, status: None, cause: "invalid HTTP/2 head".to_owned() }
    }

    pub(super) fn log(self, recorder: &Recorder, dependency: usize, arrival: Arrival) {
        let (method, path) = self.line.as_ref().and_then(readable).unwrap_or_else(|| {
            ("UNKNOWN".parse().expect("it is a token"), "(unreadable)".to_owned())
        });
        let facts = RequestFacts {
            dependency: Some(dependency),
            dialect: Dialect::Http,
            identity: Identity::of_name("refused", &format!("{dependency} {method} {path}")),
            method: Method::Http(method),
            path: path.into(),
            reused_connection: arrival.connected.is_none(),
            ..RequestFacts::default()
        };
        let new = NewAttempt { arrival, facts, json: None };
        recorder.lock().admit_refused(new, self.status, self.cause);
    }
}

/// What does not look like a request line may be a piece of a body, which is never shown.
fn readable(RequestLine { method, target, .. }: &RequestLine) -> Option<(http::Method, String)> {
    let is_a_method = method.len() <= LONGEST_METHOD && method.iter().all(u8::is_ascii_uppercase);
    let path = target.split(|byte| b"?#".contains(byte)).next()?;
    let path = Some(&path[..path.len().min(LONGEST_PATH)]).filter(|it| it.starts_with(b"/"))?;
    let method = http::Method::from_bytes(method).ok().filter(|_| is_a_method)?;
    Some((method, percent_decode(path).decode_utf8_lossy().into()))
}
