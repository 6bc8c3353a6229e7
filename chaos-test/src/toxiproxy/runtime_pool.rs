//! One single-threaded runtime for each core. New connections go to them in turn.
//!
//! A connection stays on its runtime. A runtime that steals work wakes a second thread for most reads.

use std::io;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use tokio::runtime::{Builder, Handle};

/// The runtime whose turn it is, or the caller's own if no other could be started.
pub(super) fn next() -> Handle {
    static TURN: AtomicUsize = AtomicUsize::new(0);
    static POOL: LazyLock<Vec<Handle>> = LazyLock::new(|| {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        (0..cores).map_while(|_| start().ok()).collect()
    });
    let place = TURN.fetch_add(1, Ordering::Relaxed).checked_rem(POOL.len());
    place.map_or_else(Handle::current, |place| POOL[place].clone())
}

fn start() -> io::Result<Handle> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    let run = move || runtime.block_on(std::future::pending::<()>());
    thread::Builder::new().name("chaos-test relay".to_owned()).spawn(run)?;
    Ok(handle)
}
