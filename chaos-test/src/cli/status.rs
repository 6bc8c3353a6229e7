//! The exit status, and what leads to each.

use crate::plan::Error;
use crate::scenario::Cell;

/// Of several, the greatest wins.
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

    /// With the message, which points into the file if the cell is to blame.
    pub(crate) fn of_error_in(cell: &Cell, error: &Error) -> (Self, String) {
        match Self::of_error(error) {
            Self::Invalid => (Self::Invalid, cell.invalid(error).to_string()),
            status => (status, error.to_string()),
        }
    }

    /// Prints why the command ends with this status.
    pub(crate) fn because(self, problem: impl std::fmt::Display) -> Self {
        super::output::complain(problem);
        self
    }
}
