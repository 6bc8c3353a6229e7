//! A program and everything that it starts, as one thing that can be ended.

#[cfg(target_os = "linux")]
mod tag;
#[cfg(unix)]
mod unix;
#[cfg(not(unix))]
mod windows;

#[cfg(unix)]
pub(super) use unix::Family;
#[cfg(not(unix))]
pub(super) use windows::Family;
