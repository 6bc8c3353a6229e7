//! Shows the tests' results: as rows and totals, JSON lines, JUnit cases and a page.

use std::time::Duration;

use serde::Serialize;

use super::test::{TestOutcome, TestRun};
use crate::cli::output::{BAD, Channel, GOOD, NOTABLE, complain, say_json};
use crate::cli::scenarios::shown;
use crate::cli::status::Status;
use crate::plan::Brief;
use crate::plan::label::counted;
use crate::report::html::Page;
use crate::report::json::ReportFile;
use crate::report::junit::{Case, CaseFailure, CaseStatus};
use crate::report::printable;
use crate::run::artifacts::REPORT;
use crate::saved::Summary;

/// The report's own fields, with the test's beside them.
#[derive(Serialize)]
struct JsonLine<'a> {
    test: &'a str,
    file: String,
    status: &'static str,
    message: Option<&'a str>,
    run_dir: Option<String>,
    #[serde(flatten)]
    report: Option<&'a ReportFile>,
}

impl TestRun<'_> {
    pub(super) fn print_json(&self) {
        let (message, judged) = match &self.outcome {
            TestOutcome::Judged(judged) => (judged.write_failure.as_deref(), Some(judged)),
            TestOutcome::Skipped(why) | TestOutcome::Error(_, why) => (Some(why.as_str()), None),
        };
        let line = JsonLine {
            test: &self.test.name,
            file: self.test.file.display().to_string(),
            status: self.outcome.word(),
            message,
            run_dir: judged.map(|judged| judged.folder.display().to_string()),
            report: judged.map(|judged| &judged.file),
        };
        say_json(&serde_json::to_string(&line).expect("a result is plain data"));
    }

    /// Its row in a list of tests.
    pub(super) fn print_row(&self, channel: Channel) {
        let (style, detail) = match &self.outcome {
            TestOutcome::Judged(judged) => {
                let style = if self.outcome.status() == Status::Met { GOOD } else { BAD };
                let ReportFile { result, reason_code, .. } = judged.file;
                let coverage = judged.file.exploration.as_ref().map(|found| found.coverage);
                let sample =
                    coverage.filter(|coverage| coverage.is_partial() || coverage.known > 0);
                let caveat = sample.map(|part| format!("  {}", part.summary())).unwrap_or_default();
                (style, format!("  {result} [{reason_code}] {}{caveat}", Brief(self.time)))
            }
            TestOutcome::Skipped(why) => (NOTABLE, format!("  {}", printable(why))),
            TestOutcome::Error(..) => (BAD, String::new()),
        };
        let word = format!("{:<8}", self.outcome.word());
        channel.styled(style, word, format_args!(" {}{detail}", printable(&self.test.name)));
    }

    /// Why it did not pass, or what limits its pass.
    pub(super) fn print_problem(&self, channel: Channel) {
        match &self.outcome {
            TestOutcome::Judged(judged) => {
                if !judged.file.expectation_met {
                    let (verdict, rest) =
                        judged.message.split_once(' ').unwrap_or(("", &judged.message));
                    channel.styled(BAD, format_args!("\n{verdict} "), rest);
                } else if let Some(note) = &judged.note {
                    let name = printable(&self.test.name);
                    channel.styled(NOTABLE, "\nnote: ", format_args!("{name}: {note}"));
                }
                if let Some(failure) = &judged.write_failure {
                    complain(failure);
                }
            }
            TestOutcome::Skipped(_) | TestOutcome::Error(Status::Interrupted, _) => {}
            TestOutcome::Error(_, problem) => complain(problem),
        }
    }

    /// All there is to say of a test that ran alone.
    pub(super) fn print_in_full(&self, channel: Channel) {
        self.print_problem(channel);
        match &self.outcome {
            TestOutcome::Judged(judged) => {
                let report = shown(&judged.folder.join(REPORT));
                let summary =
                    Summary { file: &judged.file, reason_code: judged.file.reason_code.code() };
                channel.line(format_args!("\n{summary}\n\nReport: {report}"));
            }
            TestOutcome::Skipped(_) => self.print_row(channel),
            TestOutcome::Error(..) => {}
        }
    }

    pub(super) fn junit_case(&self) -> Case {
        let mut notes = String::new();
        let ending = match &self.outcome {
            TestOutcome::Skipped(why) => CaseStatus::Skipped(why.clone()),
            TestOutcome::Error(_, message) => CaseStatus::Error(CaseFailure {
                code: self.outcome.word().to_uppercase(),
                message: message.clone(),
            }),
            TestOutcome::Judged(judged) => {
                let ReportFile { result, reason_code, .. } = judged.file;
                notes = format!("{result} [{reason_code}]\n{}", judged.folder.display());
                if let Some(found) = &judged.file.exploration {
                    notes += &format!("\n{}", found.coverage.summary());
                    notes.extend(found.known.iter().map(|known| format!("\nknown: {known}")));
                }
                notes.extend(judged.note.iter().map(|note| format!("\nnote: {note}")));
                let message = judged.write_failure.as_ref().unwrap_or(&judged.message).clone();
                let problem = CaseFailure { code: reason_code.to_string(), message };
                match self.outcome.status() {
                    Status::Met => CaseStatus::Met,
                    Status::Unmet => CaseStatus::Unmet(problem),
                    _ => CaseStatus::Error(problem),
                }
            }
        };
        let (name, file) = (self.test.name.clone(), self.test.file.display().to_string());
        Case { name, file, time: self.time, ending, notes }
    }
}

pub(super) fn page(all: &[TestRun<'_>]) -> String {
    let mut page = Page::default();
    for run in all {
        match &run.outcome {
            TestOutcome::Judged(judged) => page.run(&judged.file),
            TestOutcome::Skipped(why) | TestOutcome::Error(_, why) => {
                page.not_run(&run.test.name, why)
            }
        }
    }
    page.finish()
}

/// `14 scenarios in 3.2s: 8 ok, 6 failed`
pub(super) fn print_totals(all: &[TestRun<'_>], time: Duration, channel: Channel) {
    let mut counts: Vec<_> =
        all.iter().map(|run| (run.outcome.status(), run.outcome.word())).collect();
    counts.sort_unstable();
    let passed = counts.iter().all(|(status, _)| *status == Status::Met);
    let counts: Vec<_> = counts
        .chunk_by(PartialEq::eq)
        .map(|same| format!("{} {}", same.len(), same[0].1))
        .collect();
    let scenarios = counted(all.len(), "scenario", "scenarios");
    let totals = format!("\n{scenarios} in {}: {}", Brief(time), counts.join(", "));
    channel.styled(if passed { GOOD } else { BAD }, totals, "");
}
