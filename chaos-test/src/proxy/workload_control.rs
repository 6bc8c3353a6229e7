//! How a fault reaches the workload itself. The run that owns the workload carries it out.

use std::sync::OnceLock;

use super::clock::ClockGuard;
use crate::log::AttemptId;
use crate::plan::WorkloadFault;

/// Unset for a workload that cannot be stopped.
#[derive(Default)]
pub(crate) struct WorkloadControl(OnceLock<Box<dyn StoppableWorkload>>);

pub(crate) trait StoppableWorkload: Send + Sync {
    /// Why this fault cannot be carried out, if it cannot.
    fn obstacle(&self, _fault: WorkloadFault) -> Option<&'static str> {
        None
    }

    /// It must not wait. `held` is the attempt that got the fault, and `clock` is to be dropped once
    /// the fault has been carried out.
    fn stop(&self, fault: WorkloadFault, held: AttemptId, clock: ClockGuard);
}

impl WorkloadControl {
    pub(crate) fn set(&self, workload: impl StoppableWorkload + 'static) {
        self.0.get_or_init(|| Box::new(workload));
    }

    pub(super) fn obstacle(&self, fault: WorkloadFault) -> Option<&'static str> {
        let cause = "only a command or an async function that `run` starts can be stopped";
        self.0.get().map_or(Some(cause), |workload| workload.obstacle(fault))
    }

    pub(super) fn stop(&self, fault: WorkloadFault, held: AttemptId, clock: ClockGuard) {
        if let Some(workload) = self.0.get() {
            workload.stop(fault, held, clock);
        }
    }
}
