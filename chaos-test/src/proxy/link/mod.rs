//! Carries the bytes of one connection, through its faults.
//!
//! A [`Link`] joins two sockets. A [`FaultyStream`] wraps one, for a server in this process.

mod endpoint;
mod event;
mod lane;
mod listen;
mod stage;
mod stream;
#[cfg(test)]
mod tests;

use std::task::{Context, Poll, ready};

use tokio::sync::mpsc;

use super::RunClock;
use super::clock::Alarm;
use crate::plan::Direction;
pub(crate) use endpoint::{Endpoint, end};
pub(crate) use event::{Attachment, CloseKind, LinkEnd, LinkEvent, Side};
use lane::{Lane, Mode, Turn};
pub(crate) use listen::{BACKLOG, accept_from, bind, listen};
pub(super) use stream::FaultyStream;

enum Change {
    Attach(Attachment),
    Detach(usize),
}

/// Changes a link's faults. A change applies to every byte that is sent after the call.
#[derive(Clone)]
pub(crate) struct Controls(mpsc::UnboundedSender<Change>);

/// The changes that wait for a link, which need not exist yet.
pub(crate) struct Changes(mpsc::UnboundedReceiver<Change>);

pub(crate) fn controls() -> (Controls, Changes) {
    let (sender, receiver) = mpsc::unbounded_channel();
    (Controls(sender), Changes(receiver))
}

// A send fails only once the link has ended, and then there is nothing to change.
impl Controls {
    /// Adds a fault, or alters the one with that id.
    pub(crate) fn attach(&self, attachment: Attachment) {
        _ = self.0.send(Change::Attach(attachment));
    }

    /// Removes a fault. One that drops data ends the connection, whose stream has a hole in it.
    pub(crate) fn detach(&self, id: usize) {
        _ = self.0.send(Change::Detach(id));
    }
}

pub(crate) struct Link<C, S> {
    client: C,
    server: S,
    up: Lane,
    down: Lane,
    changes: Changes,
    clock: RunClock,
    alarm: Alarm,
}

impl<C: Endpoint, S: Endpoint> Link<C, S> {
    pub(crate) fn new(client: C, server: S, changes: Changes, clock: RunClock) -> Self {
        let (up, down) = (Lane::new(Direction::Upstream), Lane::new(Direction::Downstream));
        Self { client, server, up, down, changes, clock, alarm: Alarm::default() }
    }

    /// Relays until the connection is over.
    pub(crate) async fn run(&mut self, mut observe: impl FnMut(LinkEvent)) -> LinkEnd {
        std::future::poll_fn(|cx| self.poll(cx, &mut observe)).await
    }

    /// Lets both peers see the end.
    pub(crate) async fn close(self, how: LinkEnd) {
        let kind = match how {
            LinkEnd::Closed => return,
            LinkEnd::Broken(_) => CloseKind::Reset,
            LinkEnd::Cut(_, kind) => kind,
        };
        let Self { client, server, clock, .. } = self;
        tokio::join!(end(client, kind, &clock), end(server, kind, &clock));
    }

    /// [`run`](Self::run), for an owner with more to do between turns.
    pub(super) fn poll(
        &mut self,
        cx: &mut Context<'_>,
        observe: &mut dyn FnMut(LinkEvent),
    ) -> Poll<LinkEnd> {
        let end = ready!(self.relay(cx, observe));
        self.alarm = Alarm::default();
        Poll::Ready(end)
    }

    fn relay(&mut self, cx: &mut Context<'_>, observe: &mut dyn FnMut(LinkEvent)) -> Poll<LinkEnd> {
        loop {
            self.apply_changes(cx, observe);
            let Self { client, server, up, down, changes, clock, .. } = self;
            let unchanged = || changes.0.is_empty();
            if !unchanged() {
                // The task has used up its turn, and is woken for the next.
                return Poll::Pending;
            }
            let mut turn = Turn::new(cx, clock, observe);
            if !down.has_released_bytes()
                && let Some(end) = up.cut(&mut turn).or_else(|| down.cut(&mut turn))
            {
                return Poll::Ready(end);
            }
            up.send(server, down.source_has_ended(), &mut turn);
            if up.mode == Mode::LogOnly {
                down.mode = Mode::Muted;
            }
            down.send(client, up.source_has_ended(), &mut turn);
            up.receive(client, server, down, unchanged, &mut turn);
            down.receive(server, client, up, unchanged, &mut turn);
            let Turn { progressed, wake_at, .. } = turn;
            if let Some(end) = self.natural_end() {
                return Poll::Ready(end);
            }
            if !progressed {
                ready!(self.alarm.poll(cx, &self.clock, wake_at));
            }
        }
    }

    /// The task is woken when there are more.
    fn apply_changes(&mut self, cx: &mut Context<'_>, observe: &mut dyn FnMut(LinkEvent)) {
        while let Poll::Ready(Some(change)) = self.changes.0.poll_recv(cx) {
            match change {
                Change::Attach(attachment) => {
                    let lane = match attachment.direction {
                        Direction::Upstream => &mut self.up,
                        Direction::Downstream => &mut self.down,
                    };
                    lane.attach(attachment, self.clock.elapsed());
                    observe(LinkEvent::Attached);
                }
                Change::Detach(id) => {
                    self.up.detach(id);
                    self.down.detach(id);
                }
            }
        }
    }

    fn natural_end(&self) -> Option<LinkEnd> {
        let (up, down) = (&self.up, &self.down);
        let both_over = up.is_over(down) && down.is_over(up);
        if up.mode == Mode::LogOnly {
            None
        } else if up.passed_a_reset() || both_over && down.sink_is_broken() {
            Some(LinkEnd::Broken(Side::Client))
        } else if down.passed_a_reset() || both_over && up.sink_is_broken() {
            Some(LinkEnd::Broken(Side::Server))
        } else {
            both_over.then_some(LinkEnd::Closed)
        }
    }
}
