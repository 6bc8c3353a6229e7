//! What the end-to-end tests and the benchmarks share.

pub mod raw;
mod retry;

use chaos_test::prelude::*;
pub use retry::{Policy, customer_url, lookup};

/// An experiment on the virtual clock, where waits are exact and free.
pub fn virtually() -> Experiment {
    Experiment::new().clock(Clock::Virtual)
}

/// Asserts the run's findings, all of them and in order.
#[track_caller]
pub fn assert_findings(report: &Report, expected: &[Reason]) {
    let found: Vec<_> = report.findings().iter().map(|finding| finding.reason()).collect();
    assert_eq!(found, expected, "\n{report}");
}

/// The statuses of the first call's attempts, with 0 for none.
pub fn statuses(report: &Report) -> Vec<u16> {
    report.calls()[0].attempts().iter().map(|attempt| attempt.status().unwrap_or(0)).collect()
}
