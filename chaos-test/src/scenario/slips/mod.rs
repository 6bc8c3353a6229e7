//! Warns of what is valid, and yet most likely not what was meant.

mod clock;
mod empty;
mod variables;

use std::collections::HashSet;

use super::Cell;
use super::problem::Problem;

/// The warnings about these cells, each of them once.
pub(crate) fn warnings<'a>(cells: impl IntoIterator<Item = &'a Cell>) -> Vec<String> {
    let (mut seen, mut warnings) = (HashSet::new(), Vec::new());
    for cell in cells {
        let mut slips = empty::keys_without_values(&cell.root, &cell.file.source.text);
        slips.extend(variables::unexpanded(cell));
        slips.extend(clock::ahead_of_an_upstream(cell));
        let place = |slip: &Problem| slip.span.map(|span| span.start);
        slips.sort_by_key(place);
        slips.retain(|slip| seen.insert((cell.path(), place(slip), slip.message.clone())));
        let shown = slips.into_iter().map(|slip| cell.file.invalid(slip.into_warning()));
        warnings.extend(shown.map(|warning| warning.to_string()));
    }
    warnings
}
