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
    /// Transient for 408, 409, 421, 423, 425, 429, 498, 499 and 5xx, and permanent for the rest,
    /// unless its headers or its body say whether to retry. Takes [`body`](Self::body),
    /// [`headers`](Self::headers), [`retry_after`](Self::retry_after) and
    /// [`after_upload`](Self::after_upload).
    pub fn http_error(status_code: u16) -> Self {
        let (body, headers, retry_after, after_upload) = Default::default();
        Self::of(FaultKind::Error { status: status_code, body, headers, retry_after, after_upload })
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

    /// Forwards, lets the upstream finish, then sends nothing until the client hangs up. Transient.
    ///
    /// With [`delay`](Self::delay), a client that waits that long gets the response.
    ///
    /// ```
    /// # use chaos_test::prelude::*;
    /// let experiment = Experiment::new().fault(Fault::http_held_response()).clock(Clock::Virtual);
    /// let experiment = experiment.expect(Expect::recovers().at_most_once("POST /charge"));
    /// let report = experiment.run(async |chaos: Chaos| {
    ///     let charge = || reqwest::Client::new().post(chaos.url() + "/charge").timeout(secs(5)).send();
    ///     if charge().await.is_err() {
    ///         charge().await?; // The first one had landed.
    ///     }
    ///     anyhow::Ok(())
    /// })?;
    /// assert_eq!(report.reason(), Reason::DuplicateEffect);
    /// # anyhow::Ok(())
    /// ```
    pub fn http_held_response() -> Self {
        Self::of(FaultKind::HeldResponse { delay: None })
    }

    /// Forwards, sends the headers and that many body bytes, then falls silent. Transient.
    ///
    /// It does not apply to a body that is no longer than that.
    pub fn http_stalled_body(bytes: u64) -> Self {
        Self::of(FaultKind::StalledBody { bytes })
    }

    /// Answers 200 with the type `application/json` and no bytes. Transient.
    pub fn http_empty_body() -> Self {
        Self::of(FaultKind::EmptyBody)
    }

    /// Answers 200 with the provider's error object, or else a plain one. Transient.
    pub fn http_error_as_200() -> Self {
        Self::of(FaultKind::ErrorAs200)
    }

    /// Forwards, and pads the body to `size` bytes, up to 1 GiB. Degrading.
    ///
    /// JSON, XML and text get spaces at their end, and a stream of events gets comments at its
    /// start. It does not apply to other types, or to a body that is as large already.
    pub fn http_oversized_body(size: u64) -> Self {
        Self::of(FaultKind::OversizedBody { size })
    }

    /// Answers with the previous reply on the same route, as a stale cache would. Degrading.
    ///
    /// A route is a method and a path, without its ids and its query. The reply must have been a
    /// success of at most 4 MiB.
    pub fn http_stale_response() -> Self {
        Self::of(FaultKind::StaleResponse)
    }

    /// Forwards a request without its `Range`, so that it gets the whole body with 200. Degrading.
    ///
    /// Takes [`overlap`](Self::overlap).
    pub fn http_wrong_range() -> Self {
        Self::of(FaultKind::WrongRange { overlap: None })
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

    /// Has `http_error` answer once that many bytes of the request's body have come, up to 256 MiB.
    ///
    /// The call is not known by then, so its target can name only a method, a path and headers.
    pub fn after_upload(self, bytes: u64) -> Self {
        self.with_option("after_upload", bytes)
    }

    /// Has `http_wrong_range` answer with a 206 that starts that many bytes early, and says so.
    pub fn overlap(self, bytes: u64) -> Self {
        self.with_option("overlap", bytes)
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
