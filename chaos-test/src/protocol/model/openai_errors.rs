//! The errors that OpenAI's two APIs share.

use serde_json::json;

use super::{ApiError, ErrorResponse, QUOTA_MESSAGE, REQUEST_ID};

pub(super) const STREAM_FAILED: ApiError<'static> = ApiError::Status {
    status: 500,
    message: "The server failed while it was writing this reply.",
    wait: None,
};

/// `prompt_key` is the request's field that holds the conversation.
pub(super) fn error(error: ApiError<'_>, prompt_key: &str) -> ErrorResponse {
    const INVALID: &str = "invalid_request_error";
    let (status, message) = match error {
        ApiError::Status { status, message, .. } => (status, message),
        ApiError::Overloaded => (503, "The server is overloaded. Try again later."),
        ApiError::QuotaExhausted => (429, QUOTA_MESSAGE),
        ApiError::Unauthenticated | ApiError::InvalidKey => (401, "Incorrect API key provided."),
        ApiError::ContextOverflow => {
            (400, "The request is longer than this model's maximum context length.")
        }
    };
    let (kind, code) = match (error, status) {
        (ApiError::Overloaded, _) => ("service_unavailable_error", Some("server_is_overloaded")),
        (ApiError::QuotaExhausted, _) => ("insufficient_quota", Some("insufficient_quota")),
        (ApiError::ContextOverflow, _) => (INVALID, Some("context_length_exceeded")),
        (_, 401) => (INVALID, Some("invalid_api_key")),
        (_, 429) => ("requests", Some("rate_limit_exceeded")),
        (_, 500..) => ("server_error", None),
        _ => (INVALID, None),
    };
    let mut headers = vec![("x-request-id", REQUEST_ID.to_owned())];
    if let ApiError::Status { status: 429, wait, .. } = error {
        headers.push(("x-ratelimit-limit-requests", "500".into()));
        headers.push(("x-ratelimit-remaining-requests", "0".into()));
        let reset = wait.map(|wait| format!("{}s", wait.as_secs_f64()));
        headers.extend(reset.map(|reset| ("x-ratelimit-reset-requests", reset)));
    }
    let param = (error == ApiError::ContextOverflow).then_some(prompt_key);
    let error = json!({ "message": message, "type": kind, "param": param, "code": code });
    ErrorResponse { status, headers, body: json!({ "error": error }) }
}
