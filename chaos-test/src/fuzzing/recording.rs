//! The input is a recording or a HAR file.

use super::assert_printable;
use crate::recording;

/// What is refused says why. What loads answers each of its own requests.
pub fn check(input: &[u8]) {
    match recording::parse(input) {
        Ok(recording) => {
            recording.dependencies.iter().for_each(|it| recording::ask_each(&it.calls))
        }
        Err(problem) => assert_printable(&problem),
    }
}
