//! The constructors of the faults that strike the workload itself.

use super::{Fault, FaultKind, WorkloadFault};

/// Faults that strike the workload while it waits for a request. They apply to commands and to async
/// functions, since nothing can stop a blocking function or a [`Session`](crate::Session).
impl Fault {
    /// Forwards, and lets the upstream finish. Then a command is killed, or a future dropped, and the
    /// workload is run once more. Both lives are judged as one run, by the second one's result.
    ///
    /// ```
    /// # use chaos_test::prelude::*;
    /// let report = Experiment::new()
    ///     .fault(Fault::workload_killed())
    ///     .target("POST /tickets")
    ///     .expect(Expect::survives().at_most_once("POST /mail"))
    ///     .run(async |chaos: Chaos| {
    ///         // It keeps no record of its progress, so the mail goes out twice.
    ///         reqwest::Client::new().post(chaos.url() + "/mail").send().await?;
    ///         reqwest::Client::new().post(chaos.url() + "/tickets").send().await.map(drop)
    ///     })?;
    /// assert_eq!(report.reason(), Reason::DuplicateEffect);
    /// # anyhow::Ok(())
    /// ```
    pub fn workload_killed() -> Self {
        Self::of(FaultKind::Workload(WorkloadFault::Killed))
    }

    /// Holds the request. A command gets SIGINT, and a future is dropped while its tasks live on.
    ///
    /// Any orderly end then counts as giving up, and another attempt at the call is
    /// [`Reason::RetriedAfterCancel`](crate::Reason::RetriedAfterCancel).
    pub fn workload_cancelled() -> Self {
        Self::of(FaultKind::Workload(WorkloadFault::Cancelled))
    }
}
