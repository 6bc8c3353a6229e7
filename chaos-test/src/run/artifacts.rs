//! The folder that a run leaves.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::{Context, environment};
use crate::lock::lock;
use crate::plan::Error;
use crate::report::Report;
use crate::report::json::{Artifacts, ReportFile};

pub(crate) const SCENARIO: &str = "scenario.yaml";
pub(crate) const EVENTS: &str = "events.jsonl";
pub(crate) const REPORT: &str = "report.json";
const LONGEST_FOLDER_NAME: usize = 120;

/// Programs' output, by file name.
pub(crate) type Logs = BTreeMap<String, Vec<u8>>;

impl Context {
    /// Writes the run's files if its expectation was not met, or if that is asked for always.
    ///
    /// A folder that cannot be written costs no verdict: the message says so instead.
    pub(crate) fn save(&self, report: &mut Report) -> Result<(), Error> {
        self.save_with_logs(report, &Logs::new())
    }

    pub(super) fn save_with_logs(&self, report: &mut Report, logs: &Logs) -> Result<(), Error> {
        let folder = || environment::artifact_root().join(folder_name(&self.name));
        if environment::always_write_artifacts()? || !report.expectation_met() {
            self.save_in(report, logs, folder());
        } else if self.rerun.is_some() {
            // A test that runs once and has been mended must not leave its old failure behind.
            _ = fs::remove_dir_all(folder());
        }
        Ok(())
    }

    /// Writes the run's files there, whatever its verdict. The report's heading says how that went.
    pub(crate) fn save_in(&self, report: &mut Report, logs: &Logs, folder: PathBuf) {
        let failed = |cause| format!("{}: {cause}", folder.display());
        let written = self.write(report, logs, &folder).map_err(failed);
        report.heading.folder = Some(written.map(|()| folder));
    }

    fn write(&self, report: &Report, logs: &Logs, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        if let Some(scenario) = &self.scenario {
            fs::write(folder.join(SCENARIO), scenario)?;
        }
        let last_output = report.log.service.last_output.iter().map(|(name, bytes)| (name, bytes));
        // A whole log takes the place of its end.
        let logs: BTreeMap<_, _> = last_output.chain(logs).collect();
        for (name, bytes) in &logs {
            fs::write(folder.join(name), bytes)?;
        }
        write_events(BufWriter::new(File::create(folder.join(EVENTS))?), report, 0)?;
        // The folder may hold the files of an earlier run.
        let is_there = |name: &str| {
            logs.keys().any(|it| *it == name) || (name == SCENARIO && self.scenario.is_some())
        };
        write_atomically(&folder.join(REPORT), report_file(report, is_there).to_text().as_bytes())
    }
}

/// Writes the report's events, leaving out the first `skip`.
pub(crate) fn write_events(
    mut file: BufWriter<File>,
    report: &Report,
    skip: usize,
) -> io::Result<()> {
    report.events_from(skip).try_for_each(|event| event.write_to(&mut file))?;
    file.flush()
}

/// The report as it is saved. `is_there` says which of the optional files are beside it.
pub(crate) fn report_file(report: &Report, is_there: impl Fn(&str) -> bool) -> ReportFile {
    let listed = |name: &str| is_there(name).then(|| name.to_owned());
    report.to_file(Artifacts {
        scenario: listed(SCENARIO),
        events: Some(EVENTS.to_owned()),
        stdout: listed("stdout.log"),
        stderr: listed("stderr.log"),
        dependency_stdout: listed("dependency.stdout.log"),
        dependency_stderr: listed("dependency.stderr.log"),
        service_stdout: listed("service.stdout.log"),
        service_stderr: listed("service.stderr.log"),
        report: Some(REPORT.to_owned()),
    })
}

/// A reader finds the old file or the whole new one.
pub(crate) fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let temporary = path.with_file_name(format!(".{:016x}.tmp", RandomState::new().hash_one(path)));
    let written = fs::write(&temporary, bytes).and_then(|()| fs::rename(&temporary, path));
    if written.is_err() {
        _ = fs::remove_file(&temporary);
    }
    written
}

/// `survives.throttled`, and `survives.throttled-2` for the same test's second run.
fn folder_name(test: &str) -> String {
    static USES: Mutex<BTreeMap<String, u64>> = Mutex::new(BTreeMap::new());
    let is_unsafe = |letter: char| !letter.is_alphanumeric() && !"._-".contains(letter);
    let name = test.replace("::", ".").trim_start_matches('.').replace(is_unsafe, "_");
    let start = name.char_indices().take_while(|(at, _)| *at < LONGEST_FOLDER_NAME);
    let mut name: String = start.map(|(_, letter)| letter).collect();
    if name.is_empty() {
        name.push('_');
    }
    let mut uses = lock(&USES);
    let count = uses.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
    if *count == 1 { name } else { format!("{name}-{count}") }
}
