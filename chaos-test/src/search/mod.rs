//! Breaking points and exploration.

mod breaking_point;
mod explore;

pub use breaking_point::BreakingPoint;
pub(crate) use breaking_point::bisect;
#[cfg(feature = "cli")]
pub(crate) use explore::Progress;
pub(crate) use explore::Search;
