//! Works out when a client has given up on a call that a fault holds.
//!
//! It cannot hang up, since all its calls share one pipe, and many a client sends no cancellation.

use std::time::Duration;

use crate::inject::{Action, ChosenFault};
use crate::log::{AttemptId, AttemptRecord, Log};
use crate::plan::{FaultKind, Plan, StdioFault};
use crate::proxy::Recorder;
use crate::tolerances::{SHORTEST_WAIT, STARTED_TOGETHER};

/// How a fault keeps an answer back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Silence {
    /// The answer will come, so only a sure sign counts.
    Late,
    /// It never will.
    Endless,
    /// It will once the client reads the server's stderr.
    Flood,
    /// The workload is being killed or cancelled.
    Stopped,
}

impl Silence {
    pub(super) fn of(chosen: &ChosenFault, plan: &Plan) -> Option<Self> {
        let outlasts_the_limit = |delay| plan.hang_cap().is_some_and(|it| delay > it);
        Some(match (chosen.action, &chosen.fault.kind) {
            (Action::HoldResponse { delay: Some(it) }, _) if !outlasts_the_limit(it) => Self::Late,
            (Action::HoldResponse { .. } | Action::Hang, _) => Self::Endless,
            (Action::StopWorkload(_), _) => Self::Stopped,
            (_, FaultKind::Stdio(StdioFault::StderrFlood { .. })) => Self::Flood,
            _ => return None,
        })
    }

    /// Whether a client that closes the server's stdin after that long has given up. One that closes
    /// it along with its request still reads the answer.
    pub(super) fn ends_with_stdin(self, waited: Duration) -> bool {
        match self {
            Self::Late | Self::Endless => waited >= SHORTEST_WAIT,
            Self::Flood => false,
            Self::Stopped => true,
        }
    }

    /// Completes when a later call shows that the client has moved on from this one.
    pub(super) async fn moved_on(self, recorder: &Recorder, held: AttemptId) {
        let mut seen = held.number();
        let look = |log: &Log| {
            let later = std::mem::replace(&mut seen, log.attempts.len())..log.attempts.len();
            let shows_it = |next: usize| {
                is_the_same_again(log.attempt(held), &log.attempts[next])
                    || self != Self::Late && is_new_work(&log.attempts[..=next])
            };
            later.into_iter().any(shows_it).then_some(())
        };
        recorder.until(look).await;
    }
}

fn is_the_same_again(held: &AttemptRecord, next: &AttemptRecord) -> bool {
    next.request.identity.fingerprint == held.request.identity.fingerprint
        && next.began().at >= held.began().at + STARTED_TOGETHER
}

/// Whether the last of these breaks a silence, and is no heartbeat or poll.
fn is_new_work(attempts: &[AttemptRecord]) -> bool {
    let [earlier @ .., next] = attempts else { return false };
    let last_sign = |it: &AttemptRecord| it.ended().unwrap_or(it.began()).at;
    let is_upkeep = |it: &AttemptRecord| it.request.content.rpc_method.as_deref() == Some("ping");
    let mut work = earlier.iter().rev().filter(|it| !is_upkeep(it));
    !is_upkeep(next)
        && work.next().is_some_and(|last| next.began().at >= last_sign(last) + SHORTEST_WAIT)
        && earlier
            .iter()
            .all(|it| it.request.identity.fingerprint != next.request.identity.fingerprint)
}
