//! Durations as a scenario writes them: `250ms`, `1.5s`, `1m 30s`.

use std::time::Duration;

const SECOND: u128 = 1_000_000_000;

/// The names of each unit, and its nanoseconds.
pub(super) const UNITS: [(&[&str], u128); 7] = [
    (&["ns"], 1),
    (&["us"], 1_000),
    (&["ms"], 1_000_000),
    (&["s", "sec", "secs", "second", "seconds"], SECOND),
    (&["m", "min", "mins", "minute", "minutes"], 60 * SECOND),
    (&["h", "hour", "hours"], 3600 * SECOND),
    (&["d", "day", "days"], 24 * 3600 * SECOND),
];

/// `humantime` would read `1 5m` as 15 minutes, and panics on some sums.
pub(crate) fn parse(text: &str) -> Option<Duration> {
    let (mut rest, mut total) = (text.trim(), 0u128);
    if rest == "0" {
        return Some(Duration::ZERO);
    }
    loop {
        let (number, tail) = leading(rest, |c| c.is_ascii_digit() || c == '.');
        let (unit, tail) = leading(tail, char::is_alphabetic);
        let (_, size) = UNITS.iter().find(|(names, _)| names.contains(&unit))?;
        total = total.checked_add(whole_nanos(number, *size)?)?;
        if tail.is_empty() {
            return Some(Duration::new((total / SECOND).try_into().ok()?, (total % SECOND) as u32));
        }
        rest = tail;
    }
}

/// In the largest unit that makes it whole.
pub(crate) fn exact(time: Duration) -> String {
    let nanos = time.as_nanos();
    let units = [("s", SECOND), ("ms", 1_000_000), ("us", 1_000)];
    let (unit, size) =
        units.into_iter().find(|(_, size)| nanos.is_multiple_of(*size)).unwrap_or(("ns", 1));
    format!("{}{unit}", nanos / size)
}

/// The first run of such characters, and what follows it and any spaces.
fn leading(text: &str, belongs: impl Fn(char) -> bool) -> (&str, &str) {
    let (run, rest) = text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()));
    (run, rest.trim_start())
}

fn whole_nanos(number: &str, unit: u128) -> Option<u128> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
    if whole.is_empty() || fraction.is_empty() {
        return None;
    }
    let fraction = fraction.trim_end_matches('0');
    let scaled = [whole, fraction].concat().parse::<u128>().ok()?.checked_mul(unit)?;
    let scale = 10u128.checked_pow(fraction.len().try_into().ok()?)?;
    scaled.is_multiple_of(scale).then_some(scaled / scale)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{millis, secs};

    #[test]
    fn a_duration_is_the_exact_sum_of_its_terms() {
        for (text, wanted) in [
            ("0", Duration::ZERO),
            ("250ms", millis(250)),
            ("1.50s", millis(1500)),
            ("1m 30s", secs(90)),
            ("1h30 mins", secs(5400)),
            ("0.001h", millis(3600)),
            ("2 days 1us 1ns", Duration::new(172_800, 1001)),
            ("18446744073709551615s 999999999ns", Duration::MAX),
        ] {
            assert_eq!(parse(text), Some(wanted), "{text}");
        }
    }

    #[test]
    fn nothing_is_guessed_rounded_or_wrapped() {
        let unclear = ["", "s", "1", "1 5m", "1. 5s", "1.s", ".5s", "1.2.3s", "1m 30", "1M", "-1s"];
        let unfit = ["1.5ns", "18446744073709551615s 1000000000ns", &format!("{}d", u128::MAX)];
        for text in unclear.into_iter().chain(unfit) {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
