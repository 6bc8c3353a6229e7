//! One request on a connection, until the last of its reply is delivered.

use std::task::Waker;
use std::time::Duration;

use super::frames::{Frame, FrameKind};
use crate::log::{AppliedFaultId, AttemptEvent, AttemptId};
use crate::proxy::Recorder;
use crate::proxy::counters::{ActiveFault, ByteCounters};
use crate::proxy::stall::StallTimer;

/// Offsets count the bytes that hyper has written to the connection.
#[derive(Default)]
pub(super) struct RequestState {
    /// None until the request has been read.
    pub(super) attempt: Option<AttemptId>,
    /// The fault that kept it from the upstream, or keeps all of its reply from the client.
    pub(super) lost_to: Option<ActiveFault>,
    pub(super) cancelled: bool,
    /// Set once hyper has the reply's head.
    pub(super) status: Option<http::StatusCode>,
    /// hyper has all of the reply that there will be.
    pub(super) handed_over: bool,
    pub(super) reply_start: Option<u64>,
    /// The end of the content so far. A client may well leave without the framing that follows.
    content_end: u64,
    /// How many bytes of framing may follow the content, on HTTP/1.
    pub(super) framing: u64,
    pub(super) reply_end: Option<u64>,
    /// The body bytes that have been written, on HTTP/2.
    pub(super) payload: u64,
    /// Woken when more of them are.
    pub(super) body: Option<Waker>,
    pub(super) stall: StallTimer,
    faults_reported: usize,
}

impl RequestState {
    pub(super) fn report(&self, recorder: &Recorder, event: AttemptEvent) {
        if let Some(id) = self.attempt {
            recorder.lock().report(id, event);
        }
    }

    pub(super) fn is_tunnel(&self) -> bool {
        self.status == Some(http::StatusCode::SWITCHING_PROTOCOLS)
    }

    /// Whether it may have taken effect, and its reply is not all written.
    pub(super) fn is_at_work(&self) -> bool {
        self.attempt.is_some() && self.reply_end.is_none() && !self.has_no_reply()
    }

    fn has_no_reply(&self) -> bool {
        self.handed_over && (self.status.is_none() || self.attempt.is_none())
    }

    fn is_delivered(&self, bytes: &ByteCounters) -> bool {
        self.lost_to.is_none() && self.reply_end.is_some_and(|end| end <= bytes.down.released)
    }

    fn head_is_withheld(&self, bytes: &ByteCounters) -> bool {
        self.reply_start.is_none_or(|start| bytes.down.released <= start)
    }

    /// On HTTP/1, where hyper writes all that it has at once.
    pub(super) fn wrote_up_to(&mut self, offset: u64) {
        if self.status.is_some() && self.reply_end.is_none() {
            self.content_end = offset.saturating_sub(self.framing);
            self.reply_end = self.handed_over.then_some(offset);
        }
    }

    pub(super) fn wrote_frame(&mut self, frame: Frame) {
        self.reply_start.get_or_insert(frame.start);
        if frame.payload > 0 {
            self.content_end = frame.end;
        }
        if frame.kind == FrameKind::Data {
            self.payload += frame.payload;
        }
        if frame.ends_stream {
            self.reply_end.get_or_insert(frame.end);
        }
        if let Some(body) = self.body.take() {
            body.wake();
        }
    }

    pub(super) fn cut(
        &self,
        recorder: &Recorder,
        bytes: &ByteCounters,
        by: AppliedFaultId,
        client_left: bool,
    ) {
        let head_withheld = self.head_is_withheld(bytes);
        self.report(recorder, AttemptEvent::Cut { by, head_withheld, client_left });
    }

    /// Logs what the connection's faults do to it, and says when to do so again if nothing changes.
    pub(super) fn update(&mut self, recorder: &Recorder, bytes: &ByteCounters) -> Option<Duration> {
        let id = self.attempt.filter(|_| bytes.is_faulted)?;
        for fault in &bytes.fired[self.faults_reported..] {
            self.report(recorder, AttemptEvent::FaultApplied(fault.id));
        }
        self.faults_reported = bytes.fired.len();
        (self.stall.head_withheld, self.stall.is_opaque) =
            (self.head_is_withheld(bytes), self.is_tunnel());
        // An error says all that it has to in its head.
        if !self.stall.head_withheld && self.status.is_some_and(|status| status.as_u16() >= 400) {
            self.reply_end = Some(bytes.down.released);
        }
        if self.is_delivered(bytes) {
            return None;
        }
        let reply = bytes.down.fault.filter(|_| self.content_end > bytes.down.released);
        let request = bytes.up.withholding().filter(|_| self.is_tunnel());
        self.stall.update(recorder, id, self.lost_to.or(reply).or(request))
    }

    /// Logs that it is delivered or given up, and says whether there is no more to follow.
    pub(super) fn try_end(
        &self,
        recorder: &Recorder,
        bytes: &ByteCounters,
        client_is_gone: bool,
    ) -> bool {
        // With no fault in between, hyper itself sees the client go, and drops the request's work.
        let is_dropped = !bytes.is_faulted && self.cancelled && self.handed_over;
        if self.status.is_some() && (self.is_delivered(bytes) || is_dropped) {
            self.report(recorder, AttemptEvent::Delivered);
            return true;
        }
        if self.has_no_reply() || self.is_delivered(bytes) {
            return true;
        }
        let has_left =
            bytes.is_faulted && self.attempt.is_some() && (client_is_gone || self.cancelled);
        if has_left {
            self.report(recorder, AttemptEvent::ClientLeft);
        }
        // A tunnel stays, since bytes may still pass the other way.
        has_left && !self.is_tunnel()
    }
}
