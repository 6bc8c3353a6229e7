//! Checks on how hard a client presses its dependencies.

use std::time::Duration;

use super::Checked;
use crate::judge::{Case, counted, missing, violation};
use crate::plan::{Brief, Reason, Timing};
use crate::tolerances::HANG_UP_LAG;

pub(super) fn max_retry_rate(case: &Case<'_>, limit: u64, per: Duration) -> Checked {
    let mut retries: Vec<_> =
        case.pairing.retries().map(|(id, ..)| (case.log.attempt(id).began().at, id)).collect();
    retries.sort_unstable();
    let window_from = |start: usize| {
        let rest = &retries[start..];
        &rest[..rest.partition_point(|(at, _)| *at < rest[0].0 + per)]
    };
    let busiest = (0..retries.len()).rev().map(window_from).max_by_key(|window| window.len());
    let Some(window) = busiest.filter(|window| window.len() as u64 > limit) else {
        return Ok(Vec::new());
    };
    let retries = counted(window.len(), "retry", "retries");
    let message = format!("{retries} fell within {}, more than {limit}", Brief(per));
    let help = "share one retry budget between all calls, or spread the retries out";
    let note = format!("retry {} since #{}", window.len(), window[0].1.number());
    Ok(vec![
        violation(Reason::RetryStorm, message, help).at(window.iter().map(|(_, id)| *id), note),
    ])
}

pub(super) fn max_in_flight(case: &Case<'_>, limit: u64) -> Checked {
    let lag = if case.plan.timing() != Timing::Paused { HANG_UP_LAG } else { Duration::ZERO };
    let mut changes = Vec::new();
    for (id, attempt) in case.log.each_attempt() {
        let began = (attempt.began().at, attempt.began().tick);
        changes.push((began, false, id));
        if let Some(ending) = attempt.ending() {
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
    let Some((open, id)) = peak else { return Ok(Vec::new()) };
    let message = format!("{open} requests were open at once, more than {limit}");
    let help = "bound the concurrency, retries included, for example with a semaphore";
    Ok(vec![violation(Reason::TooManyInFlight, message, help).at([id], format!("{open} open"))])
}

pub(super) fn max_open_connections(case: &Case<'_>, limit: u64) -> Checked {
    let help = "they are counted as answers come, so let one request be answered";
    let unanswered = missing("no connection got an answer", help);
    let (open, id) = case.log.most_connections.ok_or(unanswered)?;
    let message = format!("{open} connections were open at once, more than {limit}");
    let help = "read or close the response of each failed attempt, and share one pool";
    let too_many = violation(Reason::TooManyConnections, message, help);
    Ok(Vec::from_iter((open as u64 > limit).then(|| too_many.at([id], format!("{open} open")))))
}
