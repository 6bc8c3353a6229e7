//! Keeps apart the pieces of one download, so that fetching the next is no retry of the last.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::log::{AttemptId, AttemptRecord, ByteRange, Log};
use crate::plan::FaultKind;

/// How many later attempts may add up to what a failed one left missing.
const MOST_PIECES: usize = 1024;

/// Sorts one call's attempts by the bytes that they are after. One that asks for what a failed one
/// left missing goes with that one.
pub(super) fn split<'a>(log: &Log, call: &'a [AttemptId]) -> Vec<Cow<'a, [AttemptId]>> {
    if call.iter().all(|id| log.attempt(*id).request.content.range.is_none()) {
        return vec![call.into()];
    }
    let mut parts: Vec<Vec<AttemptId>> = Vec::new();
    let mut by_range = HashMap::new();
    let mut failed: Vec<(Missing, usize)> = Vec::new();
    for (index, &id) in call.iter().enumerate() {
        let (attempt, next) = (log.attempt(id), parts.len());
        let later = || call[index..].iter().take(MOST_PIECES).map(|id| log.attempt(*id));
        let part = match failed.iter().position(|(missing, _)| missing.is_covered_by(later())) {
            Some(found) => failed.remove(found).1,
            None => *by_range.entry(range(attempt)).or_insert(next),
        };
        parts.resize_with(next.max(part + 1), Vec::new);
        parts[part].push(id);
        if attempt.failure().is_some() && failed.len() < MOST_PIECES {
            failed.push((Missing::after(log, attempt), part));
        }
    }
    parts.into_iter().map(Cow::from).collect()
}

fn range(attempt: &AttemptRecord) -> ByteRange {
    attempt.request.content.range.unwrap_or(ByteRange::ALL)
}

/// The bytes that a failed attempt did not deliver.
struct Missing {
    /// They start here at the latest.
    first: u64,
    /// None if the reply's length is not known.
    last: Option<u64>,
}

impl Missing {
    fn after(log: &Log, failed: &AttemptRecord) -> Self {
        let asked = range(failed);
        let stated =
            failed.reply.length.map(|length| asked.first.saturating_add(length.saturating_sub(1)));
        let last = stated.or((asked.last != u64::MAX).then_some(asked.last));
        let first = match log.culprit(failed).map(|fault| &fault.kind) {
            Some(FaultKind::TruncatedBody { bytes } | FaultKind::StalledBody { bytes }) => {
                asked.first.saturating_add(*bytes)
            }
            // How much of the body got through is not known.
            _ if matches!(failed.status, Some(200 | 206)) => last.unwrap_or(u64::MAX),
            _ => asked.first,
        };
        Self { first, last }
    }

    /// Whether the first of these takes up in time, and they go on without a gap to the end.
    fn is_covered_by<'a>(&self, attempts: impl Iterator<Item = &'a AttemptRecord>) -> bool {
        let mut ranges = attempts.map(range);
        let Some(start) = ranges.next().filter(|range| range.first <= self.first) else {
            return false;
        };
        let Some(last) = self.last else {
            return self.first == u64::MAX || start.last >= self.first;
        };
        let mut reached = start.last;
        for range in ranges {
            if reached >= last {
                break;
            } else if range.first <= reached + 1 {
                reached = reached.max(range.last);
            }
        }
        reached >= last && (start.last >= self.first || start.first > 0 && self.first == last)
    }
}
