//! The constructors and options of the faults inside a stream of events.

use std::time::Duration;

use super::{Fault, FaultKind, StreamAt, StreamFault};

const DEFAULT_DRIP_INTERVAL: Duration = Duration::from_secs(1);

/// Faults that forward, then act on a `text/event-stream` response.
impl Fault {
    /// Breaks the connection. Transient.
    pub fn stream_cut(at: impl Into<StreamAt>) -> Self {
        Self::of(FaultKind::Stream(StreamFault::Cut { at: at.into() }))
    }

    /// Ends the body cleanly, without the rest. Transient. Takes [`mid_event`](Self::mid_event).
    pub fn stream_end_early(at: impl Into<StreamAt>) -> Self {
        Self::of(FaultKind::Stream(StreamFault::EndEarly { at: at.into(), mid_event: false }))
    }

    /// Falls silent and keeps the connection open. Transient.
    pub fn stream_hang(at: impl Into<StreamAt>) -> Self {
        Self::of(FaultKind::Stream(StreamFault::Hang { at: at.into() }))
    }

    /// Sends keep-alive comments for ever. Transient. Takes [`interval`](Self::interval).
    pub fn stream_drip(at: impl Into<StreamAt>) -> Self {
        let interval = DEFAULT_DRIP_INTERVAL;
        Self::of(FaultKind::Stream(StreamFault::Drip { at: at.into(), interval }))
    }

    /// Sends the provider's in-stream error event, then ends the body. Transient.
    pub fn stream_error(at: impl Into<StreamAt>) -> Self {
        Self::of(FaultKind::Stream(StreamFault::Error { at: at.into() }))
    }

    /// Breaks the JSON of one event, then sends the rest. Transient.
    pub fn stream_malformed_event(at: impl Into<StreamAt>) -> Self {
        Self::of(FaultKind::Stream(StreamFault::MalformedEvent { at: at.into() }))
    }

    /// Waits `first` before the first event and `between` before each later one. Degrading.
    pub fn stream_slow(first: Duration, between: Duration) -> Self {
        Self::of(FaultKind::Stream(StreamFault::Slow { first, between }))
    }

    /// Sends every byte, in reads that split characters, line ends and field names. Degrading.
    pub fn stream_split() -> Self {
        Self::of(FaultKind::Stream(StreamFault::Split))
    }

    /// Sends the event at that point twice. Degrading.
    pub fn stream_repeat_event(at: impl Into<StreamAt>) -> Self {
        Self::of(FaultKind::Stream(StreamFault::RepeatEvent { at: at.into() }))
    }

    /// Sends the fragments of a reply's parallel tool calls in turns. Degrading.
    ///
    /// Only OpenAI's two APIs allow that.
    pub fn stream_interleave() -> Self {
        Self::of(FaultKind::Stream(StreamFault::Interleave))
    }

    /// Has `stream_end_early` stop inside an event instead of between two.
    pub fn mid_event(self, value: bool) -> Self {
        self.with_option("mid_event", value)
    }

    /// Sets the time between the comments of `stream_drip`: one second by default.
    pub fn interval(self, value: Duration) -> Self {
        self.with_option("interval", value)
    }
}
