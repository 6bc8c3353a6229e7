use std::io;
use std::sync::Arc;
use std::task::{Context, Poll};

use crate::protocol::facts::Asked;
use crate::proxy::socket::Wire;

/// Turns of the event loop in which an HTTP/2 connection writes out what it has been given.
const TURNS_TO_FLUSH: u8 = 4;

/// Breaks off a reply after all that came before has been sent.
pub(super) enum Cut {
    Connection(Arc<Wire>),
    /// Other streams on the connection go on. A reset drops whatever is still queued.
    Stream {
        turns_left: u8,
    },
}

impl Cut {
    pub(super) fn new(wire: &Arc<Wire>, asked: &Asked) -> Self {
        match asked.http2 {
            true => Self::Stream { turns_left: TURNS_TO_FLUSH },
            false => Self::Connection(Arc::clone(wire)),
        }
    }

    /// What a body gives in place of its next frame.
    pub(super) fn poll<T>(&mut self, context: &Context<'_>) -> Poll<Option<io::Result<T>>> {
        match self {
            Self::Connection(wire) => wire.close_after_flush(),
            Self::Stream { turns_left: 0 } => {
                return Poll::Ready(Some(Err(io::ErrorKind::ConnectionAborted.into())));
            }
            Self::Stream { turns_left } => {
                *turns_left -= 1;
                context.waker().wake_by_ref();
            }
        }
        Poll::Pending
    }
}
