//! What came of the tests, for people and for programs.

use std::time::Duration;

use serde::Serialize;

use super::test::{Done, Outcome};
use crate::cli::output::{BAD, Channel, GOOD, NOTABLE, complain, say_json};
use crate::cli::scenarios::shown;
use crate::cli::status::Status;
use crate::plan::Brief;
use crate::report::html::Page;
use crate::report::json::ReportFile;
use crate::report::junit::{Case, Ending, Problem};
use crate::report::printable;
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

impl Done<'_> {
    pub(super) fn print_json(&self) {
        let (message, judged) = match &self.outcome {
            Outcome::Judged(judged) => (judged.write_failure.as_deref(), Some(judged)),
            Outcome::Skipped(message) | Outcome::Error(_, message) => {
                (Some(message.as_str()), None)
            }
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
            Outcome::Judged(judged) => {
                let style = if self.outcome.status() == Status::Met { GOOD } else { BAD };
                let ReportFile { result, reason_code, .. } = judged.file;
                let coverage = judged.file.exploration.as_ref().map(|found| found.coverage);
                let sample = coverage.filter(|coverage| coverage.left_out > 0);
                let caveat = sample.map(|part| format!("  {}", part.summary())).unwrap_or_default();
                (style, format!("  {result} [{reason_code}] {}{caveat}", Brief(self.time)))
            }
            Outcome::Skipped(why) => (NOTABLE, format!("  {}", printable(why))),
            Outcome::Error(..) => (BAD, String::new()),
        };
        let word = format!("{:<8}", self.outcome.word());
        channel.styled(style, word, format_args!(" {}{detail}", printable(&self.test.name)));
    }

    /// Why it did not pass, if it did not.
    pub(super) fn print_problem(&self, channel: Channel) {
        match &self.outcome {
            Outcome::Judged(judged) => {
                if !judged.file.expectation_met {
                    let (verdict, rest) =
                        judged.message.split_once(' ').unwrap_or(("", &judged.message));
                    channel.styled(BAD, format_args!("\n{verdict} "), rest);
                }
                judged.write_failure.iter().for_each(complain);
            }
            Outcome::Skipped(_) | Outcome::Error(Status::Interrupted, _) => {}
            Outcome::Error(_, problem) => complain(problem),
        }
    }

    /// All there is to say of a test that ran alone.
    pub(super) fn print_in_full(&self, channel: Channel) {
        self.print_problem(channel);
        match &self.outcome {
            Outcome::Judged(judged) => {
                let report = shown(&judged.folder.join("report.json"));
                channel.line(format_args!("\n{}\n\nReport: {report}", Summary::of(&judged.file)));
            }
            Outcome::Skipped(_) => self.print_row(channel),
            Outcome::Error(..) => {}
        }
    }

    pub(super) fn add_to(&self, page: &mut Page) {
        match &self.outcome {
            Outcome::Judged(judged) => page.run(&judged.file),
            Outcome::Skipped(why) | Outcome::Error(_, why) => page.not_run(&self.test.name, why),
        }
    }

    pub(super) fn junit_case(&self) -> Case {
        let mut notes = String::new();
        let ending = match &self.outcome {
            Outcome::Skipped(why) => Ending::Skipped(why.clone()),
            Outcome::Error(_, message) => Ending::Error(Problem {
                code: self.outcome.word().to_uppercase(),
                message: message.clone(),
            }),
            Outcome::Judged(judged) => {
                let ReportFile { result, reason_code, .. } = judged.file;
                notes = format!("{result} [{reason_code}]\n{}", judged.folder.display());
                let message = judged.write_failure.as_ref().unwrap_or(&judged.message).clone();
                let problem = Problem { code: reason_code.to_string(), message };
                match self.outcome.status() {
                    Status::Met => Ending::Met,
                    Status::Unmet => Ending::Unmet(problem),
                    _ => Ending::Error(problem),
                }
            }
        };
        Case {
            name: self.test.name.clone(),
            file: self.test.file.display().to_string(),
            time: self.time,
            ending,
            notes,
        }
    }
}

/// `14 scenarios in 3.2s: 8 ok, 6 failed`
pub(super) fn print_totals(all: &[Done<'_>], time: Duration, channel: Channel) {
    let mut counts: Vec<_> =
        all.iter().map(|done| (done.outcome.status(), done.outcome.word())).collect();
    counts.sort_unstable();
    let passed = counts.iter().all(|(status, _)| *status == Status::Met);
    let counts: Vec<_> = counts
        .chunk_by(PartialEq::eq)
        .map(|same| format!("{} {}", same.len(), same[0].1))
        .collect();
    let noun = if all.len() == 1 { "scenario" } else { "scenarios" };
    let totals = format!("\n{} {noun} in {}: {}", all.len(), Brief(time), counts.join(", "));
    channel.styled(if passed { GOOD } else { BAD }, totals, "");
}
