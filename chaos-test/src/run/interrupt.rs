//! A request to end every run in this process, as a signal makes it.

use std::sync::atomic::{AtomicBool, Ordering};

static RAISED: AtomicBool = AtomicBool::new(false);

#[cfg(feature = "cli")]
pub(crate) fn raise() {
    RAISED.store(true, Ordering::Relaxed);
}

pub(crate) fn is_raised() -> bool {
    RAISED.load(Ordering::Relaxed)
}
