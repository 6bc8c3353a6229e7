//! A scripted server as a function, with no socket.

use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use serde_json::Value;

/// Gives the responder that answers in a server's place, if one does at this moment.
pub(crate) type StandIn = Box<dyn Fn() -> Option<Arc<dyn Responder>> + Send + Sync>;

/// Answers whole requests. It keeps none of them, and does no I/O.
pub(crate) trait Responder: Send + Sync {
    /// None if the request is not one of its own.
    fn respond(&self, request: &Request<Bytes>) -> Option<Response<Bytes>>;
}

/// One start of a scripted stdio server.
pub(crate) trait LineResponder: Send {
    /// The answer to one line of its stdin, if that is owed one.
    fn respond(&mut self, line: &[u8]) -> Option<Value>;
}
