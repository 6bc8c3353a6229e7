//! What the log knows of one attempt. Only `machine` changes it.

mod event;
mod machine;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::time::Duration;

pub(crate) use event::{AttemptEvent, Hold, HoldKind, Layer, ReplyFacts, ToolHints};
pub(crate) use machine::Attempts;
use machine::{Open, State};

use super::{AppliedFaultId, Blank, Moment, RequestFacts, Sparse, Token};
use crate::plan::{Interim, Loss, Match};
use crate::tolerances::{DATE_HINT_SLACK, HINT_SLACK};

/// When and how a request came in.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Arrival {
    pub(crate) began: Moment,
    /// The tick at which its connection was accepted, if this is the first request on it.
    pub(crate) connected: Option<u64>,
    /// The most connections or streams that were open to the dependency during the attempt.
    pub(crate) peers: usize,
}

impl Arrival {
    /// The first sign that the client meant to send it.
    pub(crate) fn first_sign(self) -> u64 {
        self.connected.unwrap_or(self.began.tick)
    }
}

/// One request, connection or wrapped future, and what became of it.
#[derive(Clone, Debug, Default)]
pub(crate) struct AttemptRecord {
    pub(crate) request: RequestFacts,
    pub(crate) arrival: Arrival,
    /// The checks, by index, whose target it matches or may match.
    pub(crate) watched: Box<[(usize, Match)]>,
    pub(crate) applied_faults: Vec<AppliedFaultId>,
    /// Whether a fault ever kept the client waiting.
    pub(crate) was_held: bool,
    pub(crate) reach: Reach,
    pub(crate) origin: Origin,
    /// The HTTP status that the client was sent.
    pub(crate) status: Option<u16>,
    pub(crate) grpc_status: Option<i32>,
    /// The upstream's reply was a `text/event-stream`.
    pub(crate) streamed: bool,
    pub(crate) reply: Sparse<ReplyContent>,
    state: State,
    open: Sparse<Open>,
}

/// What only some replies tell.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ReplyContent {
    /// The usage that a model's reply reported.
    pub(crate) tokens: Option<u64>,
    /// The id of the last event that the client was sent, from which it may resume.
    pub(crate) last_event_id: Option<Token>,
    /// Stands for all that a model wrote.
    pub(crate) said: Option<Token>,
    /// How many tools a model called.
    pub(crate) tool_calls: usize,
    /// A model stopped at the token limit.
    pub(crate) is_cut_off: bool,
    /// The messages that the server sent on a WebSocket. Only an exploration counts.
    pub(crate) messages: u64,
    pub(crate) tool_hints: ToolHints,
    /// Its body has begun as a JSON object or array. Only an exploration looks.
    pub(crate) is_json: bool,
    /// The length that the upstream stated, if a fault was to act on the body.
    pub(crate) length: Option<u64>,
    /// The length of the whole, if the reply is a range of it.
    pub(crate) whole_length: Option<u64>,
    /// What was in the event that a fault damaged.
    pub(crate) loss: Loss,
    pub(crate) interim: Option<Interim>,
    /// The upstream's own error says outright that it is not to be retried.
    pub(crate) forbids_retry: bool,
}

impl Blank for ReplyContent {
    const BLANK: &Self = &Self {
        tokens: None,
        last_event_id: None,
        said: None,
        tool_calls: 0,
        is_cut_off: false,
        messages: 0,
        tool_hints: ToolHints { read_only: Vec::new(), idempotent: Vec::new() },
        is_json: false,
        length: None,
        whole_length: None,
        loss: Loss::Content,
        interim: None,
        forbids_retry: false,
    };
}

/// How far a request got towards taking effect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Reach {
    #[default]
    NotSent,
    /// Sent and never answered, so it may have taken effect.
    Sent,
    Accepted,
    Refused,
}

