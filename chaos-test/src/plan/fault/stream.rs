use std::time::Duration;

use super::{Class, Fault, FaultKind};

pub(super) const DEFAULT_DRIP_INTERVAL: Duration = Duration::from_secs(1);

/// Where in a stream a fault strikes. A number converts to [`StreamAt::AfterEvents`].
///
/// ```
/// use chaos_test::prelude::*;
///
/// assert_eq!(Fault::stream_cut(3), Fault::stream_cut(StreamAt::AfterEvents(3)));
/// let looks_complete = Fault::stream_end_early(StreamAt::BeforeEnd);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StreamAt {
    /// After that many events have been let through.
    AfterEvents(u64),
    /// Part-way through a tool call's arguments.
    ToolArguments,
    /// Just before the event that completes the reply.
    BeforeEnd,
}

impl From<u64> for StreamAt {
    fn from(events: u64) -> Self {
        Self::AfterEvents(events)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StreamFault {
    Cut { at: StreamAt },
    EndEarly { at: StreamAt, mid_event: bool },
    Hang { at: StreamAt },
    Drip { at: StreamAt, interval: Duration },
    Error { at: StreamAt },
    MalformedEvent { at: StreamAt },
    Slow { first: Duration, between: Duration },
    Split,
}

impl StreamFault {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Cut { .. } => "stream_cut",
            Self::EndEarly { .. } => "stream_end_early",
            Self::Hang { .. } => "stream_hang",
            Self::Drip { .. } => "stream_drip",
            Self::Error { .. } => "stream_error",
            Self::MalformedEvent { .. } => "stream_malformed_event",
            Self::Slow { .. } => "stream_slow",
            Self::Split => "stream_split",
        }
    }

    pub(super) fn class(self) -> Class {
        if self.at().is_some() { Class::Transient } else { Class::Degrading }
    }

    pub(crate) fn at(self) -> Option<StreamAt> {
        match self {
            Self::Cut { at }
            | Self::EndEarly { at, .. }
            | Self::Hang { at }
            | Self::Drip { at, .. }
            | Self::Error { at }
            | Self::MalformedEvent { at } => Some(at),
            Self::Slow { .. } | Self::Split => None,
        }
    }
}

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
}
