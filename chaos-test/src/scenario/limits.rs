//! What one file may hold. `docs/scenarios.md` states these.

pub(super) const FILE_BYTES: u64 = 1024 * 1024;
pub(super) const NESTING: usize = 64;
/// Keys and values, with every alias expanded.
pub(super) const NODES: usize = 50_000;
/// The text of all scalars, with every alias expanded.
pub(super) const EXPANDED_BYTES: usize = 16 * 1024 * 1024;
pub(super) const MATRIX_CELLS: usize = 1_000;
pub(super) const SHARDS: u64 = 256;
/// The `file` of a route.
pub(super) const BODY_BYTES: u64 = 64 * 1024 * 1024;
