//! A binary search for the least severity at which a workload fails.

use std::fmt;
use std::ops::RangeInclusive;

use crate::plan::Error;
use crate::plan::Reason::{CheckInconclusive, FaultScheduleIncomplete, TriggerWindowIncomplete};
use crate::plan::error::require;
use crate::report::Report;

/// The least severity that a workload does not survive. See
/// [`breaking_point`](crate::breaking_point()).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BreakingPoint {
    /// None if the workload met its expectation at the top of the range.
    pub severity: Option<u64>,
    /// Each severity that was tried and whether it passed, in the order of the search.
    pub trials: Vec<(u64, bool)>,
}

impl BreakingPoint {
    /// What must hold for the result to be true of the severities that were not tried.
    pub(crate) const ASSUMPTION: &'static str = "recovery is deterministic and monotonic: what fails at one severity fails at every higher one";
}

impl fmt::Display for BreakingPoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.severity {
            Some(severity) => write!(f, "breaks at severity {severity}")?,
            None => f.write_str("does not break in the range")?,
        }
        write!(f, ", assuming that {}", Self::ASSUMPTION)
    }
}

pub(crate) fn bisect(
    severities: RangeInclusive<u64>,
    mut trial: impl FnMut(u64) -> Result<Report, Error>,
) -> Result<BreakingPoint, Error> {
    require(!severities.is_empty(), "range", "must not be empty; both of its ends are included")?;
    let mut found = BreakingPoint { severity: None, trials: Vec::new() };
    let (mut low, mut high) = severities.into_inner();
    loop {
        let severity = low.midpoint(high);
        let passed = passed(&trial(severity)?)
            .map_err(|cause| Error::failed(format!("at severity {severity}, {cause}")))?;
        found.trials.push((severity, passed));
        found.severity = if passed { found.severity } else { Some(severity) };
        match passed {
            true if severity < high => low = severity + 1,
            false if severity > low => high = severity - 1,
            _ => return Ok(found),
        }
    }
}

/// Whether a trial passed, if it says anything about the workload at all.
fn passed(report: &Report) -> Result<bool, String> {
    let findings = report.findings();
    let incomplete = [FaultScheduleIncomplete, TriggerWindowIncomplete, CheckInconclusive];
    let void = findings.iter().find(|finding| finding.reason().voids_the_experiment());
    let is_partial = findings.iter().all(|finding| incomplete.contains(&finding.reason()));
    match void.or(findings.first().filter(|_| is_partial)) {
        Some(finding) => Err(finding.to_string()),
        None if report.log.faults_fired() == 0 => Err("no fault fired".to_owned()),
        None => Ok(report.expectation_met()),
    }
}
