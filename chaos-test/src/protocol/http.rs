//! The HTTP responses that faults make up, and the retry hints that responses carry.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use http::header::{CONTENT_RANGE, DATE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};

use super::facts::RequestInfo;
use super::model::{self, ApiError, made_up};
use super::{grpc, mcp, response};
use crate::plan::{
    Dialect, Fault, FaultKind, Provider, RetryHint, VENDOR_HINTS, secs, whole_millis,
};

const FAULT_HEADER: &str = "x-agent-chaos-fault";
const RETRY_AFTER_MS: &str = "retry-after-ms";
pub(super) const MALFORMED_JSON: &str = r#"{"chaos": "malformed", "value": [1, 2,"#;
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
pub(crate) fn answer(fault: &Fault, request: &RequestInfo, now: SystemTime) -> Response<Bytes> {
    let provider = match request.dialect_for(fault) {
        Dialect::Model(provider) => Some(provider),
        _ => None,
    };
    let failing = |status, wait: Option<Duration>, form: RetryHint| {
        let wait = wait
            .map(|wait| if form == RetryHint::Seconds { secs(whole_seconds(wait)) } else { wait });
        let binding = wait.filter(|_| form.is_binding());
        let cause = ApiError::Status { status, message: reason(status), wait: binding };
        let mut response =
            provider.map_or_else(|| error(status), |provider| model_error(provider, cause));
        // Gemini gives its wait in the body alone.
        if provider != Some(Provider::Gemini) || form != RetryHint::Seconds {
            response.headers_mut().extend(wait.map(|wait| hint_header(wait, form, now)));
        }
        response
    };
    let of_model = |cause| model_error(provider.unwrap_or(Provider::OpenAi), cause);
    let call = request.rpc_request();
    let rpc_error =
        |status, code| response::json(status, [], &mcp::standard_error(&call["id"], code));
    let is_grpc = request.dialect == Dialect::Grpc;
    let grpc_failure = |code, wait: Option<Duration>| {
        let forbids = (fault.retryable == Some(false)).then_some(-1);
        grpc::failure(code, forbids.or(wait.map(|wait| whole_millis(wait) as i64)))
    };
    let mut response = match &fault.kind {
        // A gRPC client reads no `Retry-After`.
        FaultKind::RateLimit { retry_after: wait, .. }
        | FaultKind::Storm { retry_after: Some(wait), .. }
            if is_grpc =>
        {
            grpc_failure(grpc::RESOURCE_EXHAUSTED, Some(*wait))
        }
        // It reads these statuses as UNAVAILABLE.
        FaultKind::Error { status: 429 | 502..=504, retry_after: Some(wait), headers, .. }
            if is_grpc =>
        {
            let mut response = grpc_failure(grpc::UNAVAILABLE, Some(*wait));
            response.headers_mut().extend(header_map(headers));
            response
        }
        FaultKind::Error { status, body, headers, retry_after, .. } => {
            let mut response = failing(*status, *retry_after, RetryHint::Seconds);
            if let Some(body) = body {
                *response.body_mut() = Bytes::from(body.clone());
                let hint = retry_after.map(|wait| hint_header(wait, RetryHint::Seconds, now));
                response.headers_mut().extend(hint.into_iter().collect::<HeaderMap>());
            }
            response.headers_mut().extend(header_map(headers));
            response
        }
        FaultKind::RateLimit { retry_after, hint } => failing(429, Some(*retry_after), *hint),
        FaultKind::Storm { retry_after, .. } => failing(429, *retry_after, RetryHint::Seconds),
        FaultKind::MalformedJson => with_body(200, "application/json", MALFORMED_JSON),
        FaultKind::EmptyBody => with_body(200, "application/json", ""),
        FaultKind::ErrorAs200 => {
            let error = failing(500, None, RetryHint::Seconds);
            with_body(200, "application/json", error.into_body())
        }
        FaultKind::ErrorPage { status, size } => {
            with_body(*status, "text/html", error_page(*status, *size as usize))
        }
        FaultKind::AuthExpired => {
            let mut response = failing(401, None, RetryHint::Seconds);
            let challenge = HeaderValue::from_static(r#"Bearer error="invalid_token""#);
            response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
            response
        }
        FaultKind::LlmOverloaded => of_model(ApiError::Overloaded),
        FaultKind::LlmQuotaExhausted => of_model(ApiError::QuotaExhausted),
        FaultKind::LlmAuthError { invalid_key: true } => of_model(ApiError::InvalidKey),
        FaultKind::LlmAuthError { .. } => of_model(ApiError::Unauthenticated),
        FaultKind::LlmContextOverflow => of_model(ApiError::ContextOverflow),
        kind @ (FaultKind::LlmNoChoices | FaultKind::LlmEmptyReply) => {
            let api = model::api(provider.unwrap_or(Provider::OpenAi));
            let asked = request.json.as_ref().unwrap_or(&serde_json::Value::Null);
            made_up::empty(api, &request.uri, asked, *kind == FaultKind::LlmEmptyReply)
        }
        FaultKind::McpToolError => {
            response::json(200, [], &mcp::result(call, mcp::tool_result("The tool failed.", true)))
        }
        FaultKind::McpRpcError { code } => rpc_error(200, *code),
        FaultKind::McpSessionExpired => rpc_error(404, mcp::SESSION_NOT_FOUND),
        FaultKind::GrpcStatus { code, retry_after } => grpc_failure(*code, *retry_after),
        // Listed, so that a new fault does not compile until it is given an answer or added here.
        FaultKind::Latency { .. }
        | FaultKind::Disconnect
        | FaultKind::Reset
        | FaultKind::Hang
        | FaultKind::LostResponse
        | FaultKind::TruncatedBody { .. }
        | FaultKind::HeldResponse { .. }
        | FaultKind::StalledBody { .. }
        | FaultKind::OversizedBody { .. }
        | FaultKind::StaleResponse
        | FaultKind::WrongRange { .. }
        | FaultKind::ConnectHang
        | FaultKind::WebSocketClose(_)
        | FaultKind::Workload(_)
        | FaultKind::StaleConnection
        | FaultKind::TokenTimeout { .. }
        | FaultKind::Cascade { .. }
        | FaultKind::Stream(_)
        | FaultKind::Stdio(_)
        | FaultKind::Edit(_)
        | FaultKind::Connection { .. }
        | FaultKind::Http2RefusedStream
        | FaultKind::Http2Goaway => unreachable!("{} makes up no answer", fault.name()),
    };
    response.headers_mut().insert(FAULT_HEADER, HeaderValue::from_static(fault.name()));
    response
}

fn model_error(provider: Provider, cause: ApiError<'_>) -> Response<Bytes> {
    let error = model::api(provider).error(cause);
    let mut response = response::json(error.status, [], &error.body);
    response.headers_mut().extend(header_map(&error.headers));
    response
}

fn header_map(headers: &[(impl AsRef<str>, String)]) -> HeaderMap {
    let parse = |name: &str, value: &str| Some((name.parse().ok()?, value.parse().ok()?));
    headers.iter().filter_map(|(name, value)| parse(name.as_ref(), value)).collect()
}

fn with_body(status: u16, media_type: &str, body: impl Into<Bytes>) -> Response<Bytes> {
    response::new(status, [("content-type", media_type)], body)
}

fn reason(status: u16) -> &'static str {
    let status = StatusCode::from_u16(status).ok();
    status.and_then(|status| status.canonical_reason()).unwrap_or("Error")
}

