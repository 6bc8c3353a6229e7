//! What a link has taken in and passed on, and which fault keeps the rest back.

use super::Recorder;
use super::link::{Attachment, LinkEvent, Side};
use crate::log::AppliedFaultId;
use crate::plan::{ConnectionFault, Direction};

/// A fault that has acted on a connection.
#[derive(Clone, Copy)]
pub(super) struct ActiveFault {
    pub(super) id: AppliedFaultId,
    pub(super) fault: ConnectionFault,
}

impl ActiveFault {
    pub(super) fn drops_data(self) -> bool {
        self.fault.drops_data()
    }
}

/// One direction of a link, in bytes.
#[derive(Default)]
pub(super) struct ByteCount {
    received: u64,
    /// Delivered, or about to be.
    pub(super) released: u64,
    pub(super) delivered: u64,
    /// The fault that is to blame for what is not released.
    pub(super) fault: Option<ActiveFault>,
}

impl ByteCount {
    pub(super) fn withholding(&self) -> Option<ActiveFault> {
        self.fault.filter(|_| self.received > self.released)
    }
}

#[derive(Default)]
pub(super) struct ByteCounters {
    pub(super) up: ByteCount,
    pub(super) down: ByteCount,
    pub(super) client_closed: bool,
    /// Whether a fault has ever been attached.
    pub(super) is_faulted: bool,
    pub(super) fired: Vec<ActiveFault>,
}

impl ByteCounters {
    /// Also logs that a fault has fired.
    pub(super) fn note(&mut self, event: LinkEvent, recorder: &Recorder) {
        match event {
            LinkEvent::Received(direction, count) => self.of(direction).received += count as u64,
            LinkEvent::Releasing(direction, count) => {
                let bytes = self.of(direction);
                bytes.released = bytes.released.max(bytes.delivered + count as u64);
            }
            LinkEvent::Delivered(direction, count) => self.of(direction).delivered += count as u64,
            LinkEvent::Attached => self.is_faulted = true,
            LinkEvent::Fired(Attachment { id, fault, direction, .. }) => {
                let new = ActiveFault { id: AppliedFaultId(id), fault };
                recorder.lock().fire(new.id, None);
                self.fired.push(new);
                let blamed = &mut self.of(direction).fault;
                *blamed = blamed.filter(|earlier| earlier.drops_data()).or(Some(new));
            }
            LinkEvent::Closed(side) => self.client_closed |= side == Side::Client,
            LinkEvent::Passed(_) => {}
        }
    }

    fn of(&mut self, direction: Direction) -> &mut ByteCount {
        match direction {
            Direction::Upstream => &mut self.up,
            Direction::Downstream => &mut self.down,
        }
    }

    /// The fault that keeps any bytes back. One that drops them comes first.
    pub(super) fn withholding(&self) -> Option<ActiveFault> {
        let both = [self.up.withholding(), self.down.withholding()];
        both.into_iter().flatten().max_by_key(|fault| fault.drops_data())
    }
}
