//! The input is a duration as a scenario gives it.

use std::time::Duration;

use crate::plan::{Brief, Expect, LONGEST_DURATION, millis};
use crate::scenario::fuzzing::{read_duration, written_and_read};

/// A duration is the sum of its terms, and each way of printing it reads back.
pub fn check(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let Some(duration) = read_duration(text) else { return };

    let (found, due) = (duration.as_secs_f64(), sum_of_terms(text));
    assert!(due.is_some_and(|due| (found - due).abs() <= due * 1e-12), "{found}s, not {due:?}");
    let doubled = read_duration(&format!("{text} {text}"));
    assert!(duration.is_zero() || doubled == duration.checked_mul(2), "twice is {doubled:?}");

    if let Ok(whole) = u64::try_from(duration.as_millis()) {
        let brief = Brief(duration).to_string();
        assert_eq!(read_duration(&brief), Some(millis(whole)), "{brief}");
    }
    if (Duration::from_nanos(1)..=LONGEST_DURATION).contains(&duration) {
        let expect = Expect::survives().finishes_within(duration);
        assert_eq!(format!("{:?}", written_and_read(&expect)), format!("{expect:?}"));
    }
}

/// In seconds, as a person would read the text.
fn sum_of_terms(text: &str) -> Option<f64> {
    let (mut rest, mut sum) = (text.trim(), 0.0);
    while !rest.is_empty() && rest != "0" {
        let (number, tail) = rest.split_at(rest.find(char::is_alphabetic)?);
        let (unit, tail) =
            tail.split_at(tail.find(|c: char| !c.is_alphabetic()).unwrap_or(tail.len()));
        let size = match unit.as_bytes() {
            b"ns" => 1e-9,
            b"us" => 1e-6,
            b"ms" => 1e-3,
            [b's', ..] => 1.0,
            [b'm', ..] => 60.0,
            [b'h', ..] => 3600.0,
            [b'd', ..] => 86400.0,
            _ => return None,
        };
        sum += number.trim().parse::<f64>().ok()? * size;
        rest = tail.trim_start();
    }
    Some(sum)
}
