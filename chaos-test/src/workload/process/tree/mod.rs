//! A program and everything that it starts, as one thing that can be ended.

#[cfg(unix)]
mod tag;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub(super) use unix::ProcessTree;
#[cfg(windows)]
pub(super) use windows::ProcessTree;
