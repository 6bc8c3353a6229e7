//! The requests of one session that are not over yet, in either direction.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value;
use tokio::sync::oneshot;

use super::departure::Silence;
use crate::log::{AppliedFaultId, AttemptEvent, AttemptId};
use crate::proxy::Recorder;
use crate::proxy::clock::ClockGuard;
use crate::proxy::recorder::Busy;

/// A response, on its way from the server to its request's task.
pub(super) struct Answer {
    pub(super) line: Bytes,
    /// The server's next line waits until this is dropped, which keeps the two in order.
    pub(super) turn: oneshot::Sender<()>,
}

pub(super) struct OpenCall {
    pub(super) attempt: AttemptId,
    pub(super) id: Value,
    /// A subscription's response comes only when it ends.
    pub(super) is_answered_soon: bool,
    pub(super) silence: Option<Silence>,
    pub(super) stage: Stage,
    pub(super) has_left: bool,
}

pub(super) enum Stage {
    NotSent,
    Sent(oneshot::Sender<Answer>),
    Answered,
}

pub(super) struct OpenCalls {
    recorder: Arc<Recorder>,
    calls: Vec<OpenCall>,
    /// The ids of the server's own requests, which the client has yet to answer.
    pub(super) asked: Vec<Value>,
    /// The fault that has the server blocked on its stderr.
    pub(super) flood: Option<AppliedFaultId>,
    pub(super) server_input_is_closed: bool,
    pub(super) server_has_ended: bool,
    /// The virtual clock and teardown both wait while the server is at work.
    at_work: Option<(ClockGuard, Busy)>,
}

impl OpenCalls {
    pub(super) fn new(recorder: Arc<Recorder>) -> Self {
        let (calls, asked, flood, server_input_is_closed, server_has_ended, at_work) =
            Default::default();
        Self { recorder, calls, asked, flood, server_input_is_closed, server_has_ended, at_work }
    }

    /// To be called after each change.
    pub(super) fn update_holds(&mut self) {
        let owes = |call: &OpenCall| call.is_answered_soon && matches!(call.stage, Stage::Sent(_));
        // The client may need the clock to answer what the server has asked.
        if !(self.awaited().any(owes) && self.asked.is_empty() && self.flood.is_none()) {
            self.at_work = None;
        } else if self.at_work.is_none() {
            self.at_work = Some((self.recorder.clock.hold(), self.recorder.busy()));
        }
    }

    pub(super) fn awaited(&self) -> impl Iterator<Item = &OpenCall> {
        self.calls.iter().filter(|call| !call.has_left)
    }

    pub(super) fn has_unanswered(&self) -> bool {
        self.awaited().any(|call| matches!(call.stage, Stage::Sent(_)))
    }

    pub(super) fn add(&mut self, call: OpenCall) {
        self.calls.push(call);
    }

    pub(super) fn remove(&mut self, attempt: AttemptId) {
        self.calls.retain(|call| call.attempt != attempt);
    }

    pub(super) fn mark_sent(&mut self, attempt: AttemptId, waiter: oneshot::Sender<Answer>) {
        if let Some(call) = self.calls.iter_mut().find(|call| call.attempt == attempt) {
            call.stage = Stage::Sent(waiter);
        }
    }

    /// The first request that waits for a response with one of these ids.
    pub(super) fn take_waiter(&mut self, ids: &[Value]) -> Option<oneshot::Sender<Answer>> {
        let mut sent = self.calls.iter_mut().filter(|call| matches!(call.stage, Stage::Sent(_)));
        let call = sent.find(|call| ids.contains(&call.id))?;
        match std::mem::replace(&mut call.stage, Stage::Answered) {
            Stage::Sent(waiter) => Some(waiter),
            _ => None,
        }
    }

    /// The server has gone, and will answer none.
    pub(super) fn end_server(&mut self) {
        self.server_has_ended = true;
        for call in self.calls.iter_mut().filter(|call| matches!(call.stage, Stage::Sent(_))) {
            call.stage = Stage::Answered;
        }
    }

    /// Logs that the client waits for these no more. An answer that still comes is passed on.
    pub(super) fn abandon(&mut self, is_meant: impl Fn(&OpenCall) -> bool) {
        for call in self.calls.iter_mut().filter(|call| !call.has_left && is_meant(call)) {
            call.has_left = true;
            self.recorder.lock().report(call.attempt, AttemptEvent::ClientLeft);
        }
    }
}
