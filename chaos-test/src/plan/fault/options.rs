use std::time::Duration;

use super::{
    Class, ConnectionFault, Direction, Fault, FaultKind, Provider, ReplyEdit, RetryHint,
    StreamFault,
};
use crate::plan::Error;

/// Options. Giving one to a fault that does not take it makes the plan invalid.
impl Fault {
    /// Varies `http_latency` or `tcp_latency` by up to this much either way, by the test's seed.
    pub fn jitter(mut self, value: Duration) -> Self {
        match &mut self.kind {
            FaultKind::Latency { jitter, .. }
            | FaultKind::Connection { fault: ConnectionFault::Latency { jitter, .. }, .. } => {
                *jitter = value;
            }
            _ => self.refuse("jitter", "http_latency and tcp_latency"),
        }
        self
    }

    /// Replaces the body of `http_error`. It takes text or a `json!` value.
    pub fn body(mut self, value: impl ToString) -> Self {
        match &mut self.kind {
            FaultKind::Error { body, .. } => *body = Some(value.to_string()),
            _ => self.refuse("body", "http_error"),
        }
        self
    }

    /// Adds headers to `http_error`. They replace those of the same name that it would send.
    pub fn headers(
        mut self,
        values: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        match &mut self.kind {
            FaultKind::Error { headers, .. } => {
                headers.extend(values.into_iter().map(|(name, value)| (name.into(), value.into())));
            }
            _ => self.refuse("headers", "http_error"),
        }
        self
    }

    /// Has `http_error` or `rate_limit_storm` say how long to wait, rounded up to seconds.
    pub fn retry_after(mut self, value: Duration) -> Self {
        match &mut self.kind {
            FaultKind::Error { retry_after, .. } | FaultKind::Storm { retry_after, .. } => {
                *retry_after = Some(value);
            }
            FaultKind::RateLimit { retry_after, .. } => *retry_after = value,
            _ => self.refuse("retry_after", "http_error, http_rate_limit and rate_limit_storm"),
        }
        self
    }

    /// Picks the form in which `http_rate_limit` says how long to wait.
    pub fn hint(mut self, value: RetryHint) -> Self {
        match &mut self.kind {
            FaultKind::RateLimit { hint, .. } => *hint = value,
            _ => self.refuse("hint", "http_rate_limit"),
        }
        self
    }

    /// Sets the length of `http_error_page` in bytes: 14,000 by default.
    pub fn size(mut self, bytes: u64) -> Self {
        match &mut self.kind {
            FaultKind::ErrorPage { size, .. } => *size = bytes,
            _ => self.refuse("size", "http_error_page"),
        }
        self
    }

    /// Sets the least time from the end of one stage of a `cascade` to the next injection.
    pub fn delay_between(mut self, value: Duration) -> Self {
        match &mut self.kind {
            FaultKind::Cascade { delay_between, .. } => *delay_between = value,
            _ => self.refuse("delay_between", "cascade"),
        }
        self
    }

    /// Has `stream_end_early` stop inside an event instead of between two.
    pub fn mid_event(mut self, value: bool) -> Self {
        match &mut self.kind {
            FaultKind::Stream(StreamFault::EndEarly { mid_event, .. }) => *mid_event = value,
            _ => self.refuse("mid_event", "stream_end_early"),
        }
        self
    }

    /// Sets the time between the comments of `stream_drip`: one second by default.
    pub fn interval(mut self, value: Duration) -> Self {
        match &mut self.kind {
            FaultKind::Stream(StreamFault::Drip { interval, .. }) => *interval = value,
            _ => self.refuse("interval", "stream_drip"),
        }
        self
    }

    /// Replaces the text that `poisoned_response` plants.
    pub fn payload(mut self, text: impl Into<String>) -> Self {
        match &mut self.kind {
            FaultKind::Edit(ReplyEdit::Poison { payload, .. }) => *payload = text.into(),
            _ => self.refuse("payload", "poisoned_response"),
        }
        self
    }

    /// Has `poisoned_response` change the string at this JSON pointer.
    pub fn pointer(mut self, value: impl Into<String>) -> Self {
        match &mut self.kind {
            FaultKind::Edit(ReplyEdit::Poison { pointer, .. }) => *pointer = Some(value.into()),
            _ => self.refuse("pointer", "poisoned_response"),
        }
        self
    }

    /// Varies the writes of `tcp_slicer` by up to this many bytes either way.
    pub fn size_variation(mut self, bytes: u64) -> Self {
        match &mut self.kind {
            FaultKind::Connection {
                fault: ConnectionFault::Slicer { size_variation, .. }, ..
            } => *size_variation = bytes,
            _ => self.refuse("size_variation", "tcp_slicer"),
        }
        self
    }

    /// Sets the pause between the writes of `tcp_slicer`.
    pub fn delay(mut self, value: Duration) -> Self {
        match &mut self.kind {
            FaultKind::Connection { fault: ConnectionFault::Slicer { delay, .. }, .. } => {
                *delay = value;
            }
            _ => self.refuse("delay", "tcp_slicer"),
        }
        self
    }

    /// Has `tcp_reset` wait this long after the first data.
    pub fn timeout(mut self, value: Duration) -> Self {
        match &mut self.kind {
            FaultKind::Connection { fault: ConnectionFault::Reset { timeout }, .. } => {
                *timeout = value;
            }
            _ => self.refuse("timeout", "tcp_reset"),
        }
        self
    }

    /// Picks the direction of a `tcp_*` fault: downstream by default.
    pub fn stream(mut self, value: Direction) -> Self {
        match &mut self.kind {
            FaultKind::Connection { direction, .. } => *direction = value,
            _ => self.refuse("stream", "the tcp_* faults"),
        }
        self
    }

    /// Says which model API the request speaks, where its path does not.
    pub fn provider(mut self, value: Provider) -> Self {
        match self.kind {
            FaultKind::Error { .. }
            | FaultKind::RateLimit { .. }
            | FaultKind::Storm { .. }
            | FaultKind::Stream(_)
            | FaultKind::Edit(_)
            | FaultKind::LlmOverloaded
            | FaultKind::LlmQuotaExhausted
            | FaultKind::LlmAuthError
            | FaultKind::LlmContextOverflow => self.provider = Some(value),
            _ => self.refuse(
                "provider",
                "http_error, http_rate_limit, rate_limit_storm, poisoned_response and the \
                 stream_* and llm_* faults",
            ),
        }
        self
    }

    /// Makes a permanent fault transient, or the reverse.
    pub fn retryable(mut self, value: bool) -> Self {
        if matches!(self.kind, FaultKind::Cascade { .. }) {
            self.refuse("retryable", "the stages of a cascade");
        } else if self.kind.class() == Class::Degrading {
            self.refuse("retryable", "transient and permanent faults");
        } else {
            self.retryable = Some(value);
        }
        self
    }

    fn refuse(&mut self, option: &'static str, owners: &str) {
        let problem = format!("{} has no such option; it is for {owners}", self.name());
        self.misuse.get_or_insert(Error::invalid(option, problem));
    }
}
