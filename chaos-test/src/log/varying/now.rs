//! Recognises a word that tells the time at which some runs took place.

use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::log::Log;
use crate::plan::words::{prefixes, starts_like};
use crate::tolerances::{CLOCK_READING_SLACK, NEAR_NOW};

const DAY: i64 = 86_400;
/// Every time zone in use is a whole number of these from UTC.
const QUARTER_HOUR: i64 = 900;

/// In seconds since 1970.
pub(super) struct Now(RangeInclusive<i64>);

impl Now {
    pub(super) fn during(runs: &[Arc<Log>]) -> Self {
        let spans =
            || runs.iter().map(|log| (log.real_time.start, log.real_time.end + log.jumps.skipped));
        let first = spans().map(|(start, _)| start).min().unwrap_or_default();
        let last = spans().map(|(_, end)| end).max().unwrap_or_default();
        Self(first.as_secs() as i64..=last.as_secs() as i64)
    }

    /// A Unix time in any unit, an ISO date, or a time of day. It may follow a label, as in `run-`.
    pub(super) fn is_near(&self, word: &str) -> bool {
        word.contains(|letter: char| letter.is_ascii_digit())
            && prefixes(word).any(|label| self.is_a_time(&word[label.len()..]))
    }

    fn is_a_time(&self, word: &str) -> bool {
        let (bytes, near) = (word.as_bytes(), NEAR_NOW.as_secs() as i64);
        let number = |at: usize, digits: usize| word[at..at + digits].parse().unwrap_or(0);
        let is_within =
            |time: i64, slack: i64| (self.0.start() - slack..=self.0.end() + slack).contains(&time);
        let is_today = |month_at, day_at| {
            let noon = days(number(0, 4), number(month_at, 2), number(day_at, 2)) * DAY + DAY / 2;
            is_within(noon, near + DAY / 2)
        };
        match bytes.iter().take_while(|byte| byte.is_ascii_digit()).count() {
            10 | 13 | 16 | 19 => is_within(number(0, 10), near),
            8 | 14 => is_today(4, 6),
            _ if starts_like(bytes, b"dddd-dd-dd") => is_today(5, 8),
            // With no date it could be anything, so it must be the very second, in some zone.
            _ if starts_like(bytes, b"dd:dd:dd") => {
                let slack = CLOCK_READING_SLACK.as_secs() as i64;
                let (time, first) = (number(3, 2) * 60 + number(6, 2), self.0.start() - slack);
                is_within(first + (time - first).rem_euclid(QUARTER_HOUR), slack)
            }
            _ => false,
        }
    }
}

/// From 1970 to that day. Years are counted from March, so that a leap day ends one.
fn days(year: i64, month: i64, day: i64) -> i64 {
    let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
    year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day - 719_469
}

#[cfg(test)]
mod tests {
    use super::Now;

    #[test]
    fn a_time_is_near_in_any_spelling_and_no_other_number_is() {
        // 2030-03-01T12:00:00Z
        let now = Now(1_898_596_800..=1_898_596_801);
        let near = "1898596800 1898596800.25 1898600400123 1898596800123456789 run-1898596799 \
                    2030-03-01 2030-02-28T23:00:00-13:00 20300301T120000Z 12:00:01 17:45:00.5";
        let far = "1898 189859680 1700000000 18985968001 2030-03-09 2029-03-01 12:07:00 12:00 é1";
        for (list, expected) in [(near, true), (far, false)] {
            for word in list.split_whitespace() {
                assert_eq!(now.is_near(word), expected, "{word}");
            }
        }
    }
}
