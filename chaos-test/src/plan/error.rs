//! The error for a plan that cannot be run, and the checks on single values that give it.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

/// An experiment that could not be run as written. It is never a verdict.
///
/// ```
/// use chaos_test::prelude::*;
///
/// let error = Experiment::new().fault(Fault::http_error(200)).start().unwrap_err();
/// assert_eq!(error.to_string(), "invalid `status_code`: must be 400 to 599, got 200");
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    key: Option<&'static str>,
    problem: String,
}

impl Error {
    /// The value given for `key` cannot be used.
    pub(crate) fn invalid(key: &'static str, problem: impl Into<String>) -> Self {
        Self { key: Some(key), problem: problem.into() }
    }

    /// The plan was valid, but it could not be carried out.
    pub(crate) fn failed(problem: impl Into<String>) -> Self {
        Self { key: None, problem: problem.into() }
    }

    /// The same problem, put down to another key.
    pub(crate) fn under(self, key: &'static str) -> Self {
        Self { key: Some(key), ..self }
    }

    pub(crate) fn key(&self) -> Option<&'static str> {
        self.key
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.key {
            Some(key) => write!(f, "invalid `{key}`: {}", self.problem),
            None => f.write_str(&self.problem),
        }
    }
}

// A test that ends in `?` prints its error with `Debug`.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

pub(crate) fn require(holds: bool, key: &'static str, problem: &str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::invalid(key, problem)) }
}

/// The error says what is wrong with the number, and names no key.
pub(crate) fn in_range(number: i128, least: i128, most: i128) -> Result<(), String> {
    match number {
        _ if (least..=most).contains(&number) => Ok(()),
        _ if least == most => Err(format!("must be {least}, got {number}")),
        _ if number < least && most == u64::MAX.into() => {
            Err(format!("must be {least} or more, got {number}"))
        }
        _ => Err(format!("must be {least} to {most}, got {number}")),
    }
}

pub(crate) fn within(
    key: &'static str,
    value: u64,
    range: RangeInclusive<u64>,
) -> Result<(), Error> {
    let problem = format!("must be {} to {}, got {value}", range.start(), range.end());
    require(range.contains(&value), key, &problem)
}

pub(crate) fn at_least_one(key: &'static str, value: u64) -> Result<(), Error> {
    require(value >= 1, key, "must be 1 or more, got 0")
}

/// Longer waits overflow timers, and no test means them.
pub(crate) const LONGEST_DURATION: Duration = Duration::from_secs(365 * 24 * 3600);

pub(crate) fn sane_duration(key: &'static str, value: Duration) -> Result<(), Error> {
    require(value <= LONGEST_DURATION, key, "must be 0s to 365 days")
}

pub(crate) fn positive_duration(key: &'static str, value: Duration) -> Result<(), Error> {
    let valid = !value.is_zero() && value <= LONGEST_DURATION;
    require(valid, key, "must be above 0s and at most 365 days")
}

pub(crate) fn json_pointer(key: &'static str, pointer: &str) -> Result<(), Error> {
    let problem = format!("{pointer:?} must be a JSON pointer, such as \"/a/0/b\"");
    require(pointer.is_empty() || pointer.starts_with('/'), key, &problem)
}

pub(crate) fn header_name(key: &'static str, name: &str) -> Result<(), Error> {
    // The text is not echoed: a whole `name: value` line is the usual mistake.
    let valid = http::HeaderName::try_from(name).is_ok();
    require(valid, key, "a header name holds only letters, digits and `-_.`")
}

/// Checks a header that the user wants sent, without echoing its value.
pub(crate) fn response_header(name: &str, value: &str) -> Result<(), Error> {
    header_name("headers", name)?;
    let frames_the_body =
        ["content-length", "transfer-encoding"].iter().any(|own| name.eq_ignore_ascii_case(own));
    require(!frames_the_body, "headers", &format!("{name} follows from the body; leave it out"))?;
    let problem = format!("the value of {name} holds a line break or another control character");
    require(http::HeaderValue::try_from(value).is_ok(), "headers", &problem)
}
