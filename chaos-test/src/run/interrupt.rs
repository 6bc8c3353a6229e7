//! A flag that ends every run in this process. The command line's signal handler raises it.

use std::sync::atomic::{AtomicBool, Ordering};

static RAISED: AtomicBool = AtomicBool::new(false);

#[cfg(feature = "cli")]
pub(crate) fn raise() {
    RAISED.store(true, Ordering::Relaxed);
}

pub(crate) fn is_raised() -> bool {
    RAISED.load(Ordering::Relaxed)
}
