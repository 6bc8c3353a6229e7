//! Whether an error's own headers and body ask for a retry, whatever its status.

use std::time::Duration;

use super::behaviour::Class;

/// The headers that give a wait in milliseconds, beside `retry-after-ms`.
pub(crate) const VENDOR_HINTS: [&str; 2] = ["x-ms-retry-after-ms", "x-amz-retry-after"];

/// The error codes that the SDKs of AWS and Google retry under a 400 or a 403.
const RETRIED_CODES: &str = "BandwidthLimitExceeded EC2ThrottledException LimitExceededException \
    PriorRequestNotComplete ProvisionedThroughputExceededException RequestExpired \
    RequestLimitExceeded RequestThrottled RequestThrottledException RequestTimeTooSkewed \
    RequestTimeout RequestTimeoutException SlowDown ThrottledException Throttling \
    ThrottlingException TooManyRequestsException TransactionInProgressException rateLimitExceeded \
    userRateLimitExceeded";
/// The keys and tags under which a body gives its code.
const CODE_KEYS: [&str; 5] = ["__type", "type", "code", "Code", "reason"];
const HINT_KEYS: [&str; 3] = ["retryDelay", "retry_after", "retry_after_ms"];

pub(super) fn class_of_error(
    status: u16,
    headers: &[(String, String)],
    body: Option<&str>,
    retry_after: Option<Duration>,
) -> Class {
    let mut asks = retry_after.is_some() || body.is_some_and(body_asks);
    for (name, value) in headers {
        let (name, value) = (name.to_ascii_lowercase(), value.trim());
        if let Some(should) = should_retry(&name, value) {
            return Class::transient_if(should);
        }
        match &*name {
            "x-amzn-errortype" | "x-amzn-query-error" => asks |= is_retried(value),
            name if name.ends_with("limit-remaining") => asks |= value == "0" && status == 403,
            name => asks |= name.starts_with("retry-after") || VENDOR_HINTS.contains(&name),
        }
    }
    if asks { Class::Transient } else { Class::of_status(status) }
}

/// What a header says outright, if it is of that kind. Its name is in lower case.
pub(crate) fn should_retry(name: &str, value: &str) -> Option<bool> {
    match name {
        "grpc-retry-pushback-ms" => Some(!value.starts_with('-')),
        _ if name.ends_with("-should-retry") => value.to_ascii_lowercase().parse().ok(),
        _ => None,
    }
}

/// A code may follow a namespace and `#`, and come before `:` or `;` and more.
fn is_retried(code: &str) -> bool {
    let name = code.rsplit('#').next().and_then(|name| name.split([':', ';']).next());
    RETRIED_CODES.split(' ').any(|known| Some(known) == name)
}

/// For JSON and XML alike.
fn body_asks(body: &str) -> bool {
    let is_in_a_word = |letter: char| letter.is_alphanumeric() || "_.#".contains(letter);
    let words = Vec::from_iter(body.split(|it| !is_in_a_word(it)).filter(|it| !it.is_empty()));
    words.windows(2).any(|pair| {
        CODE_KEYS.contains(&pair[0]) && is_retried(pair[1])
            || HINT_KEYS.contains(&pair[0]) && pair[1].starts_with(|it: char| it.is_ascii_digit())
    })
}
