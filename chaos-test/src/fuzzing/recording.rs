//! The input is a recording or a HAR file.

use super::assert_printable;
use crate::recording::fuzzing::{ask_each, parse};

/// What is refused says why. What loads answers each of its own requests.
pub fn check(input: &[u8]) {
    match parse(input) {
        Ok(recording) => recording.dependencies.iter().for_each(|it| ask_each(&it.calls)),
        Err(problem) => assert_printable(&problem),
    }
}
