//! Carries the bytes of one connection, through its faults.

mod endpoint;
mod lane;
mod port;
mod stage;
#[cfg(test)]
mod tests;

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::sync::mpsc;
use tokio::time::{Instant, Sleep};

use crate::plan::{ConnectionFault, Direction};
pub(crate) use endpoint::{Endpoint, end};
use lane::{Lane, Mode, Turn};
pub(crate) use port::{BACKLOG, accept_from, bind, listen};

/// One end of a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Client,
    Server,
}

/// How a peer learns that a connection is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Manner {
    Close,
    Reset,
}

/// A fault on one link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Attachment {
    /// The owner's name for it.
    pub(crate) id: usize,
    pub(crate) fault: ConnectionFault,
    pub(crate) direction: Direction,
    /// Jitter and slices follow from this alone.
    pub(crate) seed: u64,
}

/// What a link tells its owner as it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    Received(Direction, usize),
    /// Up to that many bytes are about to be delivered.
    Releasing(Direction, usize),
    Delivered(Direction, usize),
    /// That attachment acts for the first time. Neither peer can have noticed yet.
    Bit(Attachment),
    /// That peer will send no more.
    Closed(Side),
    /// A close has been passed on.
    Passed(Direction),
}

/// Why a link stopped. Neither peer is told until [`Link::close`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    /// Both peers closed.
    Closed,
    /// That peer reset the connection, or was gone when bytes came for it.
    Broken(Side),
    /// That attachment ended it.
    Cut(usize, Manner),
}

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
    /// Absent while nothing waits, or a paused clock would jump to it.
    timer: Option<Pin<Box<Sleep>>>,
}

impl<C: Endpoint, S: Endpoint> Link<C, S> {
    pub(crate) fn new(client: C, server: S, changes: Changes) -> Self {
        let (up, down) = (Lane::new(Direction::Upstream), Lane::new(Direction::Downstream));
        Self { client, server, up, down, changes, timer: None }
    }

    /// Has a fault that drops upstream bytes start [`overhear`](Self::overhear) instead.
    pub(crate) fn overhearing_drops(mut self) -> Self {
        self.up.mode = Mode::OverhearsDrops;
        self
    }

    /// From now on the server gets all that the client sends at once, and the client gets nothing.
    /// No close is passed on, and only a fault ends the link.
    pub(crate) fn overhear(&mut self) {
        (self.up.mode, self.down.mode) = (Mode::Overheard, Mode::Muted);
    }

    /// Relays until the connection is over.
    pub(crate) async fn run(&mut self, mut observe: impl FnMut(Event)) -> Ending {
        poll_fn(|cx| self.poll(cx, &mut observe)).await
    }

    /// Whether there is any need to run it. The task is woken when that may have changed.
    pub(crate) fn poll_has_faults(&mut self, cx: &mut Context<'_>) -> bool {
        while let Poll::Ready(Some(change)) = self.changes.0.poll_recv(cx) {
            self.apply(change, Instant::now());
        }
        self.up.has_faults() || self.down.has_faults()
    }

    /// Lets both peers see the ending.
    pub(crate) async fn close(self, ending: Ending) {
        let manner = match ending {
            Ending::Closed => return,
            Ending::Broken(_) => Manner::Reset,
            Ending::Cut(_, manner) => manner,
        };
        let Self { client, server, .. } = self;
        tokio::join!(end(client, manner), end(server, manner));
    }

    /// [`run`](Self::run), for an owner with more to do between turns.
    pub(crate) fn poll(
        &mut self,
        cx: &mut Context<'_>,
        observe: &mut dyn FnMut(Event),
    ) -> Poll<Ending> {
        let ending = ready!(self.relay(cx, observe));
        self.timer = None;
        Poll::Ready(ending)
    }

    fn relay(&mut self, cx: &mut Context<'_>, observe: &mut dyn FnMut(Event)) -> Poll<Ending> {
        loop {
            self.poll_has_faults(cx);
            if !self.changes.0.is_empty() {
                // The task has used up its turn, and is woken for the next.
                return Poll::Pending;
            }
            let mut turn = Turn::new(cx, Instant::now(), observe);
            if let Some(ending) = self.up.cut(&mut turn).or_else(|| self.down.cut(&mut turn)) {
                return Poll::Ready(ending);
            }
            self.up.send(&mut self.server, self.down.source_has_ended(), &mut turn);
            if self.up.mode == Mode::Overheard {
                self.overhear();
            }
            self.down.send(&mut self.client, self.up.source_has_ended(), &mut turn);
            let Self { client, server, up, down, changes, .. } = self;
            let unchanged = || changes.0.is_empty();
            up.receive(client, server, down, unchanged, &mut turn);
            down.receive(server, client, up, unchanged, &mut turn);
            let Turn { progressed, wake_at, .. } = turn;
            if let Some(ending) = self.natural_ending() {
                return Poll::Ready(ending);
            }
            if !progressed && self.poll_timer(cx, wake_at).is_pending() {
                return Poll::Pending;
            }
        }
    }

    fn apply(&mut self, change: Change, now: Instant) {
        match change {
            Change::Attach(attachment) => match attachment.direction {
                Direction::Upstream => self.up.attach(attachment, now),
                Direction::Downstream => self.down.attach(attachment, now),
            },
            Change::Detach(id) => {
                self.up.detach(id);
                self.down.detach(id);
            }
        }
    }

    fn natural_ending(&self) -> Option<Ending> {
        let (up, down) = (&self.up, &self.down);
        let both_over = up.is_over(down) && down.is_over(up);
        if up.mode == Mode::Overheard {
            None
        } else if up.passed_a_reset() || both_over && down.sink_is_broken() {
            Some(Ending::Broken(Side::Client))
        } else if down.passed_a_reset() || both_over && up.sink_is_broken() {
            Some(Ending::Broken(Side::Server))
        } else {
            both_over.then_some(Ending::Closed)
        }
    }

    fn poll_timer(&mut self, cx: &mut Context<'_>, wake_at: Option<Instant>) -> Poll<()> {
        let Some(deadline) = wake_at else {
            self.timer = None;
            return Poll::Pending;
        };
        let timer = self.timer.get_or_insert_with(|| Box::pin(tokio::time::sleep_until(deadline)));
        if timer.deadline() != deadline {
            timer.as_mut().reset(deadline);
        }
        timer.as_mut().poll(cx)
    }
}
