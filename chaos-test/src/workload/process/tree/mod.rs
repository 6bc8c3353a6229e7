//! A program and everything that it starts, as one thing that can be ended.
//!
//! Signals need rustix, which comes with the `scenarios` feature. No other code that runs programs
//! depends on a feature.

#[cfg(all(unix, not(feature = "scenarios")))]
mod absent;
#[cfg(all(target_os = "linux", feature = "scenarios"))]
mod tag;
#[cfg(all(unix, feature = "scenarios"))]
mod unix;
#[cfg(not(unix))]
mod windows;

#[cfg(all(unix, not(feature = "scenarios")))]
pub(super) use absent::ProcessTree;
#[cfg(all(unix, feature = "scenarios"))]
pub(super) use unix::ProcessTree;
#[cfg(not(unix))]
pub(super) use windows::ProcessTree;
