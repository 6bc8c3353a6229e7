//! Sees a client hang up while a fault has its upload stalled.
//!
//! Its close waits behind the bytes that we do not read, and reading them would undo the fault. The
//! client is on this machine, though, and Linux lists the state of its socket.

use std::collections::HashSet;
use std::pin::Pin;
use std::sync::Mutex;
use std::task::Context;
use std::time::{Duration, Instant};

use crate::lock::lock;
use crate::network::Network;
use crate::network::socket_list::{SocketState, sockets};
use crate::proxy::Recorder;
use crate::proxy::client::ClientSocket;
use crate::proxy::clock::{Alarm, Sleep};
use crate::tolerances::{DEPARTURE_CHECK, LONGEST_VIRTUAL_STALL};

/// On the virtual clock, each look comes after this part of the stall so far.
const VIRTUAL_STEPS: u32 = 16;
/// On the real clock, no more than this part of the time goes into reading the list.
const READING_SHARE: u32 = 10;

pub(super) struct DepartureWatch {
    client: ClientSocket,
    accepted: Instant,
    /// When the stall began, and when to look next, on the run's clock.
    stall: Option<(Duration, Duration)>,
    alarm: Alarm,
    /// It stands in for the alarm on a traced clock, which a timer this frequent would slow.
    look: Option<Sleep>,
    has_left: bool,
}

/// The sockets that have been closed at their own end, each by its port and its peer's.
struct Listing {
    closed: HashSet<(u16, u16)>,
    read_at: Instant,
    good_until: Instant,
}

impl DepartureWatch {
    pub(super) fn new(client: ClientSocket) -> Self {
        let (accepted, alarm) = (Instant::now(), Alarm::default());
        Self { client, accepted, stall: None, alarm, look: None, has_left: false }
    }

    /// True once, when the client is found to have left. The task is woken for the next look. One
    /// look comes at `deadline`, so that a client which has left by then is not taken to be waiting.
    pub(super) fn poll(
        &mut self,
        cx: &mut Context<'_>,
        Recorder { clock, network, .. }: &Recorder,
        is_stalled: bool,
        deadline: Option<Duration>,
    ) -> bool {
        if !is_stalled || self.has_left {
            self.alarm.set(cx, clock, None);
            self.look = None;
            return false;
        }
        if clock.shifted_time().is_some() {
            let look = self.look.get_or_insert_with(|| clock.next_look());
            if Pin::new(look).poll(cx).is_ready()
                || deadline.is_some_and(|it| it <= clock.elapsed())
            {
                (self.has_left, self.look) = (self.is_gone(network, Instant::now()), None);
                cx.waker().wake_by_ref();
            }
            return self.has_left;
        }
        let (now, is_virtual) = (clock.elapsed(), clock.is_virtual());
        let (since, mut next) = self.stall.unwrap_or((now, now + DEPARTURE_CHECK));
        if next <= now || deadline.is_some_and(|it| it <= now) {
            // A listing that is older than the connection may have another with the same ports.
            let not_before = if is_virtual { Instant::now() } else { self.accepted };
            self.has_left = self.is_gone(network, not_before);
            let step = if is_virtual { (now - since) / VIRTUAL_STEPS } else { Duration::ZERO };
            next = now + step.max(DEPARTURE_CHECK);
        }
        self.stall = Some((since, next));
        let goes_on = !(self.has_left || is_virtual && now - since > LONGEST_VIRTUAL_STALL);
        self.alarm.set(cx, clock, goes_on.then_some(next));
        self.has_left
    }

    fn is_gone(&self, network: &Network, not_before: Instant) -> bool {
        self.client.ports().is_none_or(|ports| is_closed(network, ports, not_before))
    }
}

/// All connections share one listing, since the kernel takes milliseconds to write it.
fn is_closed(network: &Network, ports: (u16, u16), not_before: Instant) -> bool {
    // That of a run's own network is no other run's.
    if network.is_confined() {
        return sockets(network, SocketState::Closed).contains(&ports);
    }
    static LATEST: Mutex<Option<Listing>> = Mutex::new(None);
    let mut latest = lock(&LATEST);
    latest.take_if(|it| it.read_at < not_before || it.good_until <= Instant::now());
    latest.get_or_insert_with(Listing::read).closed.contains(&ports)
}

impl Listing {
    fn read() -> Self {
        let read_at = Instant::now();
        let closed = sockets(&Network::default(), SocketState::Closed);
        Self { closed, read_at, good_until: read_at + read_at.elapsed() * READING_SHARE }
    }
}
