//! The input is a target on its first line, and a request's path after it.

use super::assert_printable;
use crate::log::{LoggedRequest, Method, RequestFacts};
use crate::plan::{Expect, JsonBody, Match, Target};
use crate::scenario::fuzzing::written_and_read;

/// A valid target prints as itself but for its secrets, survives a scenario file, and matches as a
/// plain glob does.
pub fn check(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let (pattern, path) = text.split_once('\n').unwrap_or((text, "/"));
    let target = Target::new(pattern);
    if let Err(error) = target.validate() {
        return assert_printable(&error.to_string());
    }
    let shown = target.path.as_ref().map(|path| crate::plan::Redaction::default().path(path));
    assert_eq!(Target::new(target.to_string()), Target { path: shown, ..target.clone() });

    let method = target.method.as_deref().unwrap_or("GET").to_ascii_lowercase();
    let method = Method::Http(method.parse().expect("the target is valid"));
    let facts = RequestFacts { method, path: path.into(), ..Default::default() };
    let request = LoggedRequest { facts: &facts, dependency: "", json: JsonBody::NotJson };
    let due = glob(target.path.as_deref().expect("a pattern has a path"), path);
    assert_eq!(target.matches(&request), Match::of(due));

    // The second has to be written in the long form.
    for target in [target.clone(), target.header("x", path).json("/x", path)] {
        if target.validate().is_ok() {
            let read = written_and_read(&Expect::survives().never_calls(target.clone()));
            assert_eq!(read.checks[0].target(), Some(&target));
        }
    }
}

/// By the textbook's table: `matched[n]` says whether the pattern so far matches `n` bytes.
fn glob(pattern: &str, text: &str) -> bool {
    let mut matched: Vec<_> = (0..=text.len()).map(|length| length == 0).collect();
    for wanted in pattern.bytes() {
        if wanted == b'*' {
            for n in 1..matched.len() {
                matched[n] |= matched[n - 1];
            }
        } else {
            let longer = text.bytes().zip(&matched).map(|(byte, so_far)| *so_far && byte == wanted);
            matched = [false].into_iter().chain(longer).collect();
        }
    }
    matched[text.len()]
}
