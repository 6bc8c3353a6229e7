//! An attempt's life. This file alone decides how an attempt ends and what is to blame.
//!
//! ```text
//! Waiting --Head--> Answering --Finished--> Delivering --Delivered--> Ended
//!    |                  |
//!    | WorkloadEnded    | WorkloadEnded
//!    v                  v
//! Unanswered         Draining
//! ```
//!
//! An attempt can also end early: by a failure, by a cut, or because nobody waits for it any more.
//! The lower row is for those that the workload's end leaves undecided. `Ended` is final,
//! though an error's body may still bring its hint.

use std::fmt;
use std::ops::Deref;
use std::time::Duration;

use super::{
    Arrival, AttemptEvent, AttemptRecord, Ending, Failure, FailureKind, Hint, Hold, HoldKind, Layer,
};
use crate::log::{
    AppliedFault, AppliedFaultId, AttemptId, Blank, Firing, Moment, RequestFacts, Sparse,
};
use crate::plan::{Dialect, Match};
use crate::tolerances::UPSTREAM_STALL;

/// A run's attempts. It lends none of them mutably, so each change is an event.
#[derive(Clone, Debug, Default)]
pub(crate) struct Attempts(Vec<AttemptRecord>);

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum State {
    /// The client has been sent no head. A TCP connection never is.
    #[default]
    Waiting,
    Answering,
    /// The outcome is known, and the reply that tells it has yet to cross the connection.
    Delivering(Option<Failure>),
    /// The workload ended before any head, and no fault was why. It neither failed nor succeeded.
    Unanswered,
    /// The workload ended after the head, and the rest of the reply decides the outcome.
    Draining,
    Ended(Ending),
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ended(Ending { failure: Some(it), .. }) => write!(f, "Ended({:?})", it.kind),
            Self::Ended(_) => f.write_str("Ended(Success)"),
            Self::Delivering(_) => f.write_str("Delivering"),
            other => write!(f, "{other:?}"),
        }
    }
}

/// What matters only until an attempt has ended.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Open {
    /// At most one for each layer.
    holds: Vec<Hold>,
    delivery: Delivery,
    two_way: bool,
    upstream_silent_since: Option<Duration>,
    flaw: Option<&'static str>,
}

impl Blank for Open {
    const BLANK: &Self = &Self {
        holds: Vec::new(),
        delivery: Delivery::Success,
        two_way: false,
        upstream_silent_since: None,
        flaw: None,
    };
}

/// Which outcomes must wait for `Delivered`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Delivery {
    /// A failure does not: a client can act on one, such as an error event, before the reply's end.
    #[default]
    Success,
    /// A connection fault may keep the failure from the client too.
    Any,
    /// The client has all of the reply that it needs, or has gone.
    None,
}

/// What a transition may look at besides the attempt.
struct Context<'a> {
    faults: &'a [AppliedFault],
    now: &'a dyn Fn() -> Moment,
}

impl Context<'_> {
    fn is(&self, fault: AppliedFaultId, firing: &Firing) -> bool {
        self.faults[fault.0].firing == *firing
    }
}

impl Deref for Attempts {
    type Target = [AttemptRecord];

    fn deref(&self) -> &[AttemptRecord] {
        &self.0
    }
}

impl Attempts {
    pub(crate) fn begin(
        &mut self,
        request: RequestFacts,
        arrival: Arrival,
        watched: Vec<(usize, Match)>,
    ) -> AttemptId {
        let watched = watched.into();
        self.0.push(AttemptRecord { request, arrival, watched, ..AttemptRecord::default() });
        AttemptId(self.0.len() - 1)
    }

    /// Returns whether the attempt changed state.
    pub(in crate::log) fn apply(
        &mut self,
        id: AttemptId,
        event: AttemptEvent,
        faults: &[AppliedFault],
        now: &dyn Fn() -> Moment,
    ) -> bool {
        let attempt = &mut self.0[id.0];
        let next = attempt.apply(event, &Context { faults, now });
        if let State::Ended(_) = next.as_ref().unwrap_or(&attempt.state) {
            attempt.open = Sparse::default();
        }
        let Some(next) = next.filter(|next| *next != attempt.state) else { return false };
        let (from, status) = (&attempt.state, attempt.status);
        tracing::debug!(attempt = id.number(), %from, to = %next, status, "state changed");
        attempt.state = next;
        true
    }
}

