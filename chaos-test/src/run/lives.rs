//! Runs an async workload, which a fault may drop and start again.

use std::sync::Arc;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::log::{AttemptId, WorkloadEnd};
use crate::plan::WorkloadFault;
use crate::proxy::{ClockGuard, Recorder, StoppableWorkload};
use crate::tolerances::{TIME_AFTER_CANCEL, VIRTUAL_TIME_AFTER_CANCEL};

type Stop = (WorkloadFault, AttemptId);

impl StoppableWorkload for UnboundedSender<Stop> {
    fn stop(&self, fault: WorkloadFault, held: AttemptId, _: ClockGuard) {
        _ = self.send((fault, held));
    }
}

pub(super) struct Lives {
    recorder: Arc<Recorder>,
    stops: UnboundedReceiver<Stop>,
}

impl Lives {
    pub(super) fn new(recorder: &Arc<Recorder>) -> Self {
        let (sender, stops) = unbounded_channel();
        recorder.workload.set(sender);
        Self { recorder: Arc::clone(recorder), stops }
    }

    /// Gives the end of the last life.
    pub(super) async fn run<F>(mut self, start: impl Fn() -> F) -> WorkloadEnd
    where
        F: Future<Output = WorkloadEnd>,
    {
        loop {
            let (fault, held) = tokio::select! {
                biased;
                Some(stop) = self.stops.recv() => stop,
                end = start() => return end,
            };
            if fault == WorkloadFault::Cancelled {
                return self.outlast_its_tasks(held).await;
            }
        }
    }

    /// Tasks that the future has spawned live on, and they are what could retry.
    async fn outlast_its_tasks(&self, held: AttemptId) -> WorkloadEnd {
        self.recorder.end_of(held).await;
        let is_paused = self.recorder.clock.is_paused();
        let time = if is_paused { VIRTUAL_TIME_AFTER_CANCEL } else { TIME_AFTER_CANCEL };
        tokio::time::sleep(time).await;
        WorkloadEnd::Failed { error: "(its future was dropped)".to_owned() }
    }
}
