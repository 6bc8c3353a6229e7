//! The virtual clock for programs, in any language and unmodified.
//!
//! Their time is real time plus all that was skipped. It jumps when every thread of every program
//! is asleep and the proxy has no work under way, and it jumps to the next timer of either. A wrong
//! jump makes a false verdict and a missed one only costs time, so any doubt prevents a jump.

#[cfg_attr(all(target_os = "linux", target_arch = "x86_64"), path = "linux/mod.rs")]
#[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), path = "absent.rs")]
mod system;
#[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), allow(dead_code))]
mod time;

use std::time::Duration;

pub(crate) use system::{Tracer, obstacle};
pub(crate) use time::{Hold, ShiftedTime, Timer};

/// What the clock must ask of its run, once everything is asleep.
#[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), allow(dead_code))]
pub(crate) trait TracedRun: Send + 'static {
    /// Stays the same for as long as there is no traffic.
    fn traffic(&self) -> u64;

    /// The time that no jump may pass. Zero allows none.
    fn limit(&mut self) -> Duration;

    /// In real time.
    fn timeout(&self) -> Duration;

    /// For how long after the last traffic a jump should land on the very next timer.
    fn exact_for(&self) -> Duration;

    /// Why there can be no jump although every thread is asleep, if anything prevents one.
    fn note_obstacle(&self, obstacle: Option<String>);

    /// A jump has passed a program's timer.
    fn note_a_long_step(&self);

    /// No timer is left to wake anything.
    fn is_out_of_timers(&self);
}
