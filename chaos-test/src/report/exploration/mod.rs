//! What an exploration found.

pub(crate) mod rows;

impl super::Report {
    pub(super) fn exploration_rows(&self) -> Option<rows::ExplorationRows> {
        None
    }
}
