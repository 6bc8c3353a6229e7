//! A run or an exploration that has a verdict and a folder.

use std::path::PathBuf;

use super::status::Status;
use crate::plan::Reason;
use crate::report::Report;
use crate::report::json::ReportFile;

pub(super) struct JudgedRun {
    pub(super) file: ReportFile,
    /// The report as a test would print it.
    pub(super) message: String,
    /// What must be said even of a pass.
    pub(super) note: Option<String>,
    pub(super) saw_no_call: bool,
    pub(super) folder: PathBuf,
    /// Why the folder is incomplete.
    pub(super) write_failure: Option<String>,
}

impl JudgedRun {
    pub(super) fn new(
        report: &Report,
        file: ReportFile,
        folder: PathBuf,
        write_failure: Option<String>,
    ) -> Self {
        let (message, note) = (report.to_string(), report.qualification());
        Self { file, message, note, saw_no_call: report.saw_no_call(), folder, write_failure }
    }

    pub(super) fn status(&self) -> Status {
        match self.file.reason_code {
            Reason::Interrupted => Status::Interrupted,
            _ if self.write_failure.is_some() => Status::Broken,
            _ if self.file.expectation_met => Status::Met,
            reason if reason.is_setup_failure() => Status::Broken,
            _ => Status::Unmet,
        }
    }
}
