//! The finding for a workload that was still running at the deadline, with what it was waiting for.

use super::{CONNECT_TIMEOUT, READ_STDERR, is_a_hung_connect, is_behind_a_flood};
use crate::judge::{Case, Violation, violation};
use crate::log::{Chain, FailureKind, ServiceEnd};
use crate::plan::{Brief, Clock, FaultKind, Reason, ReplyEdit, Timing};

pub(super) fn timed_out(case: &Case<'_>) -> Violation {
    let held = case.log.each_attempt().filter(|(_, attempt)| {
        attempt.failure().is_some_and(|failure| failure.kind == FailureKind::Unanswered)
    });
    let held: Vec<_> = held.map(|(id, _)| id).collect();
    let state = match case.log.service.end {
        Some(ServiceEnd::NeverReady) => "the service was still not ready",
        _ => "the workload was still running",
    };
    let jumps = &case.log.jumps;
    if jumps.is_stuck {
        let message = "the workload was stuck: every thread was asleep, with no request open and no timer that leads to one";
        return violation(Reason::WorkloadTimedOut, message, "look for a wait with no end");
    }
    let message = format!("{state} after {}", Brief(case.plan.timeout));
    let is_waiting = !held.is_empty() || case.pairing.open_chains().next().is_some();
    if let Some(why) = jumps.obstacle.as_ref().filter(|_| is_waiting) {
        let message = format!("{message}, and the clock could not jump because {why}");
        // An exploration chose its hangs and hints for a clock that jumps.
        let reason = if case.plan.expect.explored {
            Reason::FaultScheduleIncomplete
        } else {
            Reason::WorkloadTimedOut
        };
        return violation(
            reason,
            message,
            "use the real clock, with waits that fit into the timeout",
        );
    }
    if case.plan.expect.explored && was_still_looping(case) {
        let message = format!("{message}, with its tool loop still short of max_turns");
        let help = "raise timeout to see whether it stops";
        return violation(Reason::FaultScheduleIncomplete, message, help);
    }
    let is_retrying = |chain: &&Chain| {
        may_be_waiting(case, chain)
            || case.log.hint_outlasted_the_workload(case.log.attempt(chain.last()))
    };
    if let Some(chain) = case.pairing.open_chains().find(is_retrying).filter(|_| held.is_empty()) {
        let message =
            format!("{message}, with {} waiting for its next attempt", case.request(chain.last()));
        if case.plan.expect.explored
            && case.plan.clock == Clock::Real
            && is_backing_off(case, chain)
        {
            let help = "raise timeout to see whether it gives up";
            return violation(Reason::FaultScheduleIncomplete, message, help);
        }
        let help = match case.plan.timing() {
            Timing::Traced => {
                "it was still retrying at the deadline: raise timeout, or give up sooner"
            }
            _ => {
                "its waits add up to more than the timeout: raise timeout, use Clock::Virtual, or give up sooner"
            }
        };
        return violation(Reason::WorkloadTimedOut, message, help)
            .endless()
            .at([chain.last()], "not yet retried");
    }
    let (message, help) = if held.is_empty() {
        (message, "look for a wait with no end, or raise timeout")
    } else if held.iter().all(|id| is_a_hung_connect(case, *id)) {
        (format!("{message}, with a connect that never completed"), CONNECT_TIMEOUT)
    } else if held.iter().any(|id| is_behind_a_flood(case, *id)) {
        (message, READ_STDERR)
    } else {
        (message, "it was waiting for a request that a fault held: give the client a timeout")
    };
    violation(Reason::WorkloadTimedOut, message, help).endless().at(held, "no timeout")
}

/// Whether the silence since its last attempt is like its earlier waits. A much longer one is a hang.
fn may_be_waiting(case: &Case<'_>, chain: &Chain) -> bool {
    let ended = case.log.attempt(chain.last()).ended().zip(case.log.workload.as_ref());
    let silence = ended.map(|(failed, (deadline, _))| deadline.at.saturating_sub(failed.at));
    silence
        .zip(chain.waits(case.log).map(|(_, wait, _)| wait).max())
        .is_some_and(|(silence, wait)| silence <= wait * 4)
}

/// A few waits that grow. An outage that outlasts them shows nothing, since the client may yet stop.
fn is_backing_off(case: &Case<'_>, chain: &Chain) -> bool {
    const MOST_WAITS: usize = 6;
    let waits: Vec<_> = chain.waits(case.log).map(|(_, wait, _)| wait).collect();
    matches!(waits[..], [first, .., last] if waits.len() <= MOST_WAITS && last * 2 > first * 3)
}

/// Whether the deadline came in the middle of a tool loop, which the workload might yet have ended.
fn was_still_looping(case: &Case<'_>) -> bool {
    // The deadline is in real time, and a loop may take no virtual time at all.
    let last_quarter = case.log.real_time.start + case.plan.timeout * 3 / 4;
    case.log.has_fired(&FaultKind::Edit(ReplyEdit::ToolLoop))
        && case.log.last_attempt_in_real_time > last_quarter
}
