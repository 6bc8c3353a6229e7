//! JUnit XML, for CI systems.

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::plan::Error;

const SUITE: &str = "chaos-test";

pub(crate) struct Case {
    pub(crate) name: String,
    pub(crate) file: String,
    pub(crate) time: Duration,
    pub(crate) ending: CaseStatus,
    /// The verdict and the run folder, say.
    pub(crate) notes: String,
}

pub(crate) enum CaseStatus {
    Met,
    /// The run took place, and its expectation was not met.
    Unmet(CaseFailure),
    /// There is no verdict on the workload.
    Error(CaseFailure),
    Skipped(String),
}

pub(crate) struct CaseFailure {
    pub(crate) code: String,
    /// Its first line serves as the summary.
    pub(crate) message: String,
}

pub(crate) fn render(
    cases: impl IntoIterator<Item = Case>,
    time: Duration,
) -> Result<String, Error> {
    let mut suite = TestSuite::new(SUITE);
    suite.set_time(time).add_test_cases(cases.into_iter().map(test_case));
    let mut report = quick_junit::Report::new(SUITE);
    report.set_time(time).add_test_suite(suite);
    report.to_string().map_err(|cause| Error::failed(format!("cannot write JUnit XML: {cause}")))
}

fn test_case(case: Case) -> TestCase {
    let status = match case.ending {
        CaseStatus::Met => TestCaseStatus::success(),
        CaseStatus::Unmet(failure) => non_success(NonSuccessKind::Failure, &failure),
        CaseStatus::Error(failure) => non_success(NonSuccessKind::Error, &failure),
        CaseStatus::Skipped(reason) => {
            let mut status = TestCaseStatus::skipped();
            status.set_message(legal(&reason));
            status
        }
    };
    let mut test = TestCase::new(legal(&case.name), status);
    test.set_classname(legal(&case.file)).set_time(case.time);
    if !case.notes.is_empty() {
        test.set_system_out(legal(&case.notes));
    }
    test
}

fn non_success(kind: NonSuccessKind, failure: &CaseFailure) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(kind);
    let summary = failure.message.lines().next().unwrap_or_default();
    status
        .set_type(&failure.code)
        .set_message(legal(summary))
        .set_description(legal(&failure.message));
    status
}

/// XML has no way to hold these characters, so they are spelled out.
fn legal(text: &str) -> String {
    let is_illegal =
        |c: char| (c.is_control() && c != '\n') || matches!(c, '\u{fffe}' | '\u{ffff}');
    let spell = |c: char| if is_illegal(c) { c.escape_default().to_string() } else { c.into() };
    text.chars().map(spell).collect()
}
