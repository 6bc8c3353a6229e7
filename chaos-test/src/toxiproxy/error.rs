//! Why a request was refused, in Toxiproxy's words.

use std::fmt;

use http::StatusCode;
use serde::Serialize;

/// A request that was not carried out. It serialises as Toxiproxy's error body.
#[derive(Debug, Serialize)]
pub(crate) struct ApiError {
    error: String,
    status: u16,
}

impl ApiError {
    pub(super) fn new(status: StatusCode, error: impl Into<String>) -> Self {
        Self { error: error.into(), status: status.as_u16() }
    }

    pub(super) fn bad_request(error: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, error)
    }

    pub(super) fn bad_body(problem: impl fmt::Display) -> Self {
        Self::bad_request(format!("bad request body: {problem}"))
    }

    pub(super) fn bad_field(key: &str, problem: impl fmt::Display) -> Self {
        Self::bad_body(format_args!("invalid `{key}`: {problem}"))
    }

    pub(super) fn not_found(what: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("{what} not found"))
    }

    pub(super) fn exists(what: &str) -> Self {
        Self::new(StatusCode::CONFLICT, format!("{what} already exists"))
    }

    pub(super) fn cannot_listen(address: &str, cause: impl fmt::Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, format!("listen tcp {address}: {cause}"))
    }

    /// Says which entry of a list it is about, counted from 1.
    pub(super) fn at_proxy(self, position: usize) -> Self {
        Self { error: format!("{} at proxy {position}", self.error), ..self }
    }

    pub(crate) fn status(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.error)
    }
}