/// Who wrote the answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Origin {
    #[default]
    Upstream,
    Injected,
    /// No mock was declared, so the answer was `200 {}`.
    DefaultAnswer,
    /// Mocks were declared and none matched, so the answer was 404.
    Unmatched,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Ending {
    /// Stamped before the client could see it, unless the client itself ended the attempt.
    pub(crate) moment: Moment,
    /// The client had gone, and may have moved on before the proxy noticed.
    pub(crate) client_left: bool,
    pub(crate) failure: Option<Failure>,
    /// The tick from which a fault had kept its TCP connection waiting.
    stalled_at: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Failure {
    pub(crate) kind: FailureKind,
    /// The fault that caused it. Only such a failure opens a chain.
    pub(crate) by: Option<AppliedFaultId>,
    pub(crate) hint: Option<Hint>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum FailureKind {
    Injected,
    ClientDisconnected,
    /// The workload ended while a fault still held the request.
    Unanswered,
    /// The upstream's own error status, or a wrapped future's own `Err`.
    UpstreamError,
    /// The upstream could not be reached or broke off. The text says how, and holds no secret.
    UpstreamBroke(String),
    /// The proxy refused it, as no valid request. The text says why, and holds no secret.
    Unreadable(String),
}

impl Failure {
    pub(crate) fn injected(by: AppliedFaultId, hint: Option<Hint>) -> Self {
        Self { kind: FailureKind::Injected, by: Some(by), hint }
    }

    pub(crate) fn upstream_error(hint: Option<Hint>) -> Self {
        Self { kind: FailureKind::UpstreamError, by: None, hint }
    }

    pub(crate) fn upstream_broke(cause: impl Into<String>) -> Self {
        Self { kind: FailureKind::UpstreamBroke(cause.into()), by: None, hint: None }
    }
}

/// How long the server told the client to wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Hint {
    pub(crate) wait: Duration,
    /// An HTTP date is only good to the second.
    pub(crate) as_date: bool,
}

impl Hint {
    pub(crate) fn exact(wait: Duration) -> Self {
        Self { wait, as_date: false }
    }

    /// The shortest wait that counts as obeying.
    pub(crate) fn least_wait(self) -> Duration {
        self.wait.saturating_sub(if self.as_date { DATE_HINT_SLACK } else { HINT_SLACK })
    }
}

impl AttemptRecord {
    pub(crate) fn began(&self) -> Moment {
        self.arrival.began
    }

    /// Over stdio, `status` only marks that an answer has begun.
    pub(crate) fn http_status(&self) -> Option<u16> {
        self.status.filter(|_| !self.request.is_over_stdio())
    }

    pub(crate) fn ending(&self) -> Option<&Ending> {
        if let State::Ended(ending) = &self.state { Some(ending) } else { None }
    }

    /// Whether the client could still see what happens to it next.
    pub(crate) fn is_awaited(&self) -> bool {
        !matches!(self.state, State::Unanswered | State::Ended(_))
    }

    pub(crate) fn ended(&self) -> Option<Moment> {
        self.ending().map(|ending| ending.moment)
    }

    pub(crate) fn failure(&self) -> Option<&Failure> {
        self.ending()?.failure.as_ref()
    }

    pub(crate) fn succeeded(&self) -> bool {
        self.ending().is_some_and(|ending| ending.failure.is_none())
    }

    pub(crate) fn was_abandoned(&self) -> bool {
        self.ending().is_some_and(|ending| ending.client_left)
    }

    /// The upstream answered with an error of its own.
    pub(crate) fn is_upstream_error(&self) -> bool {
        self.failure().is_some_and(|failure| failure.kind == FailureKind::UpstreamError)
    }

    pub(crate) fn was_unreadable(&self) -> bool {
        self.failure().is_some_and(|failure| matches!(failure.kind, FailureKind::Unreadable(_)))
    }

    pub(crate) fn failed_by_fault(&self) -> bool {
        self.failure().is_some_and(|failure| failure.by.is_some())
    }

    /// The tick after which the same call can be a retry of this failure.
    pub(crate) fn retryable_from(&self) -> Option<u64> {
        let ending = self.ending().filter(|ending| ending.failure.is_some())?;
        let left_after = ending.stalled_at.unwrap_or(self.began().tick);
        Some(if ending.client_left { left_after } else { ending.moment.tick })
    }

    /// The ticks from the first sign of it to its end.
    pub(crate) fn span(&self) -> Range<u64> {
        self.arrival.first_sign()..self.ended().map_or(u64::MAX, |ended| ended.tick)
    }

    pub(crate) fn began_before_the_end_of(&self, other: &Self) -> bool {
        self.span().start < other.span().end
    }

    /// The wait from this attempt's end to the start of `next`.
    pub(crate) fn gap_to(&self, next: &Self) -> Duration {
        next.began().at.saturating_sub(self.ended().unwrap_or(self.began()).at)
    }

    pub(crate) fn watched_by(&self, check: usize) -> Match {
        let found = self.watched.iter().find(|(index, _)| *index == check);
        found.map_or(Match::No, |(_, answer)| *answer)
    }
}
