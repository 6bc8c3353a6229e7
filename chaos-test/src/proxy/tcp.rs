//! The front end for a TCP dependency, where each connection is one attempt.

use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpStream;

use super::client::ClientSocket;
use super::clock::Alarm;
use super::clock_hold::ClockHold;
use super::connections::Registration;
use super::context::ProxyContext;
use super::counters::{ActiveFault, ByteCounters};
use super::link::{Changes, Endpoint, Link, LinkEnd, LinkEvent, Side};
use super::recorder::{AttemptGuard, NewAttempt};
use super::stall::StallTimer;
use crate::log::{AppliedFaultId, AttemptEvent, Failure};
use crate::plan::Direction;

/// Counts the connection at once, and gives the work of serving it.
pub(super) fn serve(context: &ProxyContext, stream: TcpStream) -> impl Future<Output = ()> + use<> {
    let (recorder, route) = (&context.recorder, Arc::clone(&context.route));
    let (peer, dependency) = (route.peers.join(), route.dependency);
    let new = NewAttempt::of_connection(recorder, dependency, route.peers.count());
    let attempt = recorder.admit_without_rules(new).ok();
    let mut client = ClientSocket::new(Box::new(stream), recorder.clock.clone(), Box::new(|_| {}));
    let id = attempt.as_ref().map(|attempt| attempt.id);
    let (registration, changes) = context.connections.register(dependency, id, client.probe());
    async move {
        let (Some(mut attempt), _peer) = (attempt, peer) else { return };
        if registration.is_down {
            let nobody = tokio::io::duplex(1).0;
            return relay(attempt, registration, client, nobody, changes).await;
        }
        let hold = attempt.recorder.clock.hold();
        match route.connect(&attempt.recorder).await {
            Ok(server) => {
                drop(hold);
                relay(attempt, registration, client, server, changes).await;
            }
            Err(refusal) => {
                attempt.finish(Some(Failure::upstream_broke(refusal.cause)));
                client.reset_on_drop();
            }
        }
    }
}

async fn relay(
    attempt: AttemptGuard,
    registration: Registration,
    client: ClientSocket,
    server: impl Endpoint,
    changes: Changes,
) {
    let clock = attempt.recorder.clock.clone();
    let mut tracker = Tracker {
        attempt,
        bytes: ByteCounters::default(),
        stall: StallTimer::default(),
        clock_hold: ClockHold::new(&clock),
        two_way: false,
        answered: false,
    };
    let (mut link, mut alarm) =
        (Link::new(client, server, changes, clock.clone()), Alarm::default());
    let end = poll_fn(|cx| {
        let end = link.poll(cx, &mut |event| tracker.note(event));
        alarm.set(cx, &clock, tracker.update());
        end
    })
    .await;
    tracker.end(end);
    drop((registration, alarm));
    link.close(end).await;
}

/// Keeps the attempt's record true at every moment, since the workload may end at any.
struct Tracker {
    attempt: AttemptGuard,
    bytes: ByteCounters,
    stall: StallTimer,
    clock_hold: ClockHold,
    two_way: bool,
    /// The server has spoken since the client did, so what it sent is more than a greeting.
    answered: bool,
}

impl Tracker {
    fn note(&mut self, event: LinkEvent) {
        if event == LinkEvent::Closed(Side::Client) {
            self.update();
        }
        self.bytes.note(event, &self.attempt.recorder);
        let ByteCounters { up, down, client_closed, .. } = &self.bytes;
        self.clock_hold.note(event, || up.withholding().is_some());
        match event {
            LinkEvent::Releasing(direction, _) => {
                self.answered |= direction == Direction::Downstream && up.released > 0;
                self.set_two_way(up.released > 0 && down.released > 0);
                self.update();
            }
            // The client had only finished sending.
            LinkEvent::Delivered(Direction::Downstream, _) if *client_closed => self.end_stall(),
            _ => {}
        }
    }

    fn set_two_way(&mut self, two_way: bool) {
        if std::mem::replace(&mut self.two_way, two_way) != two_way {
            self.attempt.report(AttemptEvent::TwoWay(two_way));
        }
    }

    /// Brings the log up to date, and says when to do so again if nothing changes.
    fn update(&mut self) -> Option<Duration> {
        let ByteCounters { down, client_closed, .. } = &self.bytes;
        let by = self.bytes.withholding();
        // Whether a client that has closed gave up or still reads shows only later.
        if *client_closed && !by.is_some_and(ActiveFault::drops_data) {
            return None;
        }
        // A client that has not had a byte of what is kept back is waiting, however soon it leaves.
        self.stall.is_opaque = down.released > 0 || down.withholding().is_none();
        let next = self.stall.update(&self.attempt.recorder, self.attempt.id, by);
        if *client_closed {
            self.attempt.report(AttemptEvent::ClientLeft);
        }
        next.filter(|_| !client_closed)
    }

    /// Bytes that were only late are no longer to blame.
    fn end_stall(&mut self) {
        if !self.bytes.withholding().is_some_and(ActiveFault::drops_data) {
            self.stall.update(&self.attempt.recorder, self.attempt.id, None);
        }
    }

    fn end(mut self, end: LinkEnd) {
        self.set_two_way(self.bytes.up.delivered > 0 && self.bytes.down.delivered > 0);
        match end {
            LinkEnd::Cut(id, _) => {
                let by = AppliedFaultId(id);
                self.attempt.report(AttemptEvent::Cut {
                    by,
                    head_withheld: false,
                    client_left: false,
                });
            }
            LinkEnd::Broken(Side::Server) if !(self.answered || self.bytes.client_closed) => {
                let reset = Failure::upstream_broke("upstream broke off: connection reset");
                self.attempt.finish(Some(reset));
            }
            LinkEnd::Closed | LinkEnd::Broken(Side::Server) => self.end_stall(),
            LinkEnd::Broken(Side::Client) => {}
        }
    }
}
