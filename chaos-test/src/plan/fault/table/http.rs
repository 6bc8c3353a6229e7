//! The constructors and options of the faults on an HTTP request.

use std::time::Duration;

use super::{Fault, FaultKind, RetryHint};

const DEFAULT_PAGE_SIZE: u64 = 14_000;

/// Faults on an HTTP request. The upstream is reached only where the docs say "forwards".
impl Fault {
    /// Waits, then forwards unless the client has left. Degrading. Takes [`jitter`](Self::jitter).
    pub fn http_latency(latency: Duration) -> Self {
        Self::of(FaultKind::Latency { latency, jitter: Duration::ZERO })
    }

    /// Answers with that status, 400 to 599, and a JSON body.
    ///
    /// Transient for 408, 409, 423, 425, 429, 499 and 5xx, and permanent for the rest. Takes
    /// [`body`](Self::body), [`headers`](Self::headers) and [`retry_after`](Self::retry_after).
    pub fn http_error(status_code: u16) -> Self {
        let status = status_code;
        Self::of(FaultKind::Error { status, body: None, headers: Vec::new(), retry_after: None })
    }

    /// Answers 429 and says how long to wait. Transient. Takes [`hint`](Self::hint).
    pub fn http_rate_limit(retry_after: Duration) -> Self {
        Self::of(FaultKind::RateLimit { retry_after, hint: RetryHint::Seconds })
    }

    /// Answers 200 with an `application/json` body that does not parse. Transient.
    pub fn http_malformed_json() -> Self {
        Self::of(FaultKind::MalformedJson)
    }

    /// Closes the connection with no response. Transient.
    pub fn http_disconnect() -> Self {
        Self::of(FaultKind::Disconnect)
    }

    /// Resets the TCP connection. Transient.
    pub fn http_reset() -> Self {
        Self::of(FaultKind::Reset)
    }

    /// Sends nothing, until the client hangs up. Transient.
    pub fn http_hang() -> Self {
        Self::of(FaultKind::Hang)
    }

    /// Forwards, lets the upstream finish, then closes with no response. Transient.
    pub fn http_lost_response() -> Self {
        Self::of(FaultKind::LostResponse)
    }

    /// Forwards, sends the headers and that many body bytes, then closes. Transient.
    ///
    /// It does not apply to a body that is no longer than that.
    pub fn http_truncated_body(bytes: u64) -> Self {
        Self::of(FaultKind::TruncatedBody { bytes })
    }

    /// Answers with that status and a gateway's HTML page. Classed as [`http_error`](Self::http_error).
    ///
    /// A marker is repeated through the page, so that it is noticed if it comes back in a later
    /// request. Takes [`size`](Self::size).
    pub fn http_error_page(status_code: u16) -> Self {
        Self::of(FaultKind::ErrorPage { status: status_code, size: DEFAULT_PAGE_SIZE })
    }

    /// Closes a reused connection in answer to a request; only such requests match. Transient.
    pub fn http_stale_connection() -> Self {
        Self::of(FaultKind::StaleConnection)
    }

    /// Answers 401 to the request, and to each later match with the same credentials. Permanent.
    pub fn http_auth_expired() -> Self {
        Self::of(FaultKind::AuthExpired)
    }

    /// Answers that many matching requests in a row with 429. Transient.
    ///
    /// There is no hint unless [`retry_after`](Self::retry_after) gives one.
    pub fn rate_limit_storm(burst_count: u64) -> Self {
        Self::of(FaultKind::Storm { burst_count, retry_after: None })
    }

    /// Stays silent for that long, then closes. Transient.
    pub fn token_timeout(hang: Duration) -> Self {
        Self::of(FaultKind::TokenTimeout { hang })
    }

    /// Fires one stage after another, across requests. Takes [`delay_between`](Self::delay_between).
    ///
    /// A storm uses its whole burst, and any other stage fires once.
    pub fn cascade(stages: impl IntoIterator<Item = Fault>) -> Self {
        let stages = stages.into_iter().collect();
        Self::of(FaultKind::Cascade { stages, delay_between: Duration::ZERO })
    }

    /// Replaces the body of `http_error`. It takes text or a `json!` value.
    pub fn body(self, value: impl ToString) -> Self {
        self.with_option("body", value.to_string())
    }

    /// Adds headers to `http_error`. They replace those of the same name that it would send.
    pub fn headers(
        self,
        values: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let mut all = match &self.kind {
            FaultKind::Error { headers, .. } => headers.clone(),
            _ => Vec::new(),
        };
        all.extend(values.into_iter().map(|(name, value)| (name.into(), value.into())));
        self.with_option("headers", all)
    }

    /// Has `http_error` or `rate_limit_storm` say how long to wait, rounded up to seconds.
    /// `grpc_status` says it as a pushback.
    pub fn retry_after(mut self, value: Duration) -> Self {
        if let FaultKind::RateLimit { retry_after, .. } = &mut self.kind {
            *retry_after = value;
            return self;
        }
        let owners = "http_error, http_rate_limit, rate_limit_storm and grpc_status";
        self.with_option_of(owners, "retry_after", value)
    }

    /// Picks the form in which `http_rate_limit` says how long to wait.
    pub fn hint(self, value: RetryHint) -> Self {
        self.with_option("hint", value)
    }

    /// Sets the length of `http_error_page` in bytes: 14,000 by default.
    pub fn size(self, bytes: u64) -> Self {
        self.with_option("size", bytes)
    }

    /// Sets the least time from the end of one stage of a `cascade` to the next injection.
    pub fn delay_between(self, value: Duration) -> Self {
        self.with_option("delay_between", value)
    }
}
