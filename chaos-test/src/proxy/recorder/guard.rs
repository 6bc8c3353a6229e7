//! The handle through which the proxy reports on one attempt.

use std::sync::Arc;
use std::time::Duration;

use super::Recorder;
use crate::log::{AppliedFaultId, AttemptEvent, AttemptId, Failure, Hold, HoldKind};
use crate::plan::WorkloadFault;

/// An open attempt. Dropping it unfinished logs that the client left.
pub(in crate::proxy) struct AttemptGuard {
    pub(in crate::proxy) recorder: Arc<Recorder>,
    pub(in crate::proxy) id: AttemptId,
    /// The client has gone, though the attempt's outcome is still being worked out.
    pub(in crate::proxy) client_left: bool,
    held_for: Duration,
    finished: bool,
}

impl AttemptGuard {
    pub(super) fn new(recorder: Arc<Recorder>, id: AttemptId) -> Self {
        Self { recorder, id, client_left: false, held_for: Duration::ZERO, finished: false }
    }

    pub(in crate::proxy) fn report(&self, event: AttemptEvent) {
        self.recorder.lock().report(self.id, event);
    }

    pub(in crate::proxy) fn fire(&self, fault: AppliedFaultId) {
        self.recorder.lock().fire(fault, Some(self.id));
    }

    /// Names the fault that is to blame, once it has fired, if the client leaves from now on.
    pub(in crate::proxy) fn claim(&self, by: AppliedFaultId) {
        self.report(AttemptEvent::Held(Hold { by, kind: HoldKind::Claim }));
    }

    pub(in crate::proxy) fn not_applicable(&self, fault: AppliedFaultId, cause: impl Into<String>) {
        self.recorder.lock().not_applicable(self.id, fault, cause.into());
    }

    /// Has the run kill or cancel the workload, if that still waits for this attempt.
    pub(in crate::proxy) fn stop_workload(&self, fault: WorkloadFault) {
        if self.recorder.read(|log| log.attempt(self.id).is_awaited()) {
            self.recorder.workload.stop(fault, self.id, self.recorder.clock.hold());
        }
    }

    /// To be called before the client can see the end. The first outcome stands.
    pub(in crate::proxy) fn finish(&mut self, failure: Option<Failure>) {
        if !std::mem::replace(&mut self.finished, true) {
            self.report(AttemptEvent::Finished { failure, client_left: self.client_left });
        }
    }

    /// Keeps the client waiting for that long, or else for ever. If it stays for longer than it may,
    /// the run stops and the wait never ends.
    pub(in crate::proxy) fn hold(
        &mut self,
        by: AppliedFaultId,
        time: Option<Duration>,
    ) -> impl Future<Output = ()> + use<> {
        self.report(AttemptEvent::Held(Hold { by, kind: HoldKind::Delay }));
        let (recorder, id) = (Arc::clone(&self.recorder), self.id);
        let Recorder { plan, clock, .. } = &*recorder;
        let cap = if time.is_some() { plan.expect.hang_limit() } else { plan.hang_cap() };
        let left = cap.map(|cap| (cap + clock.hang_up_lag()).saturating_sub(self.held_for));
        self.held_for += time.unwrap_or_default();
        async move {
            match (left.filter(|left| time.is_none_or(|time| *left <= time)), time) {
                (Some(left), _) => {
                    recorder.clock.sleep(left).await;
                    // A hang-up at this very instant gets to be seen first.
                    tokio::task::yield_now().await;
                    recorder.lock().stop_hang(id);
                }
                (None, Some(Duration::ZERO)) => return,
                (None, Some(time)) => return recorder.clock.sleep(time).await,
                (None, None) => {}
            }
            std::future::pending().await
        }
    }
}

impl Drop for AttemptGuard {
    fn drop(&mut self) {
        if !self.finished {
            self.report(AttemptEvent::Dropped);
        }
    }
}
