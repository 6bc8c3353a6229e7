//! What is learned from bodies as they pass, and what faults do to them.

mod cut;
mod notes;
mod pump;
mod request;
mod source;
mod tap;

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::HeaderMap;
use http_body_util::combinators::UnsyncBoxBody;

pub(super) use pump::{prepare_request, pump};
pub(super) use request::RequestReading;
pub(super) use tap::{swallow, tap};

use crate::log::Hint;
use crate::plan::RetryHint;
use crate::protocol::grpc;
use crate::protocol::http::retry_hint;
use crate::protocol::observer::body_hint;

pub(super) type ReplyBody = UnsyncBoxBody<Bytes, std::io::Error>;

/// How long an error tells the client to wait.
pub(super) fn hint(headers: &HeaderMap, body: Option<&Bytes>, now: SystemTime) -> Option<Hint> {
    let in_headers = retry_hint(headers, now)
        .map(|(wait, form)| Hint { wait, as_date: form == RetryHint::Date });
    in_headers.or_else(|| grpc::pushback(headers).or_else(|| body_hint(body?)).map(exact_hint))
}

fn exact_hint(wait: Duration) -> Hint {
    Hint { wait, as_date: false }
}
