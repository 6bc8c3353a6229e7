//! A virtual clock that runs ahead of a real server's.

use crate::plan::{Timing, Transport};
use crate::scenario::Cell;
use crate::scenario::problem::Problem;

pub(super) fn ahead_of_an_upstream(cell: &Cell) -> Option<Problem> {
    let plan = &cell.settings.plan;
    let has_an_upstream =
        plan.dependencies.iter().any(|it| it.is_real && it.transport != Transport::Stdio);
    let node =
        cell.root.get("clock").filter(|_| plan.timing() == Timing::Traced && has_an_upstream)?;
    Some(node.problem(
        "the program's time will run ahead of its real upstream's, which may refuse a signature or a token for that",
    ))
}
