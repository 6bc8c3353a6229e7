//! Connection faults, TCP dependencies and HTTP/2, over real sockets.

mod http1;
mod http2;
mod support;
mod tcp;
