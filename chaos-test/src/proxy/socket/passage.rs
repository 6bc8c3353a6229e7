use std::task::Waker;
use std::time::Duration;

use crate::log::AttemptId;
use crate::proxy::Recorder;
use crate::proxy::frames::{Frame, Kind};
use crate::proxy::gauge::{Bite, Gauge, Suspense};

/// One request on a connection, until the last of its reply is delivered.
///
/// Offsets count the bytes that hyper has written to the connection.
#[derive(Default)]
pub(super) struct Passage {
    /// None until the request has been read.
    pub(super) attempt: Option<AttemptId>,
    /// The fault that kept it from the upstream, or keeps all of its reply from the client.
    pub(super) lost_to: Option<Bite>,
    pub(super) cancelled: bool,
    pub(super) replied: bool,
    /// An error says all that it has to in its head.
    pub(super) head_suffices: bool,
    /// hyper has all of the reply that there will be.
    pub(super) handed_over: bool,
    pub(super) reply_start: Option<u64>,
    /// The end of the content so far. A client may well leave without the framing that follows.
    pub(super) content_end: u64,
    /// How many bytes of framing may follow the content, on HTTP/1.
    pub(super) framing: u64,
    pub(super) reply_end: Option<u64>,
    /// The body bytes that have been written, on HTTP/2, and who waits for more.
    pub(super) payload: (u64, Option<Waker>),
    pub(super) suspense: Suspense,
    head_withheld: bool,
    faults_noted: usize,
}

impl Passage {
    pub(super) fn wrote_frame(&mut self, frame: Frame) {
        self.reply_start.get_or_insert(frame.start);
        if frame.payload > 0 {
            self.content_end = frame.end;
        }
        if frame.kind == Kind::Data {
            self.payload.0 += frame.payload;
        }
        if frame.ends_stream {
            self.reply_end.get_or_insert(frame.end);
        }
        self.payload.1.take().into_iter().for_each(Waker::wake);
    }

    /// Whether nothing more can happen to it once that many bytes are delivered.
    pub(super) fn is_over(&self, delivered: u64) -> bool {
        let has_no_reply = self.handed_over && (!self.replied || self.attempt.is_none());
        has_no_reply || self.lost_to.is_none() && self.reply_end.is_some_and(|end| end <= delivered)
    }

    /// Brings the log up to date with the link, and says when to do so again.
    pub(super) fn review(&mut self, recorder: &Recorder, gauge: &Gauge) -> Option<Duration> {
        let id = self.attempt?;
        let released = gauge.down.released;
        let head_withheld = self.reply_start.is_none_or(|start| released <= start);
        if self.head_withheld != head_withheld || self.faults_noted < gauge.fired.len() {
            recorder.edit(|state| {
                let attempt = state.log.attempt_mut(id);
                attempt.transit.head_withheld = head_withheld;
                attempt
                    .applied_faults
                    .extend(gauge.fired[self.faults_noted..].iter().map(|bite| bite.applied));
            });
            (self.head_withheld, self.faults_noted) = (head_withheld, gauge.fired.len());
        }
        if self.head_suffices && !head_withheld {
            self.reply_end = Some(released);
        }
        if self.replied && self.is_over(released) {
            recorder.deliver(id);
            return None;
        }
        let reply = gauge.down.bite.filter(|_| self.content_end > released);
        let request = gauge.up.withholding().filter(|_| self.suspense.opaque);
        self.suspense.review(recorder, id, self.lost_to.or(reply).or(request))
    }
}
