//! A fault that a rule has selected, and whether it came to act.

use super::AttemptId;

/// An index into `Log::applied_faults`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AppliedFaultId(pub(crate) usize);

/// A rule's selection of one request or connection.
#[derive(Clone, Debug)]
pub(crate) struct AppliedFault {
    /// An index into `Log::rules`.
    pub(crate) rule: usize,
    pub(crate) occurrence: u64,
    /// Zero, except in a cascade.
    pub(crate) stage: usize,
    /// None for a connection to an HTTP dependency, which may carry any number of attempts.
    pub(crate) attempt: Option<AttemptId>,
    pub(crate) firing: Firing,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Firing {
    /// Selected, and yet to act.
    Pending,
    Fired,
    NotApplicable(String),
    /// An earlier rule took the request.
    Hidden {
        by: usize,
    },
    /// A cascade's stage that could not apply here, and waits for another request.
    Deferred,
    DryRun,
}
