//! Searches that run a workload many times: breaking points and exploration.

mod breaking_point;
mod explore;
pub(crate) mod parallel;

pub use breaking_point::BreakingPoint;
pub(crate) use breaking_point::bisect;
pub(crate) use explore::Search;
#[cfg(feature = "cli")]
pub(crate) use explore::no_calls;
