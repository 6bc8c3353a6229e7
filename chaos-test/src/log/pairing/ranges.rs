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
    let attempts = || call.iter().map(|id| log.attempt(*id));
    let whole = attempts().find_map(|it| it.reply.whole_length);
    let ranges: Vec<_> = attempts().map(|it| range(it, whole)).collect();
    if ranges.iter().all(|range| *range == ranges[0]) {
        return vec![call.into()];
    }
    let mut parts: Vec<Vec<AttemptId>> = Vec::new();
    let mut by_range = HashMap::new();
    let mut failed: Vec<(Missing, usize)> = Vec::new();
    for (index, &id) in call.iter().enumerate() {
        let (attempt, next) = (log.attempt(id), parts.len());
        let later = &ranges[index..ranges.len().min(index + MOST_PIECES)];
        let part = match failed.iter().position(|(missing, _)| missing.is_covered_by(later)) {
            Some(found) => failed.remove(found).1,
            None => *by_range.entry(ranges[index]).or_insert(next),
        };
        parts.resize_with(next.max(part + 1), Vec::new);
        parts[part].push(id);
        if attempt.failure().is_some() && failed.len() < MOST_PIECES {
            failed.push((Missing::after(log, attempt, ranges[index]), part));
        }
    }
    parts.into_iter().map(Cow::from).collect()
}

/// The bytes that it asks for, of a whole whose length may be known.
fn range(attempt: &AttemptRecord, whole: Option<u64>) -> ByteRange {
    let content = &attempt.request.content;
    let asked = content.range.unwrap_or(ByteRange::ALL);
    whole.map_or(asked, |length| ByteRange {
        first: content.last_bytes.map_or(asked.first, |count| length.saturating_sub(count)),
        last: asked.last.min(length.saturating_sub(1)),
    })
}

/// The bytes that a failed attempt did not deliver.
struct Missing {
    /// They start here at the latest.
    first: u64,
    /// None if the reply's length is not known.
    last: Option<u64>,
}

impl Missing {
    fn after(log: &Log, failed: &AttemptRecord, asked: ByteRange) -> Self {
        let stated =
            failed.reply.length.map(|length| asked.first.saturating_add(length.saturating_sub(1)));
        let last = stated
            .map(|last| last.min(asked.last))
            .or((asked.last != u64::MAX).then_some(asked.last));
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

    /// Whether the first of these takes up in time, and the rest, in any order, leave no gap.
    fn is_covered_by(&self, ranges: &[ByteRange]) -> bool {
        let Some((start, rest)) = ranges.split_first().filter(|it| it.0.first <= self.first) else {
            return false;
        };
        let Some(last) = self.last else {
            return self.first == u64::MAX || start.last >= self.first;
        };
        if start.last < self.first && !(start.first > 0 && self.first == last) {
            return false;
        }
        let mut rest = if start.last < last { rest.to_vec() } else { Vec::new() };
        rest.sort_unstable_by_key(|range| range.first);
        let joined = |reached: u64, range: &ByteRange| {
            if range.first <= reached.saturating_add(1) { reached.max(range.last) } else { reached }
        };
        rest.iter().fold(start.last, joined) >= last
    }
}
