//! What is learned from bodies as they pass, and what faults do to them.

mod pump;
mod request;
mod source;
mod tap;

use std::time::SystemTime;

use bytes::Bytes;
use http::HeaderMap;
use http_body_util::combinators::UnsyncBoxBody;

pub(super) use pump::{prepare_request, pump};
pub(super) use request::RequestReading;
pub(super) use tap::{swallow, tap};

use crate::log::Hint;
use crate::protocol::http::retry_hint;

pub(super) type ReplyBody = UnsyncBoxBody<Bytes, std::io::Error>;

/// How long an error tells the client to wait.
pub(super) fn hint(headers: &HeaderMap, _body: Option<&Bytes>, now: SystemTime) -> Option<Hint> {
    retry_hint(headers, now)
        .map(|(wait, form)| Hint { wait, as_date: form == crate::plan::RetryHint::Date })
}
