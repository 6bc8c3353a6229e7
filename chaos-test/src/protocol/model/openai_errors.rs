//! The errors that OpenAI's two APIs share.

use serde_json::json;

use super::{ErrorReply, REQUEST_ID, Trouble};

pub(super) const STREAM_FAILED: Trouble<'static> = Trouble::Status {
    status: 500,
    message: "The server failed while it was writing this reply.",
    wait: None,
};

/// `prompt_key` is the request's field that holds the conversation.
pub(super) fn error(trouble: Trouble<'_>, prompt_key: &str) -> ErrorReply {
    const INVALID: &str = "invalid_request_error";
    let (status, kind, code, message) = match trouble {
        Trouble::Status { status, message, .. } => match status {
            401 => (status, INVALID, Some("invalid_api_key"), message),
            429 => (status, "requests", Some("rate_limit_exceeded"), message),
            500.. => (status, "server_error", None, message),
            _ => (status, INVALID, None, message),
        },
        Trouble::Overloaded => (
            503,
            "service_unavailable_error",
            Some("server_is_overloaded"),
            "The server is overloaded. Try again later.",
        ),
        Trouble::QuotaExhausted => (
            429,
            "insufficient_quota",
            Some("insufficient_quota"),
            "You exceeded your current quota. Check your plan and billing details.",
        ),
        Trouble::BadKey => (401, INVALID, Some("invalid_api_key"), "Incorrect API key provided."),
        Trouble::ContextOverflow => (
            400,
            INVALID,
            Some("context_length_exceeded"),
            "The request is longer than this model's maximum context length.",
        ),
    };
    let mut headers = vec![("x-request-id", REQUEST_ID.to_owned())];
    if let Trouble::Status { status: 429, wait, .. } = trouble {
        headers.push(("x-ratelimit-limit-requests", "500".into()));
        headers.push(("x-ratelimit-remaining-requests", "0".into()));
        let reset = wait.map(|wait| format!("{}s", wait.as_secs_f64()));
        headers.extend(reset.map(|reset| ("x-ratelimit-reset-requests", reset)));
    }
    let param = (trouble == Trouble::ContextOverflow).then_some(prompt_key);
    let error = json!({ "message": message, "type": kind, "param": param, "code": code });
    ErrorReply { status, headers, body: json!({ "error": error }) }
}
