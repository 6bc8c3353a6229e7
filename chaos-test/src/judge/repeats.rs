//! Whether a call that a baseline makes several times comes from one loop or from several workers.
//!
//! Their requests are the same, and only the times tell them apart. After a failure, other workers
//! start when they always do, while a loop goes on only once it has finished retrying.

use std::collections::HashSet;
use std::time::Duration;

use super::handling::Evidence;
use crate::log::{AttemptId, AttemptRecord, Pairing};
use crate::plan::{Dialect, Timing};
use crate::tolerances::{PACE_SLACK, VIRTUAL_WAIT_NOISE};

/// A call that a fault has failed, and that several workers may have made.
pub(super) struct Repeat {
    pub(super) first: AttemptId,
    /// How often the baseline makes it.
    pub(super) callers: usize,
    /// The attempts that began when the baseline's did, if there is one for each of those.
    pub(super) on_time: Option<Vec<AttemptId>>,
    /// The times fit a loop too.
    pub(super) may_be_a_loop: bool,
}

/// `pairing` takes each attempt after a failure for its retry. Calls that come from a loop are left out.
pub(super) fn repeats(evidence: Evidence<'_>, pairing: &Pairing) -> Vec<Repeat> {
    pairing.calls.iter().filter_map(|call| repeat(evidence, pairing, call)).collect()
}

pub(super) fn first_tries(repeats: &[Repeat]) -> HashSet<AttemptId> {
    repeats.iter().flat_map(|it| it.on_time.iter().flatten().copied()).collect()
}

fn repeat(evidence: Evidence<'_>, pairing: &Pairing, call: &[AttemptId]) -> Option<Repeat> {
    let Evidence { plan, log, baseline } = evidence;
    let made: Vec<_> = call.iter().map(|id| log.attempt(*id)).collect();
    let request = &made.iter().find(|it| it.failed_by_fault())?.request;
    let mut usual = baseline?.attempts(request).to_vec();
    usual.retain(|it| it.request.content.range == request.content.range);
    if usual.len() <= request.identity.twins().max(1) || request.dialect == Dialect::Tcp {
        return None;
    }
    let is_exact = plan.timing() == Timing::Paused;
    let slack = if is_exact { VIRTUAL_WAIT_NOISE } else { PACE_SLACK };
    let on_time = on_time(&usual, call, &made, slack);

    let pause = |pair: &[&AttemptRecord]| pair[0].gap_to(pair[1]);
    let usual_pauses: Vec<_> = usual.windows(2).map(pause).collect();
    let new_calls =
        made.windows(2).zip(&call[1..]).filter(|(_, id)| pairing.retry_of(**id).is_none());
    let pauses: Vec<_> = new_calls.map(|(pair, _)| pause(pair)).collect();
    let pauses_fit = usual.windows(2).all(|pair| !pair[1].began_before_the_end_of(pair[0]))
        && pauses.iter().zip(&usual_pauses).all(|(it, usual)| it.abs_diff(*usual) <= slack);
    // A loop may retry at its usual pace, but does not do so several times and then change its wait.
    let retries = call.iter().filter_map(|id| Some((pairing.retry_of(*id)?, *id)));
    let waits = retries.map(|(failed, retry)| log.attempt(failed).gap_to(log.attempt(retry)));
    let (at_its_pace, others): (Vec<_>, Vec<_>) =
        waits.partition(|wait| usual_pauses.iter().any(|usual| wait.abs_diff(*usual) <= slack));
    let changes_its_wait =
        at_its_pace.iter().filter(|wait| **wait > slack * 2).count() > 1 && !others.is_empty();
    let may_be_a_loop = pauses_fit && !(changes_its_wait && on_time.is_some());
    // On the real clock, workers that start at random or late can fit a loop by chance.
    let is_past_chance = is_exact
        || usual[1..].iter().all(|it| it.request.reused_connection)
            && usual_pauses.iter().all(|pause| *pause <= slack);
    let is_a_loop = may_be_a_loop && is_past_chance && on_time.is_none();
    (!is_a_loop).then_some(Repeat { first: call[0], callers: usual.len(), on_time, may_be_a_loop })
}

fn on_time(
    usual: &[&AttemptRecord],
    ids: &[AttemptId],
    made: &[&AttemptRecord],
    slack: Duration,
) -> Option<Vec<AttemptId>> {
    let since =
        |first: &AttemptRecord, it: &AttemptRecord| it.began().at.saturating_sub(first.began().at);
    let mut rest = made.iter().map(|it| since(made[0], it)).zip(ids);
    let due = usual.iter().map(|it| since(usual[0], it));
    due.map(|due| rest.find(|(at, _)| at.abs_diff(due) <= slack).map(|(_, id)| *id)).collect()
}
