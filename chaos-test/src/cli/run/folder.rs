//! A run's folder, written as the run goes.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use super::event_file::EventFile;
use super::live_view::LiveView;
use crate::cli::files::cannot_write;
use crate::cli::judged::JudgedRun;
use crate::cli::ticker::Ticker;
use crate::lock::lock;
use crate::log::Log;
use crate::plan::{Error, Plan};
use crate::report::events::EventLine;
use crate::report::{Heading, Report};
use crate::run::Watcher;
use crate::run::artifacts::{EVENTS, REPORT, SCENARIO, report_file, write_atomically};
use crate::workload::process::{Captured, Sink, Stream};

pub(super) struct RunFolder {
    path: PathBuf,
    view: Option<LiveView>,
    events: Mutex<Option<EventFile>>,
    /// The first failure to write. The run goes on, so that it still ends with a verdict.
    failure: OnceLock<String>,
}

impl RunFolder {
    pub(super) fn create(
        path: PathBuf,
        scenario: &[u8],
        view: Option<LiveView>,
    ) -> Result<Self, Error> {
        let create = || {
            fs::create_dir_all(&path)?;
            fs::write(path.join(SCENARIO), scenario)?;
            Stream::of_workload()
                .iter()
                .try_for_each(|log| fs::write(path.join(&log.file_name), ""))
        };
        create().map_err(|cause| cannot_write(&path, &cause))?;
        Ok(Self { path, view, events: Mutex::default(), failure: OnceLock::new() })
    }

    /// Writes out the events that wait, until the result is dropped.
    pub(super) fn keep_current(self: &Arc<Self>) -> Ticker {
        let folder = Arc::clone(self);
        Ticker::start(EventFile::TICK, move || {
            if let Some(file) = &mut *lock(&folder.events) {
                folder.check(EVENTS, file.tick());
            }
        })
    }

    /// Writes the verdict's events and `report.json`.
    pub(super) fn finish(&self, mut report: Report) -> JudgedRun {
        if let Some(events) = lock(&self.events).take() {
            self.check(EVENTS, events.finish(&report));
        }
        let file = report_file(&report, |name| self.path.join(name).is_file());
        self.check(REPORT, write_atomically(&self.path.join(REPORT), file.to_text().as_bytes()));
        report.heading.folder = Some(Ok(self.path.clone()));
        JudgedRun::new(&report, file, self.path.clone(), self.failure.get().cloned())
    }

    fn check<T>(&self, name: &str, result: io::Result<T>) -> Option<T> {
        if let Err(cause) = &result {
            self.note_failure(name, cause);
        }
        result.ok()
    }

    fn note_failure(&self, name: &str, cause: &io::Error) {
        _ = self.failure.set(cannot_write(&self.path.join(name), cause).to_string());
    }
}

impl Watcher for RunFolder {
    fn begin(&self, _: &Heading) {
        let file = self.check(EVENTS, File::create(self.path.join(EVENTS)));
        *lock(&self.events) = file.map(EventFile::new);
    }

    fn entry(&self, heading: &Heading, plan: &Plan, log: &Log, index: usize) {
        let event = EventLine::of_entry(heading, plan, log, index);
        if let Some(file) = &mut *lock(&self.events) {
            self.check(EVENTS, file.write(&event));
        }
        if let Some(view) = &self.view {
            view.event(event);
        }
    }

    fn sink(&self, stream: &Stream) -> Sink {
        let file = self.check(&stream.file_name, File::create(self.path.join(&stream.file_name)));
        let view = self.view.as_ref().filter(|_| stream.is_workload);
        Sink {
            file: file.map(Into::into),
            echo: view.map(|view| view.echo(stream.is_stderr).into()),
            copy: None,
        }
    }

    fn closed(&self, stream: &Stream, captured: &Captured) {
        if let Some(cause) = &captured.write_error {
            self.note_failure(&stream.file_name, cause);
        }
    }
}
