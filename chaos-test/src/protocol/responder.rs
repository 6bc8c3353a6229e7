//! A scripted server as a function, with no socket.

use bytes::Bytes;
use http::{Request, Response};

/// Answers whole requests. It keeps none of them, and does no I/O.
pub(crate) trait Responder: Send + Sync {
    /// None if the request is not one of its own.
    fn respond(&self, request: &Request<Bytes>) -> Option<Response<Bytes>>;
}
