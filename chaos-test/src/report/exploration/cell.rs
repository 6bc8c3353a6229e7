//! The run behind one cell of the grid, as text.

use std::fmt::Write;

use super::rows::{CellRow, Grid};
use crate::judge::quote;
use crate::log::WorkloadEnd;
use crate::plan::Reason;
use crate::plan::label::counted;
use crate::report::{Report, message, printable, wording};

/// Of a longer output, this many lines are kept at each end.
const LINES_AT_AN_END: usize = 50;
/// How much of a line is searched for secrets. Far less is shown, so none is cut in two.
const LONGEST_LINE: usize = 64 << 10;
const DEEPEST_INDENT: usize = 40;

/// A run that has yet to be given its place in the grid. The fields are those of a `CellRow`.
pub(crate) struct CellRun {
    pub(crate) timeline: String,
    pub(crate) output: String,
    pub(crate) messages: Vec<(String, Vec<u8>)>,
}

/// The rule, the attempts and the findings. It holds none of the workload's own words.
pub(crate) fn timeline(report: &Report) -> String {
    let ending = match report.log.workload_end() {
        Some(WorkloadEnd::Failed { .. }) => Some("returned Err".to_owned()),
        Some(WorkloadEnd::Panicked { .. }) => Some("panicked".to_owned()),
        _ => wording::workload_label(report),
    };
    let mut lines = Vec::from_iter(ending.map(|words| ("workload", words)));
    // A check that one run cannot judge is left to the others.
    let findings = report.findings.iter().filter(|it| it.reason != Reason::CheckInconclusive);
    lines.extend(findings.map(|finding| ("finding", finding.to_string())));
    message::rules_and_timeline(report) + &message::labelled(lines) + "\n"
}

/// Some output under its name, without its secrets and without the middle if it is long.
pub(crate) fn excerpt(name: &str, output: &str, secrets: &[String]) -> String {
    let (mut text, count) = (format!("\n  {name}:\n"), output.lines().count());
    let middle = LINES_AT_AN_END..count.saturating_sub(LINES_AT_AN_END);
    for (index, line) in output.lines().enumerate() {
        if !middle.contains(&index) {
            let indent = 4 + (line.len() - line.trim_start().len()).min(DEEPEST_INDENT);
            let end = line.char_indices().nth(LONGEST_LINE).map_or(line.len(), |(at, _)| at);
            _ = writeln!(text, "{:indent$}{}", "", quote(&line[..end], secrets));
        } else if index == middle.start {
            _ = writeln!(text, "    ... {}", counted(middle.len(), "more line", "more lines"));
        }
    }
    text
}

impl CellRow {
    /// `http_reset at call 2, GET /a: gave up`. None if the grid has no such cell.
    pub(crate) fn title(&self, grid: &Grid) -> Option<String> {
        let (row, column) = (grid.rows.get(self.row.checked_sub(1)?)?, self.call.checked_sub(1)?);
        let (call, mark) = (grid.calls.get(column)?, (*row.marks.get(column)?)?);
        Some(printable(&format!("{} at call {}, {call}: {}", row.fault, self.call, mark.label())))
    }

    pub(crate) fn text(&self) -> String {
        self.timeline.clone() + &self.output
    }
}
