//! Whether an error's own headers and body ask for a retry, whatever its status.

use std::time::Duration;

use super::behaviour::Class;

/// The headers that give a wait in milliseconds, beside `retry-after-ms`.
pub(crate) const VENDOR_HINTS: [&str; 2] = ["x-ms-retry-after-ms", "x-amz-retry-after"];

/// The error codes that the SDKs of AWS and Google retry under a 400 or a 403, and hints in a body.
const RETRIED_CODES: &str = "BandwidthLimitExceeded EC2ThrottledException LimitExceededException \
    PriorRequestNotComplete ProvisionedThroughputExceededException RequestExpired \
    RequestLimitExceeded RequestThrottled RequestThrottledException RequestTimeTooSkewed \
    RequestTimeout RequestTimeoutException SlowDown ThrottledException Throttling \
    ThrottlingException TooManyRequestsException TransactionInProgressException rateLimitExceeded \
    userRateLimitExceeded retryDelay retry_after retry_after_ms";

pub(super) fn class_of_error(
    status: u16,
    headers: &[(String, String)],
    body: Option<&str>,
    retry_after: Option<Duration>,
) -> Class {
    let has_code = |text: &str| {
        let mut words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        words.any(|word| RETRIED_CODES.split(' ').any(|code| code == word))
    };
    let mut asks = retry_after.is_some() || body.is_some_and(has_code);
    for (name, value) in headers {
        let (name, value) = (name.to_ascii_lowercase(), value.trim());
        match &*name {
            _ if name.ends_with("-should-retry") && matches!(value, "true" | "false") => {
                return Class::transient_if(value == "true");
            }
            "grpc-retry-pushback-ms" => return Class::transient_if(!value.starts_with('-')),
            "x-amzn-errortype" => asks |= has_code(value),
            "x-ratelimit-remaining" => asks |= value == "0",
            name => asks |= name.starts_with("retry-after") || VENDOR_HINTS.contains(&name),
        }
    }
    if asks { Class::Transient } else { Class::of_status(status) }
}
