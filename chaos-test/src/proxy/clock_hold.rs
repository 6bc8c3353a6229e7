//! Holds the virtual clock while a server whose protocol is unknown may be about to speak.

use super::RunClock;
use super::clock::ClockGuard;
use super::link::{LinkEvent, Side};
use crate::plan::Direction::{Downstream, Upstream};
use crate::tolerances::{TIME_TO_ANSWER, TIME_TO_GO_ON};

pub(super) struct ClockHold {
    clock: RunClock,
    guard: Option<ClockGuard>,
    server_closed: bool,
}

impl ClockHold {
    /// The server has just been reached, and may speak first.
    pub(super) fn new(clock: &RunClock) -> Self {
        let guard = Some(clock.hold_at_most(clock.patience(TIME_TO_GO_ON)));
        Self { clock: clock.clone(), guard, server_closed: false }
    }

    /// While a fault keeps part of a request back, only the clock can bring the rest.
    pub(super) fn note(&mut self, event: LinkEvent, request_is_withheld: impl Fn() -> bool) {
        let time = match event {
            _ if !self.clock.is_virtual() => return,
            LinkEvent::Delivered(Upstream, _) | LinkEvent::Passed(Upstream) => Some(TIME_TO_ANSWER),
            LinkEvent::Received(Downstream, _) => Some(TIME_TO_GO_ON),
            LinkEvent::Closed(Side::Server) => None,
            _ => return,
        };
        self.server_closed |= time.is_none();
        let time = time.filter(|_| !self.server_closed && !request_is_withheld());
        self.guard = time.map(|time| self.clock.hold_at_most(self.clock.patience(time)));
    }
}