fn error(status: u16) -> Response<Bytes> {
    // No reason phrase needs escaping in JSON.
    let fields = format!(r#""message":"{}","status":{status}"#, reason(status));
    let body = format!(r#"{{"error":{{{fields},"type":"injected_fault"}}}}"#);
    with_body(status, "application/json", body)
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

fn whole_seconds(wait: Duration) -> u64 {
    wait.as_secs() + u64::from(wait.subsec_nanos() > 0)
}

fn hint_header(wait: Duration, form: RetryHint, now: SystemTime) -> (HeaderName, HeaderValue) {
    let date = |seconds| httpdate::fmt_http_date(UNIX_EPOCH + secs(seconds));
    let now = now.duration_since(UNIX_EPOCH).unwrap_or_default();
    let value = match form {
        RetryHint::Millis => {
            return (HeaderName::from_static(RETRY_AFTER_MS), whole_millis(wait).into());
        }
        RetryHint::Seconds => whole_seconds(wait).to_string(),
        RetryHint::Date => date(whole_seconds(now + wait)),
        RetryHint::Negative => format!("-{}", whole_seconds(wait).max(1)),
        RetryHint::Fraction => format!("{:?}", whole_millis(wait) as f64 / 1000.0),
        RetryHint::PastDate => date(now.as_secs().saturating_sub(whole_seconds(wait).max(1))),
    };
    (RETRY_AFTER, value.parse().expect("a number or a date is a header value"))
}

/// How long a response's headers ask the client to wait. `retry-after-ms` wins.
pub(crate) fn retry_hint(headers: &HeaderMap, now: SystemTime) -> Option<(Duration, RetryHint)> {
    let text = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let number = |name: &str, per_second: f64| {
        let count = text(name)?.parse::<f64>().ok().filter(|count| count.is_finite())?;
        // A wait that is too long to hold is a wait all the same.
        Duration::try_from_secs_f64((count / per_second).min(u32::MAX.into())).ok()
    };
    let date = |name| httpdate::parse_http_date(text(name)?).ok();
    let in_millis = number(RETRY_AFTER_MS, 1000.0).zip(Some(RetryHint::Millis));
    let in_seconds = || number(RETRY_AFTER.as_str(), 1.0).zip(Some(RetryHint::Seconds));
    let standard = in_millis.or_else(in_seconds).or_else(|| {
        // A client may count from its own clock or from the server's; the shorter wait is enough.
        let from = date(DATE.as_str()).map_or(now, |sent| sent.max(now));
        let wait = date(RETRY_AFTER.as_str())?.duration_since(from).unwrap_or_default();
        Some((secs(wait.as_secs()), RetryHint::Date))
    });
    // A client may read either of two, so the shorter is enough.
    let vendors = VENDOR_HINTS.into_iter().filter_map(|name| number(name, 1000.0));
    standard.into_iter().chain(vendors.map(|wait| (wait, RetryHint::Millis))).min_by_key(|it| it.0)
}

/// The length of the whole, if `Content-Range` states it in bytes.
pub(crate) fn whole_length(headers: &HeaderMap) -> Option<u64> {
    let range = headers.get(CONTENT_RANGE)?.to_str().ok()?.strip_prefix("bytes ")?;
    range.rsplit_once('/')?.1.parse().ok()
}
