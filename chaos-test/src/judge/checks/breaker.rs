//! The check that a client keeps to a circuit breaker.

use std::collections::HashMap;
use std::time::Duration;

use super::Checked;
use crate::judge::{Case, Violation, missing, violation};
use crate::log::{AttemptId, AttemptRecord, Hint, Moment};
use crate::plan::{Brief, Class, Dialect, Reason};

/// The state that the client's breaker for one dependency ought to be in.
#[derive(Clone, Copy)]
enum Breaker {
    Closed { failures: u64 },
    Open { since: Moment, by: AttemptId },
    Probing { probe: AttemptId },
}

pub(super) fn circuit_breaker(case: &Case<'_>, threshold: u64, cooldown: Duration) -> Checked {
    let least_wait = Hint { wait: cooldown, as_date: false }.least_wait();
    let mut breakers = HashMap::new();
    let mut ever_opened = false;
    let mut found = Vec::new();
    for (_, ends, id) in beginnings_and_ends(case) {
        let attempt = case.log.attempt(id);
        let breaker = breakers.entry(scope(attempt)).or_insert(Breaker::Closed { failures: 0 });
        let opens = Breaker::Open { since: attempt.ended().unwrap_or_default(), by: id };
        *breaker = match (*breaker, ends) {
            (Breaker::Closed { .. }, true) if is_healthy(attempt) => {
                Breaker::Closed { failures: 0 }
            }
            (Breaker::Closed { failures }, true) if failures + 1 < threshold => {
                Breaker::Closed { failures: failures + 1 }
            }
            (Breaker::Closed { .. }, true) => opens,
            (Breaker::Probing { probe }, true) if probe == id => {
                if is_healthy(attempt) {
                    Breaker::Closed { failures: 0 }
                } else {
                    opens
                }
            }
            // A request that was already on its way cannot be called back.
            (Breaker::Open { since, by }, false)
                if attempt.arrival.first_sign() > since.tick
                    || attempt.began().at >= since.at + least_wait =>
            {
                let waited = attempt.began().at.saturating_sub(since.at);
                if waited >= least_wait {
                    Breaker::Probing { probe: id }
                } else {
                    found.push(within_cooldown(case, [by, id], waited, cooldown));
                    *breaker
                }
            }
            (Breaker::Probing { probe }, false) => {
                found.push(extra_probe(case, [probe, id]));
                *breaker
            }
            (unchanged, _) => unchanged,
        };
        ever_opened |= matches!(breaker, Breaker::Open { .. });
    }
    let help = "make the outage longer, as in Schedule::during";
    let never_opened = missing(format!("no dependency failed {threshold} times in a row"), help);
    if ever_opened { Ok(found) } else { Err(never_opened) }
}

fn within_cooldown(
    case: &Case<'_>,
    [opener, id]: [AttemptId; 2],
    waited: Duration,
    cooldown: Duration,
) -> Violation {
    let (request, cooldown) = (case.request(id), Brief(cooldown));
    let message = format!("{request} was sent within the breaker's cooldown of {cooldown}");
    let help = "fail fast while the breaker is open, and open it again when a probe fails";
    let note = format!("{} after the breaker opened at #{}", Brief(waited), opener.number());
    violation(Reason::CircuitBreakerIgnored, message, help)
        .after_waiting(waited)
        .at([opener, id], note)
}

fn extra_probe(case: &Case<'_>, [probe, id]: [AttemptId; 2]) -> Violation {
    let message = format!("{} was sent while the breaker's probe was still open", case.request(id));
    let help = "let one request through after the cooldown, and hold the rest until it succeeds";
    let note = format!("the probe #{} was still open", probe.number());
    violation(Reason::CircuitBreakerIgnored, message, help).kind("probe").at([probe, id], note)
}

/// A service that answers 404 by itself is up, and no breaker should open for that.
fn is_healthy(attempt: &AttemptRecord) -> bool {
    let refused = attempt
        .status
        .is_some_and(|status| status >= 400 && Class::of_status(status) == Class::Permanent);
    attempt.succeeded() || (refused && !attempt.failed_by_fault())
}

/// Each dependency has one breaker, and so has each name given to `Chaos::call`.
fn scope(attempt: &AttemptRecord) -> (Option<usize>, &str) {
    let request = &attempt.request;
    (request.dependency, if request.dialect == Dialect::Future { &request.path } else { "" })
}

fn beginnings_and_ends(case: &Case<'_>) -> Vec<(u64, bool, AttemptId)> {
    let mut events = Vec::new();
    for (id, attempt) in case.log.each_attempt() {
        events.push((attempt.began().tick, false, id));
        events.extend(attempt.ended().map(|moment| (moment.tick, true, id)));
    }
    events.sort_unstable();
    events
}
