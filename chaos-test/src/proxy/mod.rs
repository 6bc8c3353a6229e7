//! The injecting proxy. It runs on any tokio runtime, and takes all its waits from tokio.

mod clock;
mod connection;
mod content;
mod exchange;
pub(crate) mod future;
mod headers;
pub(crate) mod link;
mod listener;
mod recorder;
mod socket;
pub(crate) mod tls;
mod upload;
mod upstream;

pub(crate) use clock::RunClock;
pub(crate) use listener::{Route, listen};
pub(crate) use recorder::{Hooks, Recorder};
