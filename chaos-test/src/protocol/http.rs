//! The HTTP responses that faults make up, and the retry hints that responses carry.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use http::header::{CONTENT_TYPE, DATE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};
use serde_json::json;

use super::facts::Asked;
use crate::plan::{Fault, FaultKind, RetryHint, secs, whole_millis};

const FAULT_HEADER: &str = "x-agent-chaos-fault";
const RETRY_AFTER_MS: &str = "retry-after-ms";
const MALFORMED_JSON: &str = r#"{"chaos": "malformed", "value": [1, 2,"#;
/// Plain letters and digits, so that no escaping or encoding changes it.
pub(crate) const ERROR_PAGE_MARKER: &str = "chaostest7e1fpage";

/// Set by a mock server's catch-all, and taken off again by the proxy.
pub(crate) const MOCK_MARK_HEADER: &str = "x-chaos-test-catch-all";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MockMark {
    DefaultAnswer,
    Unmatched,
}

impl MockMark {
    pub(crate) fn value(self) -> &'static str {
        match self {
            Self::DefaultAnswer => "default",
            Self::Unmatched => "unmatched",
        }
    }
}

pub(crate) fn take_mock_mark(headers: &mut HeaderMap) -> Option<MockMark> {
    let value = headers.remove(MOCK_MARK_HEADER)?;
    [MockMark::DefaultAnswer, MockMark::Unmatched].into_iter().find(|mark| value == mark.value())
}

/// The response of a fault that answers in the upstream's place.
pub(crate) fn answer(fault: &Fault, _asked: &Asked, now: SystemTime) -> Response<Bytes> {
    let hinted = |mut response: Response<Bytes>, wait: Option<Duration>, form| {
        response.headers_mut().extend(wait.map(|wait| hint_header(wait, form, now)));
        response
    };
    let mut response = match &fault.kind {
        FaultKind::Error { status, body, headers, retry_after } => {
            let mut response = hinted(error(*status), *retry_after, RetryHint::Seconds);
            if let Some(body) = body {
                *response.body_mut() = Bytes::from(body.clone());
            }
            let valid = headers
                .iter()
                .filter_map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?)));
            response.headers_mut().extend(valid.collect::<HeaderMap>());
            response
        }
        FaultKind::RateLimit { retry_after, hint } => hinted(error(429), Some(*retry_after), *hint),
        FaultKind::Storm { retry_after, .. } => {
            hinted(error(429), *retry_after, RetryHint::Seconds)
        }
        FaultKind::MalformedJson => with_body(200, "application/json", MALFORMED_JSON),
        FaultKind::ErrorPage { status, size } => {
            with_body(*status, "text/html", error_page(*status, *size as usize))
        }
        FaultKind::AuthExpired => {
            let mut response = error(401);
            let challenge = HeaderValue::from_static(r#"Bearer error="invalid_token""#);
            response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
            response
        }
        _ => error(500),
    };
    response.headers_mut().insert(FAULT_HEADER, HeaderValue::from_static(fault.name()));
    response
}

fn with_body(status: u16, media_type: &'static str, body: impl Into<Bytes>) -> Response<Bytes> {
    let mut response = Response::new(body.into());
    *response.status_mut() = StatusCode::from_u16(status).expect("the plan has checked the status");
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}

fn reason(status: u16) -> &'static str {
    StatusCode::from_u16(status)
        .ok()
        .and_then(|status| status.canonical_reason())
        .unwrap_or("Error")
}

fn error(status: u16) -> Response<Bytes> {
    let body = json!({ "error": { "message": reason(status), "status": status, "type": "injected_fault" } });
    with_body(status, "application/json", body.to_string())
}

fn error_page(status: u16, size: usize) -> String {
    const END: &str = "</body></html>\n";
    let title = format!("{status} {}", reason(status));
    let mut page = format!(
        "<!DOCTYPE html>\n<html><head><title>{title} {ERROR_PAGE_MARKER}</title></head>\n<body><h1>{title}</h1>\n"
    );
    let line = format!(
        "<p>The gateway could not complete the request. Reference {ERROR_PAGE_MARKER}.</p>\n"
    );
    let room = size.saturating_sub(page.len() + END.len());
    page += &line.repeat(room / line.len());
    page += &" ".repeat(room % line.len());
    page + END
}

fn hint_header(wait: Duration, form: RetryHint, now: SystemTime) -> (HeaderName, HeaderValue) {
    let whole_seconds = |wait: Duration| wait.as_secs() + u64::from(wait.subsec_nanos() > 0);
    match form {
        RetryHint::Seconds => (RETRY_AFTER, whole_seconds(wait).into()),
        RetryHint::Millis => (HeaderName::from_static(RETRY_AFTER_MS), whole_millis(wait).into()),
        RetryHint::Date => {
            let then = (now + wait).duration_since(UNIX_EPOCH).unwrap_or_default();
            let date = httpdate::fmt_http_date(UNIX_EPOCH + secs(whole_seconds(then)));
            (RETRY_AFTER, date.parse().expect("a date is a header value"))
        }
    }
}

/// How long a response's headers ask the client to wait. `retry-after-ms` wins.
pub(crate) fn retry_hint(headers: &HeaderMap, now: SystemTime) -> Option<(Duration, RetryHint)> {
    let text = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let number = |name, per_second: f64| {
        Duration::try_from_secs_f64(text(name)?.parse::<f64>().ok()? / per_second).ok()
    };
    let date = |name| httpdate::parse_http_date(text(name)?).ok();
    let in_millis = number(RETRY_AFTER_MS, 1000.0).map(|wait| (wait, RetryHint::Millis));
    in_millis.or_else(|| Some((number(RETRY_AFTER.as_str(), 1.0)?, RetryHint::Seconds))).or_else(
        || {
            // A client may count from its own clock or from the server's; the shorter wait is enough.
            let from = date(DATE.as_str()).map_or(now, |sent| sent.max(now));
            let wait = date(RETRY_AFTER.as_str())?.duration_since(from).unwrap_or_default();
            Some((secs(wait.as_secs()), RetryHint::Date))
        },
    )
}