impl AttemptRecord {
    /// Takes in an event, and gives the next state if it leads to one.
    fn apply(&mut self, event: AttemptEvent, context: &Context<'_>) -> Option<State> {
        use AttemptEvent::*;
        use FailureKind::ClientDisconnected;
        match (&self.state, event) {
            (State::Waiting, Head { status, origin, body_fault }) => {
                (self.status, self.origin) = (Some(status), origin);
                self.release(Layer::Request);
                self.open.holds.extend(body_fault.map(|by| Hold { by, kind: HoldKind::Claim }));
                Some(State::Answering)
            }
            (
                State::Waiting | State::Answering | State::Draining,
                Finished { failure, client_left },
            ) => Some(self.finish(failure, client_left || self.state == State::Draining, context)),
            (State::Delivering(failure), Delivered) => Some(end(failure.clone(), false, context)),
            (_, Delivered) => {
                self.open.delivery = Delivery::None;
                self.release(Layer::Connection);
                None
            }
            (
                State::Waiting | State::Answering | State::Delivering(_),
                Cut { by, head_withheld, client_left },
            ) => {
                self.status.take_if(|_| head_withheld);
                Some(end(Some(Failure::injected(by, None)), client_left, context))
            }

            (State::Ended(_), ClientLeft | Dropped | WorkloadEnded | RunEnded)
            | (State::Unanswered, Dropped | WorkloadEnded | RunEnded) => None,
            // Whether a fault fires depends on the content, never on whether the client still reads.
            (_, ClientLeft) if self.awaits_its_fault(context) && self.stall().is_none() => {
                self.open.delivery = Delivery::None;
                None
            }
            (_, WorkloadEnded) if self.awaits_its_fault(context) => Some(State::Draining),
            (_, ClientLeft | Dropped) => Some(self.depart(ClientDisconnected, context)),
            (_, WorkloadEnded | RunEnded) => Some(self.depart(FailureKind::Unanswered, context)),

            (_, event) => {
                self.note(event, context);
                None
            }
        }
    }

    /// Takes in an event that changes no state.
    fn note(&mut self, event: AttemptEvent, context: &Context<'_>) {
        use AttemptEvent::*;
        match event {
            Held(hold) => {
                self.release(hold.layer());
                // A connection fault that comes after the workload's end never fires.
                if hold.layer() == Layer::Request || context.is(hold.by, &Firing::Fired) {
                    self.was_held |= hold.kind != HoldKind::Claim;
                    self.open.holds.push(hold);
                }
            }
            Released(layer) => self.release(layer),
            ConnectionFaulted => self.open.delivery = Delivery::Any,
            FaultApplied(fault) => {
                // Few attempts meet a second fault, and there are many attempts.
                self.applied_faults.reserve_exact(1);
                self.applied_faults.push(fault);
            }
            RequestRead(request, watched) => {
                (self.request, self.watched) = (*request, watched.into())
            }
            Peers(count) => self.arrival.peers = self.arrival.peers.max(count),
            Reached(reach) => self.reach = reach,
            TwoWay(two_way) => self.open.two_way = two_way,
            UpstreamSilent(silent) => {
                self.open.upstream_silent_since = silent.then(|| (context.now)().at);
            }
            Streamed => self.streamed = true,
            RetryForbidden => self.reply.forbids_retry = true,
            JsonBody => self.reply.is_json = true,
            BodyLength(length) => self.reply.length = Some(length),
            WholeLength(length) => self.reply.whole_length = Some(length),
            EventDamaged(loss) => self.reply.loss = loss,
            GrpcStatus(code) => self.grpc_status = Some(code),
            Messages(count) => self.reply.messages = count,
            ReplyRead(reply) => {
                (self.reply.tokens, self.reply.last_event_id) = (reply.tokens, reply.last_event_id);
                self.request.content.estimated_tokens = reply.estimated_tokens;
                self.open.flaw = reply.flaw;
                self.reply.interim = reply.interim;
                (self.reply.tool_calls, self.reply.is_cut_off) =
                    (reply.tool_calls, reply.is_cut_off);
                (self.reply.said, self.reply.tool_hints) = (reply.said, reply.tool_hints);
                // An error is logged at its head, and its body may bring the hint.
                if let State::Delivering(Some(failure))
                | State::Ended(Ending { failure: Some(failure), .. }) = &mut self.state
                {
                    failure.hint = failure.hint.or(reply.hint.map(Hint::exact));
                }
            }
            // Too late to matter in this state.
            Head { .. } | Finished { .. } | Delivered | Cut { .. } => {}
            ClientLeft | Dropped | WorkloadEnded | RunEnded => {}
        }
    }

