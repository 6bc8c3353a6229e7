use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use super::{Phase, Recorder, State};
use crate::inject::Decision;
use crate::log::{
    AppliedFaultId, AttemptId, AttemptRecord, Failure, FailureKind, HANG_UP_LAG, Origin, Stop,
};
use crate::plan::millis;

/// An open attempt. Dropping it unfinished logs that the client left.
pub(crate) struct Ticket {
    recorder: Arc<Recorder>,
    id: AttemptId,
    held_for: Duration,
    client_left: bool,
    ended: bool,
}

/// How long a fault keeps the client waiting.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Wait {
    For(Duration),
    /// One step of a wait that never ends, as between the drops of a drip.
    StepOfForever(Duration),
    Forever,
}

impl Recorder {
    /// A client that leaves exactly at the limit has kept to it.
    pub(crate) fn hang_up_grace(&self) -> Duration {
        if self.clock.is_virtual() { millis(1) } else { HANG_UP_LAG }
    }
}

impl Ticket {
    pub(super) fn new(recorder: &Arc<Recorder>, id: AttemptId) -> Self {
        Self {
            recorder: Arc::clone(recorder),
            id,
            held_for: Duration::ZERO,
            client_left: false,
            ended: false,
        }
    }

    pub(crate) fn id(&self) -> AttemptId {
        self.id
    }

    pub(crate) fn recorder(&self) -> &Arc<Recorder> {
        &self.recorder
    }

    pub(crate) fn update(&self, change: impl FnOnce(&mut AttemptRecord)) {
        self.recorder.edit(|state| change(state.log.attempt_mut(self.id)));
    }

    /// Runs `change` only if the workload could still have seen what comes of it.
    fn while_awaited(&self, change: impl FnOnce(&mut State)) {
        self.recorder.edit(|state| {
            let attempt = state.log.attempt(self.id);
            if attempt.ending.is_none()
                && (state.phase == Phase::Running || attempt.status.is_some())
            {
                change(state);
            }
        });
    }

    pub(crate) fn fire(&self, applied: AppliedFaultId) {
        self.while_awaited(|state| self.recorder.fire(state, applied));
    }

    pub(crate) fn not_applicable(&self, applied: AppliedFaultId, cause: impl Into<String>) {
        self.recorder.edit(|state| {
            state.injector.could_not_apply(&mut state.log, applied, cause.into());
            state.log.attempt_mut(self.id).holding = None;
        });
    }

    /// Names the fault that is to blame if the client leaves from now on, once it has fired.
    pub(crate) fn blame_leaving_on(&self, applied: Option<AppliedFaultId>) {
        self.update(|attempt| attempt.holding = applied);
    }

    /// Logs the head that the client is about to be sent. Leaving is then no failure, unless a
    /// fault on the body is named.
    pub(crate) fn respond(&self, status: u16, origin: Origin, body_fault: Option<AppliedFaultId>) {
        self.while_awaited(|state| {
            let attempt = state.log.attempt_mut(self.id);
            (attempt.status, attempt.origin, attempt.holding) = (Some(status), origin, body_fault);
        });
    }

    /// Notes that the client has gone, though the attempt's fate is still being worked out.
    pub(crate) fn note_client_left(&mut self) {
        self.client_left = true;
    }

    /// To be called before the client can see the end.
    pub(crate) fn end(&mut self, failure: Option<Failure>) {
        if !std::mem::replace(&mut self.ended, true) {
            self.while_awaited(|state| {
                let client_left = self.client_left || state.phase != Phase::Running;
                self.recorder.end(state, self.id, client_left, failure);
            });
        }
    }

    /// Keeps the client waiting. If it stays for longer than it may, the run stops and this never
    /// completes.
    pub(crate) async fn hold(&mut self, by: AppliedFaultId, wait: Wait) {
        self.update(|attempt| (attempt.holding, attempt.was_held) = (Some(by), true));
        let plan = &self.recorder.plan;
        let (time, cap) = match wait {
            Wait::For(time) => (time, plan.expect.hang_limit()),
            Wait::StepOfForever(time) => (time, plan.hang_cap()),
            Wait::Forever => (Duration::MAX, plan.hang_cap()),
        };
        let grace = self.recorder.hang_up_grace();
        let left = cap.map(|cap| (cap + grace).saturating_sub(self.held_for));
        if let Some(left) = left.filter(|left| *left <= time) {
            tokio::time::sleep(left).await;
            tokio::task::yield_now().await;
            self.while_awaited(|state| self.recorder.stop(state, Stop::Hang(self.id)));
            return std::future::pending().await;
        }
        match wait {
            Wait::Forever => std::future::pending().await,
            _ if time.is_zero() => {}
            _ => tokio::time::sleep(time).await,
        }
        self.held_for += time;
    }

    /// Carries out the waits that come before any answer.
    pub(crate) async fn delay(&mut self, decision: &Decision) {
        for &(earlier, pause) in &decision.pauses {
            // The stage before is why this request waits.
            self.blame_leaving_on(
                self.recorder.read(|log| log.attempt(earlier).applied_faults.last().copied()),
            );
            self.wait_out(earlier, pause).await;
        }
        decision.delayed_by.iter().for_each(|applied| self.fire(*applied));
        if let Some(applied) = decision.delayed_by.last() {
            self.hold(*applied, Wait::For(decision.delay)).await;
        }
    }

    /// Waits until `earlier` has been over for `pause`.
    async fn wait_out(&self, earlier: AttemptId, pause: Duration) {
        let ended = loop {
            let changed = pin!(self.recorder.changed.notified());
            match self.recorder.read(|log| log.attempt(earlier).ended()) {
                Some(moment) => break moment.at,
                None => changed.await,
            }
        };
        tokio::time::sleep((ended + pause).saturating_sub(self.recorder.clock.elapsed())).await;
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if !self.ended {
            self.while_awaited(|state| {
                self.recorder.depart(state, self.id, FailureKind::ClientDisconnected)
            });
        }
    }
}
