use std::time::Duration;

use crate::judge::{Case, Offence, Problem};
use crate::log::HANG_UP_LAG;
use crate::plan::Clock;

pub(super) fn retry_rate(case: &Case<'_>, limit: u64, per: Duration) -> Vec<Offence> {
    let mut retries: Vec<_> =
        case.pairing.retries().map(|(id, ..)| (case.log.attempt(id).began().at, id)).collect();
    retries.sort_unstable();
    let window_from = |start: usize| {
        let rest = &retries[start..];
        &rest[..rest.partition_point(|(at, _)| *at < rest[0].0 + per)]
    };
    let busiest = (0..retries.len()).rev().map(window_from).max_by_key(|window| window.len());
    let offence = busiest.filter(|window| window.len() as u64 > limit).map(|window| {
        Problem::RetryStorm { retries: window.len() as u64, limit, per }
            .at(window.iter().map(|(_, id)| *id))
    });
    offence.into_iter().collect()
}

pub(super) fn in_flight(case: &Case<'_>, limit: u64) -> Vec<Offence> {
    let lag = if case.plan.clock == Clock::Real { HANG_UP_LAG } else { Duration::ZERO };
    let mut changes = Vec::new();
    for (id, attempt) in case.log.each_attempt() {
        let began = (attempt.began().at, attempt.began().tick);
        changes.push((began, false, id));
        if let Some(ending) = &attempt.ending {
            let moment = ending.moment;
            // The client may send its next request before the proxy sees it leave this one.
            let ended = if ending.client_left {
                (moment.at.saturating_sub(lag), 0)
            } else {
                (moment.at, moment.tick)
            };
            changes.push((ended.max(began), true, id));
        }
    }
    changes.sort_unstable();
    let (mut open, mut peak) = (0, None);
    for (_, closes, id) in changes {
        open = if closes { open - 1 } else { open + 1 };
        if open > peak.map_or(limit, |(most, _)| most) {
            peak = Some((open, id));
        }
    }
    peak.map(|(open, id)| Problem::TooManyInFlight { open, limit }.at([id])).into_iter().collect()
}
