use std::io;
use std::sync::Arc;
use std::task::{Context, Poll};

use crate::protocol::facts::RequestInfo;
use crate::proxy::socket::Wire;

/// Breaks off a reply after all that came before has been sent.
pub(super) enum Cut {
    Connection(Arc<Wire>),
    /// Other streams on the connection go on.
    Stream,
}

impl Cut {
    pub(super) fn new(wire: &Arc<Wire>, asked: &RequestInfo) -> Self {
        match asked.http2 {
            true => Self::Stream,
            false => Self::Connection(Arc::clone(wire)),
        }
    }

    /// What a body gives in place of its next frame.
    pub(super) fn poll<T>(&mut self, _: &Context<'_>) -> Poll<Option<io::Result<T>>> {
        match self {
            Self::Connection(wire) => wire.close_after_flush(),
            Self::Stream => return Poll::Ready(Some(Err(io::ErrorKind::ConnectionAborted.into()))),
        }
        Poll::Pending
    }
}
