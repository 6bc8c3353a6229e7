//! A report as text: the message with which a test fails.

use std::fmt::Write;

use super::notes::notes;
use super::wording::{self, progress_label, replay_hint};
use super::{Report, printable, timeline};
use crate::judge::ending_label;
use crate::plan::label::rule_label;
use crate::plan::{Clock, Outcome};

/// Lines that each start with a word such as `help`.
type Labelled = Vec<(&'static str, String)>;

pub(super) fn render(report: &Report) -> String {
    let footer = [explanation(report), pointers(report)].concat();
    top(report, &headline(report)) + &rules_and_timeline(report) + &labelled(footer)
}

pub(super) fn top(report: &Report, headline: &str) -> String {
    let mut text = format!("{headline}\n");
    if let Some(location) = &report.heading.location {
        _ = writeln!(text, "  --> {}", printable(location));
    }
    text + "\n"
}

pub(super) fn rules_and_timeline(report: &Report) -> String {
    let mut text = String::new();
    for (index, record) in report.log.rules.iter().enumerate() {
        let progress = progress_label(&report.judgement.progress[index]);
        let rule = report.plan.redact.text(&rule_label(&record.rule));
        _ = writeln!(text, "  rule  {} ({progress})", printable(&rule));
        if let Some(hint) = replay_hint(report, index) {
            _ = writeln!(text, "        {hint}");
        }
    }
    if !report.log.rules.is_empty() {
        text.push('\n');
    }
    text + &timeline::render(report)
}

pub(super) fn labelled(lines: Labelled) -> String {
    lines.iter().map(|(label, line)| format!("\n  {label:<8}  {line}")).collect()
}

fn headline(report: &Report) -> String {
    let name = printable(&report.heading.name);
    let verdict = report.verdict();
    match (report.findings.first(), report.plan.expect.outcome) {
        (Some(_), Outcome::FailsWith(wanted)) if report.expectation_met() => {
            format!("{verdict} {name}: as this negative control expects [{wanted}]")
        }
        (Some(first), _) => format!("{verdict} {name}: {first}"),
        (None, _) => {
            format!("{verdict} {name}: {} [{}]", ending_label(report.reason()), report.reason())
        }
    }
}

pub(super) fn explanation(report: &Report) -> Labelled {
    let mut lines = Vec::new();
    lines.extend(wording::workload_label(report).map(|label| ("workload", label)));
    if let Outcome::FailsWith(wanted) = report.plan.expect.outcome
        && !report.expectation_met()
    {
        let expected = format!("{wanted}, in a run that was set up and whose faults fired");
        lines.push(("expected", expected));
    }
    for (index, finding) in report.findings.iter().enumerate() {
        if index > 0 {
            lines.push(("also", finding.to_string()));
        }
        let mut violations = report.judgement.violations.iter();
        let first = violations.find(|violation| violation.reason() == finding.reason);
        lines.extend(first.into_iter().flat_map(|violation| violation.excerpt.iter().cloned()));
        let labels = ["help"].into_iter().chain(std::iter::repeat(""));
        lines.extend(labels.zip(finding.help.iter().cloned()));
    }
    lines.extend(notes(report).into_iter().map(|note| ("note", note)));
    lines
}

/// How to run it again, and where its files are.
pub(super) fn pointers(report: &Report) -> Labelled {
    let mut lines = Vec::new();
    if report.plan.clock == Clock::Virtual {
        lines.push(("clock", "virtual".to_owned()));
    }
    lines.extend(report.heading.rerun.iter().map(|command| ("rerun", printable(command))));
    lines.extend(report.heading.folder.iter().map(|folder| match folder {
        Ok(folder) => ("events", printable(&folder.join("events.jsonl").display().to_string())),
        Err(cause) => ("events", format!("not saved: {}", printable(cause))),
    }));
    lines
}
