use std::process::ExitCode;

use crate::plan::Error;

/// The exit status. Of several, the greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    /// Every expectation was met.
    Met = 0,
    Unmet = 1,
    /// The input cannot be used.
    Invalid = 2,
    /// Set-up, or the harness itself, failed.
    Broken = 3,
    Interrupted = 130,
}

impl Status {
    pub(crate) fn of_error(error: &Error) -> Self {
        if error.key().is_some() { Self::Invalid } else { Self::Broken }
    }

    /// Prints why the command ends with this status.
    pub(crate) fn because(self, problem: impl std::fmt::Display) -> Self {
        super::output::complain(problem);
        self
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(status as u8)
    }
}