    fn release(&mut self, layer: Layer) {
        self.open.holds.retain(|hold| hold.layer() != layer);
    }

    /// The back end or a fault has settled the outcome.
    fn finish(&mut self, failure: Option<Failure>, left: bool, context: &Context<'_>) -> State {
        self.release(Layer::Request);
        if left && self.stall().is_some() {
            return self.depart(FailureKind::ClientDisconnected, context);
        }
        let failure = failure.or_else(|| self.flaw());
        let must_cross = match self.open.delivery {
            Delivery::Success => failure.is_none(),
            Delivery::Any => true,
            Delivery::None => false,
        };
        if must_cross && self.state == State::Answering && !left {
            State::Delivering(failure)
        } else {
            end(failure, left, context)
        }
    }

    /// Nobody waits for the attempt any more.
    fn depart(&mut self, kind: FailureKind, context: &Context<'_>) -> State {
        let failure = match (&self.state, self.culprit(context)) {
            (State::Delivering(failure), _) if self.stall().is_none() => failure.clone(),
            (_, by @ Some(_)) => Some(Failure { kind, by, hint: None }),
            // A client that stops reading a healthy reply has not failed.
            _ if self.is_being_served() => self.upstream_stall(context).or_else(|| self.flaw()),
            _ if kind == FailureKind::ClientDisconnected => {
                Some(Failure { kind, by: None, hint: None })
            }
            _ if self.status.is_some() => return State::Draining,
            _ => return State::Unanswered,
        };
        let (since, head_withheld) = self.stall().unzip();
        self.status.take_if(|_| head_withheld == Some(true));
        let stalled_at = since.filter(|_| self.request.dialect == Dialect::Tcp);
        State::Ended(Ending { moment: (context.now)(), client_left: true, failure, stalled_at })
    }

    /// The fault that is why the client left: the nearest that holds its answer, or else the last
    /// that acted while it had none. One that has not acted yet is never why.
    fn culprit(&self, context: &Context<'_>) -> Option<AppliedFaultId> {
        let has_fired = |fault: &AppliedFaultId| context.is(*fault, &Firing::Fired);
        let holds = self.open.holds.iter().filter(|hold| has_fired(&hold.by));
        let lacks_an_answer = match self.request.dialect {
            Dialect::Tcp => false,
            Dialect::Grpc => !self.open.two_way,
            _ => self.status.is_none(),
        };
        let last = || self.applied_faults.iter().copied().rfind(has_fired);
        let nearest = holds.max_by_key(|hold| hold.layer()).map(|hold| hold.by);
        nearest.or_else(|| last().filter(|_| lacks_an_answer))
    }

    /// If a connection fault keeps bytes back: since which tick, and whether the head is among them.
    fn stall(&self) -> Option<(u64, bool)> {
        self.open.holds.iter().find_map(|hold| match hold.kind {
            HoldKind::Bytes { since, head_withheld } => Some((since, head_withheld)),
            HoldKind::Claim | HoldKind::Delay => None,
        })
    }

    /// Whether a fault has yet to reach its place in a reply that has begun.
    fn awaits_its_fault(&self, context: &Context<'_>) -> bool {
        self.status.is_some()
            && self.open.holds.iter().any(|hold| context.is(hold.by, &Firing::Pending))
    }

    /// Whether a good answer has begun. A gRPC head says 200 whatever follows.
    fn is_being_served(&self) -> bool {
        match self.request.dialect {
            Dialect::Tcp | Dialect::Grpc => self.open.two_way,
            _ => self.status.is_some_and(|status| status < 400),
        }
    }

    fn upstream_stall(&self, context: &Context<'_>) -> Option<Failure> {
        let since = self.open.upstream_silent_since?;
        let stalled = (context.now)().at >= since + UPSTREAM_STALL;
        stalled.then(|| Failure::upstream_broke("upstream stalled"))
    }

    fn flaw(&self) -> Option<Failure> {
        self.open.flaw.map(Failure::upstream_broke)
    }
}

fn end(failure: Option<Failure>, client_left: bool, context: &Context<'_>) -> State {
    State::Ended(Ending { moment: (context.now)(), client_left, failure, stalled_at: None })
}
