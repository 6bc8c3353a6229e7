//! Connection faults, TCP dependencies and HTTP/2, over real sockets.

mod http1;
mod http2;
mod large_uploads;
mod links;
mod odd_requests;
mod stalls;
mod support;
mod tcp;
