//! A binary search for the least severity at which a workload fails.

use std::fmt;
use std::ops::RangeInclusive;

use crate::plan::error::require;
use crate::plan::{Error, Reason};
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
    let mut unknown = Some(severities);
    while let Some((low, high)) =
        unknown.filter(|range| !range.is_empty()).map(RangeInclusive::into_inner)
    {
        let severity = low.midpoint(high);
        let passed = passed(&trial(severity)?)
            .map_err(|cause| Error::failed(format!("at severity {severity}, {cause}")))?;
        found.trials.push((severity, passed));
        unknown = if passed {
            severity.checked_add(1).map(|above| above..=high)
        } else {
            found.severity = Some(severity);
            severity.checked_sub(1).map(|below| low..=below)
        };
    }
    Ok(found)
}

/// Whether a trial passed, if it says anything about the workload at all.
fn passed(report: &Report) -> Result<bool, String> {
    let findings = report.findings();
    let is_incomplete = |reason| {
        matches!(
            reason,
            Reason::FaultScheduleIncomplete
                | Reason::TriggerWindowIncomplete
                | Reason::CheckInconclusive
        )
    };
    let void = findings.iter().find(|finding| finding.reason().voids_the_experiment());
    let partial =
        findings.first().filter(|_| findings.iter().all(|finding| is_incomplete(finding.reason())));
    match void.or(partial) {
        Some(finding) => Err(finding.to_string()),
        None if report.log.faults_fired() == 0 => Err("no fault fired".to_owned()),
        None => Ok(report.expectation_met()),
    }
}
