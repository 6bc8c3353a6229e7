//! Breaking points and exploration.

mod breaking_point;

pub(crate) use breaking_point::bisect;
pub use breaking_point::{BreakingPoint, breaking_point, breaking_point_blocking};
