//! A search over experiments that differ in one number.

use std::ops::RangeInclusive;

use super::Experiment;
use crate::plan::Error;
use crate::plan::error::require;
use crate::run::{Chaos, Context, Workload};
use crate::search::{BreakingPoint, bisect};
use crate::workload::WorkloadOutput;

/// Finds, by binary search, the least severity at which the expectation is not met.
///
/// Each trial has fresh mocks and proxies; a real upstream sees them all. The search assumes that
/// recovery is deterministic and monotonic. It gives an `Error`, never a threshold, when set-up
/// fails or a fault does not fire.
///
/// ```
/// use chaos_test::prelude::*;
///
/// async fn three_tries(chaos: Chaos) -> Result<(), &'static str> {
///     for _ in 0..3 {
///         if reqwest::get(chaos.url()).await.is_ok_and(|reply| reply.status() == 200) {
///             return Ok(());
///         }
///     }
///     Err("still throttled")
/// }
///
/// let storm = |n| Experiment::new().fault(Fault::rate_limit_storm(n));
/// let found = chaos_test::breaking_point(1..=20, storm, three_tries)?;
/// assert_eq!(found.severity, Some(3));
/// # Ok::<(), Error>(())
/// ```
#[track_caller]
pub fn breaking_point<O: WorkloadOutput>(
    severities: RangeInclusive<u64>,
    experiment: impl FnMut(u64) -> Experiment,
    workload: impl AsyncFn(Chaos) -> O + Send + Sync + 'static,
) -> Result<BreakingPoint, Error> {
    search(severities, experiment, &Workload::from_async(workload))
}

/// Like [`breaking_point`], for a plain function.
#[track_caller]
pub fn breaking_point_blocking<O: WorkloadOutput>(
    severities: RangeInclusive<u64>,
    experiment: impl FnMut(u64) -> Experiment,
    workload: impl Fn(Chaos) -> O + Send + Sync + 'static,
) -> Result<BreakingPoint, Error> {
    search(severities, experiment, &Workload::from_blocking(workload))
}

#[track_caller]
fn search(
    severities: RangeInclusive<u64>,
    mut experiment: impl FnMut(u64) -> Experiment,
    workload: &Workload,
) -> Result<BreakingPoint, Error> {
    let context = Context::of_caller();
    bisect(severities, |severity| {
        let experiment = experiment(severity).context(context.clone());
        require(
            experiment.explore.is_none(),
            "explore",
            "a breaking point is searched for one plan",
        )?;
        experiment.into_setup()?.run(workload)
    })
}
