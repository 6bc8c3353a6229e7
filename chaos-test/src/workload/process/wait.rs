//! Polling for what the operating system gives no way to wait on.

use std::time::{Duration, Instant};
use std::{iter, thread};

/// The wait for what should be immediate: a killed process's end, or a closed pipe's.
pub(super) const EXIT_WAIT: Duration = Duration::from_secs(2);

/// Pauses that start short, so that a quick event costs next to nothing, and grow to 20 ms.
pub(super) fn pauses() -> impl Iterator<Item = Duration> {
    let next = |last: &Duration| Some((*last * 3 / 2).min(Duration::from_millis(20)));
    iter::successors(Some(Duration::from_micros(200)), next)
}

/// Returns when `condition` holds, or after `limit`.
pub(super) fn wait_until(limit: Duration, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    for pause in pauses() {
        if condition() || started.elapsed() >= limit {
            return;
        }
        thread::sleep(pause);
    }
}
