//! What a test prints though it has passed.

use std::io::{self, Write};

use crate::report::Report;

/// A caveat bypasses libtest's capture, which would hide it. An exploration's summary does not.
pub(crate) fn announce(report: &Report) {
    if let Some(caveat) = report.caveat() {
        _ = writeln!(io::stderr(), "{caveat}");
    } else if let Some(found) = report.exploration().filter(|_| report.expectation_met()) {
        eprintln!("{}", found.summary_for(report));
    }
}
