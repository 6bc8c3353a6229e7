//! What a link is told, and what it tells.

use crate::plan::{ConnectionFault, Direction};

/// One end of a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Client,
    Server,
}

/// How a peer learns that a connection is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CloseKind {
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
pub(crate) enum LinkEvent {
    Received(Direction, usize),
    /// Up to that many bytes are about to be delivered.
    Releasing(Direction, usize),
    Delivered(Direction, usize),
    /// A fault has been put on the link.
    Attached,
    /// That attachment acts for the first time. Neither peer can have noticed yet.
    Fired(Attachment),
    /// That peer will send no more.
    Closed(Side),
    /// A close has been passed on.
    Passed(Direction),
}

/// Why a link stopped. Neither peer is told until it is closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LinkEnd {
    /// Both peers closed.
    Closed,
    /// That peer reset the connection, or was gone when bytes came for it.
    Broken(Side),
    /// That attachment ended it.
    Cut(usize, CloseKind),
}
