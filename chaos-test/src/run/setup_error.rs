//! Why a run's workload never started.

use crate::plan::{Error, Reason};

pub(super) enum SetupError {
    /// The plan is at fault, so the run gives an error and no report.
    Invalid(Error),
    /// The run is reported with this finding.
    Failed(Reason, String),
    Interrupted,
}

impl From<Error> for SetupError {
    fn from(error: Error) -> Self {
        Self::Invalid(error)
    }
}

pub(super) fn proxy_failed(cause: std::io::Error) -> SetupError {
    SetupError::Failed(Reason::ProxyStartFailed, format!("the proxy could not start: {cause}"))
}
