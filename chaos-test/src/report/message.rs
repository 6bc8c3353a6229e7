//! A report as text: the message with which a test fails.

use std::fmt::Write;

use super::wording::{self, progress_label, replay_hint, virtual_clock_hints};
use super::{Report, printable, timeline};
use crate::judge::{drift_notes, ending_label, unserved_notes};
use crate::plan::label::rule_label;
use crate::plan::{Clock, Dialect, Outcome};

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

/// Whether another caller's request could have been taken for a retry, or the reverse.
fn identical_calls(report: &Report) -> Option<&'static str> {
    let (pairing, log) = (&report.judgement.pairing, &report.log);
    let is_repeated = |call: &Vec<_>| {
        let attempts = || call.iter().map(|id| log.attempt(*id));
        attempts().any(|it| it.failed_by_fault() && it.request.dialect != Dialect::Tcp)
            && attempts().filter(|it| it.succeeded() && it.request.content.range.is_none()).count()
                > 1
    };
    let expect = &report.plan.expect;
    match (expect.needs_baseline() || expect.explored, pairing.doubtful) {
        (true, false) => None,
        (true, true) => Some(
            "several callers may make one call, so which attempt retried which is in doubt; a same_call header settles it",
        ),
        (false, true) => Some(
            "identical calls overlapped, so which attempt retried which is in doubt; matches_baseline or a same_call header settles it",
        ),
        (false, false) => pairing.calls.iter().any(is_repeated).then_some(
            "a call was made more than once, so what looks like a retry may be another caller's or a poll; matches_baseline or a same_call header settles it",
        ),
    }
}

/// An exploration says it once, of its baseline.
fn unserved(report: &Report) -> Vec<String> {
    let (plan, log) = (&report.plan, &report.log);
    let is_alone = !plan.expect.explored && report.exploration().is_none();
    match is_alone && report.log.run_error.is_none() {
        true => [unserved_notes(plan, log, |_| true), drift_notes(plan, log)].concat(),
        false => Vec::new(),
    }
}

/// What a reader should know that is no finding.
pub(super) fn notes(report: &Report) -> Vec<String> {
    let mut notes = virtual_clock_hints(report);
    notes.extend(wording::varying_note(&report.plan).filter(|_| report.exploration().is_none()));
    // An exploration says it once, for all its runs.
    let is_alone = !report.plan.expect.explored;
    notes.extend(wording::bypass_note(&report.plan, &report.log).filter(|_| is_alone));
    notes.extend(unserved(report));
    notes.extend(identical_calls(report).map(str::to_owned));
    let is_tcp = |id| report.log.attempt(id).request.dialect == Dialect::Tcp;
    let reconnected =
        report.judgement.pairing.chains.iter().any(|chain| chain.closed && is_tcp(chain.first()));
    if reconnected {
        notes.push("on a TCP dependency this proves a reconnection and no more; the workload's assertions prove the rest".to_owned());
    }
    notes
}

impl Report {
    /// Whether the workload ran its course, and nothing reached the proxy.
    #[cfg(feature = "cli")]
    pub(crate) fn saw_no_call(&self) -> bool {
        let log = &self.log;
        log.workload_end().is_some_and(|end| *end != crate::log::WorkloadEnd::Interrupted)
            && log.attempts.is_empty()
            && log.applied_faults.is_empty()
    }

    /// What the command line says beside a verdict, since it qualifies a pass too.
    #[cfg(feature = "cli")]
    pub(crate) fn qualification(&self) -> Option<String> {
        let doubt = identical_calls(self)
            .filter(|_| self.expectation_met() && self.exploration().is_none());
        let mut notes: Vec<_> =
            self.bypass_note().into_iter().chain(doubt.map(str::to_owned)).collect();
        notes.extend(unserved(self).into_iter().filter(|_| self.expectation_met()));
        notes.extend(wording::long_steps_note(self).filter(|_| self.expectation_met()));
        (!notes.is_empty()).then(|| notes.join("; "))
    }
}
