use std::time::Duration;

use super::{Moment, RequestFacts, Sparse, Token, Transit};
use crate::plan::{Dialect, Match, millis, secs};

/// An index into `Log::attempts`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct AttemptId(pub(crate) usize);

impl AttemptId {
    /// Its row in a timeline, counted from 1.
    pub(crate) fn number(self) -> usize {
        self.0 + 1
    }
}

/// An index into `Log::applied_faults`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AppliedFaultId(pub(crate) usize);

/// A rule's selection of one request or connection.
#[derive(Clone, Debug)]
pub(crate) struct AppliedFault {
    /// An index into `Log::rules`.
    pub(crate) rule: usize,
    pub(crate) occurrence: u64,
    /// Zero, except in a cascade.
    pub(crate) stage: usize,
    /// None for a connection to an HTTP dependency, which may carry any number of attempts.
    pub(crate) attempt: Option<AttemptId>,
    pub(crate) firing: Firing,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Firing {
    /// Selected, and yet to act.
    Pending,
    Fired,
    NotApplicable(String),
    /// An earlier rule took the request.
    Hidden {
        by: usize,
    },
    /// A cascade's stage that could not apply here, and waits for another request.
    Deferred,
    DryRun,
}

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
    pub(crate) watched: Vec<(usize, Match)>,
    pub(crate) applied_faults: Vec<AppliedFaultId>,
    /// The fault that is to blame if the client leaves now.
    pub(crate) holding: Option<AppliedFaultId>,
    /// Whether a fault ever kept the client waiting.
    pub(crate) was_held: bool,
    pub(crate) reach: Reach,
    pub(crate) origin: Origin,
    /// The HTTP status that the client was sent.
    pub(crate) status: Option<u16>,
    pub(crate) grpc_status: Option<i32>,
    /// The upstream's reply was a `text/event-stream`.
    pub(crate) streamed: bool,
    /// The usage that a model's reply reported.
    pub(crate) tokens: Option<u64>,
    /// The id of the last event that the client was sent, from which it may resume.
    pub(crate) last_event_id: Option<Token>,
    /// Since when the rest of a body of stated length has been awaited from the upstream.
    pub(crate) upstream_silent_since: Option<Duration>,
    /// How the upstream's reply says, behind a good status, that it has failed.
    pub(crate) flaw: Option<&'static str>,
    pub(crate) transit: Sparse<Transit>,
    pub(crate) ending: Option<Ending>,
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

#[derive(Clone, Debug)]
pub(crate) struct Ending {
    /// Stamped before the client could see it, unless the client itself ended the attempt.
    pub(crate) moment: Moment,
    /// The client had gone, and may have moved on before the proxy noticed.
    pub(crate) client_left: bool,
    pub(crate) failure: Option<Failure>,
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
}

impl Failure {
    pub(crate) fn injected(by: AppliedFaultId, hint: Option<Hint>) -> Self {
        Self { kind: FailureKind::Injected, by: Some(by), hint }
    }

    pub(crate) fn of_upstream(kind: FailureKind, hint: Option<Hint>) -> Self {
        Self { kind, by: None, hint }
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
    /// The shortest wait that counts as obeying.
    pub(crate) fn least_wait(self) -> Duration {
        self.wait.saturating_sub(if self.as_date { secs(1) } else { millis(20) })
    }
}

impl AttemptRecord {
    pub(crate) fn began(&self) -> Moment {
        self.arrival.began
    }

    pub(crate) fn ended(&self) -> Option<Moment> {
        self.ending.as_ref().map(|ending| ending.moment)
    }

    pub(crate) fn failure(&self) -> Option<&Failure> {
        self.ending.as_ref()?.failure.as_ref()
    }

    pub(crate) fn succeeded(&self) -> bool {
        self.ending.as_ref().is_some_and(|ending| ending.failure.is_none())
    }

    pub(crate) fn was_abandoned(&self) -> bool {
        self.ending.as_ref().is_some_and(|ending| ending.client_left)
    }

    pub(crate) fn failed_by_fault(&self) -> bool {
        self.failure().is_some_and(|failure| failure.by.is_some())
    }

    /// The tick after which the same call can be a retry of this failure.
    pub(crate) fn retryable_from(&self) -> Option<u64> {
        let ending = self.ending.as_ref().filter(|ending| ending.failure.is_some())?;
        let left_after = self.transit.stalled_at.unwrap_or(self.began().tick);
        Some(if ending.client_left { left_after } else { ending.moment.tick })
    }

    /// The wait from this attempt's end to the start of `next`.
    pub(crate) fn gap_to(&self, next: &Self) -> Duration {
        next.began().at.saturating_sub(self.ended().unwrap_or(self.began()).at)
    }

    pub(crate) fn watched_by(&self, check: usize) -> Match {
        let found = self.watched.iter().find(|(index, _)| *index == check);
        found.map_or(Match::No, |(_, answer)| *answer)
    }

    /// Whether a good answer has begun. A gRPC head says 200 whatever follows.
    pub(crate) fn is_being_served(&self) -> bool {
        match self.request.dialect {
            Dialect::Tcp | Dialect::Grpc => self.transit.two_way,
            _ => self.status.is_some_and(|status| status < 400),
        }
    }

    /// How the attempt ends when nobody is waiting for it any more.
    ///
    /// A client that stops reading a healthy response has not failed.
    pub(crate) fn departure(&self, kind: FailureKind) -> Option<Failure> {
        let healthy = self.holding.is_none() && self.is_being_served();
        (!healthy).then_some(Failure { kind, by: self.holding, hint: None })
    }
}
