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

pub(crate) fn within<T>(key: &'static str, value: T, range: RangeInclusive<T>) -> Result<(), Error>
where
    T: PartialOrd + fmt::Display,
{
    if range.contains(&value) {
        return Ok(());
    }
    Err(Error::invalid(key, format!("must be {} to {}, got {value}", range.start(), range.end())))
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
    if pointer.is_empty() || pointer.starts_with('/') {
        return Ok(());
    }
    Err(Error::invalid(key, format!("{pointer:?} must be a JSON pointer, such as \"/a/0/b\"")))
}

pub(crate) fn header_name(key: &'static str, name: &str) -> Result<(), Error> {
    match http::HeaderName::try_from(name) {
        Ok(_) => Ok(()),
        // The text is not echoed: a whole `name: value` line is the usual mistake.
        Err(_) => Err(Error::invalid(key, "a header name holds only letters, digits and `-_.`")),
    }
}
