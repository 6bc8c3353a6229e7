//! Counts, decides and logs under one lock, so that sequence and occurrence numbers agree.

mod census;
mod guard;
mod request;
mod writer;

use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use tokio::sync::{Notify, watch};

pub(super) use guard::AttemptGuard;
pub(super) use request::NewAttempt;
use writer::Phase;
pub(super) use writer::RunOver;
pub(crate) use writer::{Hooks, LogWriter};

use super::workload_control::WorkloadControl;
use super::{RunClock, Transcript};
use crate::inject::Decision;
use crate::lock::lock;
use crate::log::{AttemptId, Log, Moment};
use crate::network::Network;
use crate::plan::Plan;
use crate::tolerances::{LONGEST_DRAIN, QUIET_TURNS};

pub(crate) struct Recorder {
    pub(crate) plan: Arc<Plan>,
    pub(crate) clock: RunClock,
    /// Where the proxies listen.
    pub(crate) network: Network,
    pub(crate) workload: WorkloadControl,
    /// Set if requests and replies are to be copied.
    pub(super) transcript: Option<Arc<Transcript>>,
    writer: Mutex<LogWriter>,
    phase: watch::Receiver<Phase>,
    /// Pieces of work whose outcome the log still lacks.
    busy: AtomicUsize,
    /// An attempt has begun or ended, or the last busy work is done.
    changed: Arc<Notify>,
}

/// Keeps teardown waiting, for a short while, until it is dropped.
pub(super) struct Busy(Arc<Recorder>);

impl Drop for Busy {
    fn drop(&mut self) {
        if self.0.busy.fetch_sub(1, Ordering::SeqCst) == 1 {
            self.0.changed.notify_waiters();
        }
    }
}

impl Recorder {
    pub(crate) fn new(
        plan: Arc<Plan>,
        clock: RunClock,
        network: Network,
        hooks: Hooks,
        transcript: Option<Arc<Transcript>>,
    ) -> Arc<Self> {
        let ((sender, phase), changed) = (watch::channel(Phase::Running), Arc::default());
        let mut writer =
            LogWriter::new(Arc::clone(&plan), clock.clone(), hooks, sender, Arc::clone(&changed));
        if let Some(log) = writer.interception() {
            log.was_confined = network.is_confined();
        }
        Arc::new(Self {
            plan,
            clock,
            network,
            workload: WorkloadControl::default(),
            transcript,
            writer: writer.into(),
            phase,
            busy: 0.into(),
            changed,
        })
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, LogWriter> {
        lock(&self.writer)
    }

    pub(crate) fn read<T>(&self, look: impl FnOnce(&Log) -> T) -> T {
        look(self.lock().log())
    }

    /// Logs a request and decides what is done to it.
    pub(super) fn admit(
        self: &Arc<Self>,
        new: NewAttempt<'_>,
    ) -> Result<(AttemptGuard, Decision), RunOver> {
        let (id, decision) = self.lock().admit(new)?;
        Ok((AttemptGuard::new(Arc::clone(self), id), decision))
    }

    /// Logs a request or a connection that no request's fault can reach.
    pub(super) fn admit_without_rules(
        self: &Arc<Self>,
        new: NewAttempt<'_>,
    ) -> Result<AttemptGuard, RunOver> {
        let id = self.lock().begin(new)?;
        Ok(AttemptGuard::new(Arc::clone(self), id))
    }

    pub(super) fn busy(self: &Arc<Self>) -> Busy {
        self.busy.fetch_add(1, Ordering::SeqCst);
        Busy(Arc::clone(self))
    }

    /// Waits for an attempt's end.
    pub(crate) async fn end_of(&self, id: AttemptId) -> Moment {
        self.until(|log| log.attempt(id).ended()).await
    }

    /// Looks at the log whenever an attempt begins or ends, until it finds something.
    pub(super) async fn until<T>(&self, mut look: impl FnMut(&Log) -> Option<T>) -> T {
        loop {
            let changed = pin!(self.changed.notified());
            match self.read(&mut look) {
                Some(found) => return found,
                None => changed.await,
            }
        }
    }

    /// Whether the workload's end is not yet in the log, and nothing has stopped the run.
    pub(crate) fn is_running(&self) -> bool {
        *self.phase.borrow() == Phase::Running
    }

    /// Completes when the workload has ended, or must.
    pub(crate) async fn workload_is_over(&self) {
        _ = self.phase.clone().wait_for(|phase| *phase > Phase::Running).await;
    }

    /// Takes in what the workload sent just before its end, then freezes the log.
    pub(crate) async fn drain(&self) {
        let (_hold, started, mut quiet_turns) = (self.clock.hold(), Instant::now(), 0);
        let is_busy = || self.busy.load(Ordering::SeqCst) > 0;
        while quiet_turns < QUIET_TURNS && *self.phase.borrow() != Phase::Frozen {
            let (changed, ticks) = (pin!(self.changed.notified()), self.clock.ticks());
            let Some(left) = LONGEST_DRAIN.checked_sub(started.elapsed()) else { break };
            if is_busy() {
                tokio::select! { () = changed => {} () = self.clock.real_timer(left) => {} }
            }
            tokio::task::yield_now().await;
            let is_quiet = ticks == self.clock.ticks() && !is_busy();
            quiet_turns = if is_quiet { quiet_turns + 1 } else { 0 };
        }
        self.lock().freeze();
    }
}
