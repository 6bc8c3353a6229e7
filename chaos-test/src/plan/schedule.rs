//! Which of the matching requests get a fault.

use std::ops::{Range, RangeFrom, RangeInclusive};
use std::time::Duration;

use super::error::{Error, at_least_one, require, sane_duration};

/// Which of a rule's matches get its fault.
///
/// Each rule counts its own matches from 1, in arrival order, retries included. A schedule with a
/// last occurrence must be reached in full; any other must fire at least once. Numbers, arrays and
/// ranges convert to a schedule.
///
/// ```
/// use chaos_test::prelude::*;
///
/// assert_eq!(Schedule::from(2), Schedule::nth(2));
/// assert_eq!(Schedule::from(1..=3), Schedule::first(3));
/// assert_eq!(Schedule::from(1..), Schedule::always());
/// let half = Schedule::probability(0.5).seed(10).window(1..=5);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Schedule {
    pub(crate) kind: ScheduleKind,
    misuse: Option<Error>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ScheduleKind {
    Occurrences(Vec<u64>),
    Range { from: u64, to: Option<u64> },
    Every(u64),
    FirstAttempts(u64),
    During(Range<Duration>),
    Probability { probability: f64, seed: Option<u64>, window: Option<RangeInclusive<u64>> },
}

impl Schedule {
    fn of(kind: ScheduleKind) -> Self {
        Self { kind, misuse: None }
    }

    /// That match alone.
    pub fn nth(occurrence: u64) -> Self {
        Self::from([occurrence])
    }

    /// The first `count` matches.
    pub fn first(count: u64) -> Self {
        Self::from(1..=count)
    }

    /// Every match.
    pub fn always() -> Self {
        Self::from(1..)
    }

    /// Matches `n`, `2n`, `3n` and so on.
    pub fn every(n: u64) -> Self {
        Self::of(ScheduleKind::Every(n))
    }

    /// The first `count` attempts of every distinct call, whatever the interleaving.
    pub fn first_attempts(count: u64) -> Self {
        Self::of(ScheduleKind::FirstAttempts(count))
    }

    /// An outage: every match in that span, timed from the rule's first match.
    pub fn during(span: Range<Duration>) -> Self {
        Self::of(ScheduleKind::During(span))
    }

    /// Each match with that chance: above 0, at most 1, and with at most six decimals.
    ///
    /// The choice depends only on the seed and the occurrence, so a run repeats exactly.
    pub fn probability(probability: f64) -> Self {
        Self::of(ScheduleKind::Probability { probability, seed: None, window: None })
    }

    /// Gives a `probability` its own seed, which the test's seed never overrides.
    pub fn seed(mut self, value: u64) -> Self {
        match &mut self.kind {
            ScheduleKind::Probability { seed, .. } => *seed = Some(value),
            _ => self.refuse("seed"),
        }
        self
    }

    /// Limits a `probability` to these occurrences. The run must reach the last of them.
    pub fn window(mut self, occurrences: RangeInclusive<u64>) -> Self {
        match &mut self.kind {
            ScheduleKind::Probability { window, .. } => *window = Some(occurrences),
            _ => self.refuse("window"),
        }
        self
    }

    fn refuse(&mut self, option: &'static str) {
        self.misuse.get_or_insert(Error::invalid(option, "only a probability schedule takes it"));
    }

    /// A probability's own seed, or else the test's. That is offset by the rule's index, or two
    /// rules would always pick the same requests.
    pub(crate) fn seed_in(&self, test_seed: u64, rule: usize) -> u64 {
        match self.kind {
            ScheduleKind::Probability { seed: Some(seed), .. } => seed,
            _ => test_seed.wrapping_add(rule as u64),
        }
    }

    /// Whether it counts the attempts of each call, and so must know which call a request is.
    pub(crate) fn counts_calls(&self) -> bool {
        matches!(self.kind, ScheduleKind::FirstAttempts(_))
    }

    pub(crate) fn last_occurrence(&self) -> Option<u64> {
        match &self.kind {
            ScheduleKind::Occurrences(list) => list.last().copied(),
            ScheduleKind::Range { to, .. } => *to,
            ScheduleKind::Probability { window, .. } => window.as_ref().map(|window| *window.end()),
            _ => None,
        }
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        if let Some(misuse) = &self.misuse {
            return Err(misuse.clone());
        }
        match &self.kind {
            ScheduleKind::Occurrences(list) => require(
                list.first().is_some_and(|first| *first >= 1) && list.is_sorted_by(|a, b| a < b),
                "schedule",
                &format!("occurrences must be 1 or more and strictly increasing, got {list:?}"),
            ),
            ScheduleKind::Range { from, to } => ordered("schedule", *from, to.unwrap_or(u64::MAX)),
            ScheduleKind::Every(n) => at_least_one("every", *n),
            ScheduleKind::FirstAttempts(count) => at_least_one("first_attempts", *count),
            ScheduleKind::During(span) => {
                require(span.start < span.end, "during", "the end must come after the start")?;
                sane_duration("during", span.end)
            }
            ScheduleKind::Probability { probability, window, .. } => {
                let exact = millionths(*probability) as f64 / 1e6 == *probability;
                let valid = *probability > 0.0 && *probability <= 1.0 && exact;
                let rule = "must be above 0 and at most 1, with six decimals at most";
                require(valid, "probability", &format!("{rule}, got {probability}"))?;
                window.iter().try_for_each(|it| ordered("window", *it.start(), *it.end()))
            }
        }
    }
}

pub(crate) fn millionths(probability: f64) -> u64 {
    (probability * 1e6).round() as u64
}

fn ordered(key: &'static str, from: u64, to: u64) -> Result<(), Error> {
    require(from >= 1, key, "matches are counted from 1, got 0")?;
    require(from <= to, key, &format!("the range must not be empty, got {from} to {to}"))
}

/// The first match.
impl Default for Schedule {
    fn default() -> Self {
        Self::nth(1)
    }
}

impl From<u64> for Schedule {
    fn from(occurrence: u64) -> Self {
        Self::nth(occurrence)
    }
}

impl<const N: usize> From<[u64; N]> for Schedule {
    fn from(occurrences: [u64; N]) -> Self {
        Self::from(occurrences.to_vec())
    }
}

impl From<Vec<u64>> for Schedule {
    fn from(occurrences: Vec<u64>) -> Self {
        Self::of(ScheduleKind::Occurrences(occurrences))
    }
}

impl From<RangeInclusive<u64>> for Schedule {
    fn from(range: RangeInclusive<u64>) -> Self {
        Self::of(ScheduleKind::Range { from: *range.start(), to: Some(*range.end()) })
    }
}

impl From<Range<u64>> for Schedule {
    fn from(range: Range<u64>) -> Self {
        Self::from(range.start..=range.end.saturating_sub(1))
    }
}

impl From<RangeFrom<u64>> for Schedule {
    fn from(range: RangeFrom<u64>) -> Self {
        Self::of(ScheduleKind::Range { from: range.start, to: None })
    }
}
