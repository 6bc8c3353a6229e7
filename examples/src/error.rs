use std::fmt;
use std::time::Duration;

/// Why a request, or the agent, failed. It never quotes a response's body.
#[derive(Debug)]
pub enum Error {
    /// Trying again may help, though not before `wait`.
    Transient { cause: String, wait: Option<Duration> },
    /// Trying again will not help.
    Permanent(String),
}

impl Error {
    pub(crate) fn transient(cause: impl ToString) -> Self {
        Self::Transient { cause: cause.to_string(), wait: None }
    }
}

/// Timeouts, broken connections and bodies that do not parse are all worth another try.
impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        match error.is_builder() {
            true => Self::Permanent(error.to_string()),
            false => Self::transient(error.without_url()),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Transient { cause, .. } | Self::Permanent(cause)) = self;
        f.write_str(cause)
    }
}

impl std::error::Error for Error {}
