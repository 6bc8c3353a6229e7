//! A program and everything that it starts, as one thing that can be ended.
//!
//! Signals need rustix, which comes with the `scenarios` feature. No other code that runs programs
//! depends on a feature.

#[cfg(not(any(windows, all(unix, feature = "scenarios"))))]
mod absent;
#[cfg(all(unix, feature = "scenarios"))]
mod tag;
#[cfg(all(unix, feature = "scenarios"))]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(not(any(windows, all(unix, feature = "scenarios"))))]
pub(super) use absent::ProcessTree;
#[cfg(all(unix, feature = "scenarios"))]
pub(super) use unix::ProcessTree;
#[cfg(windows)]
pub(super) use windows::ProcessTree;
