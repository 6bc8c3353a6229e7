//! What the targets in `fuzz/` check. It is here because the parsers are private.
//!
//! Each `check` takes any bytes, and panics if a property does not hold.
// A user's own fuzz build sets `cfg(fuzzing)` too, and may lack the parsers.
#![cfg(feature = "cli")]

pub mod duration;
pub mod exchange;
pub mod framing;
pub mod json_identity;
mod messages;
pub mod multipart_identity;
pub mod recording;
pub mod report;
mod request;
pub mod scenario;
pub mod secrets;
pub mod sse;
pub mod target;
pub mod text;

/// Text from a file must not be able to drive the terminal that shows a message about it.
#[track_caller]
fn assert_printable(text: &str) {
    let is_control = |c: char| c.is_control() && !"\n\t".contains(c);
    assert!(!text.is_empty() && !text.contains(is_control), "not printable: {text:?}");
}

/// Ways to cut an input into chunks: into single bytes, and by a size that its last byte chooses.
fn chunk_sizes(input: &[u8]) -> [usize; 2] {
    [1, 2 + usize::from(input.last().copied().unwrap_or(0)) % 15]
}
