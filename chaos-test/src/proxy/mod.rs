//! The injecting proxy. It runs on any tokio runtime, and takes all its waits from tokio.

mod client;
mod clock;
mod connection;
mod content;
mod detour;
mod door;
mod exchange;
mod frames;
pub(crate) mod future;
mod gauge;
mod headers;
pub(crate) mod link;
mod listener;
mod network;
mod recorder;
mod socket;
mod tcp;
mod tunnel;
mod upload;
mod upstream;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use clock::RunClock;
pub(crate) use listener::{Route, listen};
pub(crate) use recorder::{Hooks, Recorder};

/// A panic fails the run by itself, and the rest must still wind down.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
