//! An exploration as text.

use std::fmt::Write;

use super::rows::{Grid, KnownRow, Mark};
use super::{CELLS_FOLDER, Exploration, ExploredFailure, Note, PAGE_FILE};
use crate::plan::label::counted;
use crate::plan::{Reason, Verdict};
use crate::report::{Report, message, printable};

const LINE_WIDTH: usize = 100;
/// Past this many calls, only those with a failure are shown.
const MOST_CALLS: usize = 24;

pub(in crate::report) fn render(report: &Report, exploration: &Exploration) -> String {
    let failures = &exploration.failures;
    let is_a_failure = failures.iter().any(|failure| failure.is_the_run_of(report));
    let mut text = message::top(report, &headline(report, exploration, is_a_failure));
    if !exploration.notes.contains(&Note::NeverStarted) {
        _ = write!(text, "  {}\n\n{}", exploration.coverage.summary(), grid(&exploration.grid));
    }
    for (number, entry) in (1..).zip(&exploration.known) {
        text += &known(number, entry);
    }
    for (number, failure) in (1..).zip(failures) {
        text += &self::failure(report, number, failure);
    }
    let mut footer = Vec::new();
    if report.verdict() == Verdict::Failed && !is_a_failure {
        footer = message::explanation(report);
        // With neither, the finding is about the exploration and this run shows nothing of it.
        if !(report.log.rules.is_empty() && report.judgement.violations.is_empty()) {
            text += if exploration.grid.rows.is_empty() { "" } else { "\n" };
            text += &message::rules_and_timeline(report);
        } else {
            footer.retain(|(label, _)| *label != "workload");
        }
    } else {
        for gone in report.findings.iter().filter(|it| it.reason == Reason::KnownFindingGone) {
            footer.push(("also", gone.to_string()));
            footer.extend(gone.help.iter().map(|help| ("help", help.clone())));
        }
    }
    let unmet = exploration.wanted.filter(|_| !report.expectation_met());
    footer.extend(unmet.map(|wanted| ("expected", format!("a plan that always gets {wanted}"))));
    footer.extend(exploration.notes.iter().map(|note| ("note", printable(&note.to_string()))));
    footer.extend(message::pointers(report));
    let cells = saved(report, CELLS_FOLDER).filter(|_| !exploration.cells.is_empty());
    footer.extend(cells.map(|path| ("cells", path)));
    footer.extend(saved(report, PAGE_FILE).map(|path| ("page", path)));
    text + &message::labelled(footer)
}

fn headline(report: &Report, exploration: &Exploration, is_a_failure: bool) -> String {
    let (verdict, name) = (report.verdict(), printable(&report.heading.name));
    let mut codes: Vec<_> = exploration.failures.iter().map(|found| found.reason.code()).collect();
    let found = counted(codes.len(), "failure", "failures");
    codes.dedup();
    let codes = codes.join(", ");
    match report.findings.first() {
        None if exploration.known() > 0 => {
            format!("{verdict} {name}: exploration found only what is known")
        }
        None => format!("{verdict} {name}: exploration found no failure"),
        Some(_) if report.expectation_met() && is_a_failure => {
            format!("{verdict} {name}: exploration found {found}, as expected [{codes}]")
        }
        Some(_) if is_a_failure => format!("{verdict} {name}: exploration found {found} [{codes}]"),
        Some(first) => format!("{verdict} {name}: {first}"),
    }
}

fn known(number: usize, known: &KnownRow) -> String {
    let heading = format!("{}: {}", Mark::Known(number).label(), known.subject());
    let example = known.message.as_ref().map(|words| format!(": {words}")).unwrap_or_default();
    let lines =
        [heading, format!("  {}{example}", known.outcome()), format!("  why: {}", known.why)];
    format!("\n{}\n", lines.map(|line| printable(&line)).join("\n"))
}

fn failure(whole: &Report, number: usize, failure: &ExploredFailure) -> String {
    let report = &failure.report;
    let finding = report.findings.first().map(ToString::to_string).unwrap_or_default();
    let mut footer = message::explanation(report);
    footer.extend(failure.scenario.iter().filter_map(|path| Some(("saved", saved(whole, path)?))));
    let text = format!(
        "\n{}: {finding}\n  {}\n\n{}{}\n\n",
        Mark::Failed(number).label(),
        failure.confirmation.description(failure.plans),
        message::rules_and_timeline(report),
        message::labelled(footer),
    );
    let indented = |source: &str| -> String {
        source.lines().map(|line| format!("  {}\n", printable(line))).collect()
    };
    text + &indented(&failure.paste) + "\n" + &indented(&failure.known_entry)
}

fn saved(report: &Report, path: &str) -> Option<String> {
    let folder = report.heading.folder.as_ref()?.as_ref().ok()?;
    Some(printable(&folder.join(path).display().to_string()))
}

fn grid(grid: &Grid) -> String {
    let has_failure = |call: &usize| {
        let mut marks = grid.rows.iter().map(|row| row.marks[*call]);
        marks.any(|mark| matches!(mark, Some(Mark::Failed(_) | Mark::FailedInPair(_))))
    };
    let all = 0..grid.calls.len();
    let shown: Vec<_> = all.filter(|call| *call < MOST_CALLS || has_failure(call)).collect();
    let mut text = String::new();
    for call in &shown {
        _ = writeln!(text, "  call {:<2} {}", call + 1, grid.calls[*call]);
    }
    if let hidden @ 1.. = grid.calls.len() - shown.len() {
        _ = writeln!(text, "  and {} with no failure", counted(hidden, "more call", "more calls"));
    }
    let faults: Vec<_> = grid.rows.iter().map(|row| printable(&row.fault)).collect();
    let left = faults.iter().map(|fault| fault.chars().count()).max().unwrap_or(0);
    let width = grid.marks().map(|mark| mark.label().len()).max().unwrap_or(0).max(3) + 2;
    for block in shown.chunks((LINE_WIDTH.saturating_sub(left + 2) / width).max(1)) {
        text.push('\n');
        let mut line = |head: &str, cell: &dyn Fn(usize) -> String| {
            let cells = block.iter().map(|call| format!("{:width$}", cell(*call)));
            let line = format!("  {head:left$}  {}", String::from_iter(cells));
            _ = writeln!(text, "{}", line.trim_end());
        };
        line("call", &|call| (call + 1).to_string());
        for (fault, row) in faults.iter().zip(&grid.rows) {
            line(fault, &|call| row.marks[call].map(Mark::label).unwrap_or_default());
        }
    }
    match grid.legend() {
        legend if legend.is_empty() => text,
        legend => format!("{text}\n  {legend}\n"),
    }
}
