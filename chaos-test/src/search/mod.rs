//! Breaking points and exploration.

mod breaking_point;
mod explore;

pub(crate) use breaking_point::bisect;
pub use breaking_point::{BreakingPoint, breaking_point, breaking_point_blocking};
#[cfg(feature = "cli")]
pub(crate) use explore::Progress;
pub(crate) use explore::Search;

pub use crate::report::exploration::{Exploration, ExploredFailure};
