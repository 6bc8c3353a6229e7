//! A run's folder, written as the run goes.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::live_view::LiveView;
use crate::cli::files::cannot_write;
use crate::log::Log;
use crate::plan::{Error, Plan};
use crate::report::events::EventLine;
use crate::report::json::ReportFile;
use crate::report::{Heading, Report};
use crate::run::Watcher;
use crate::run::artifacts::{
    EVENTS, REPORT, SCENARIO, report_file, write_atomically, write_events,
};
use crate::workload::process::{Captured, Owner, Sink, Stream};

pub(super) struct RunFolder {
    path: PathBuf,
    view: Option<LiveView>,
    state: Mutex<FolderState>,
}

#[derive(Default)]
struct FolderState {
    events: Option<File>,
    events_written: usize,
    /// The first failure to write. The run goes on, so that it still ends with a verdict.
    failure: Option<String>,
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
            let mut logs = Owner::Workload.streams().into_iter();
            logs.try_for_each(|stream| fs::write(path.join(stream.file_name()), ""))
        };
        create().map_err(|cause| cannot_write(&path, &cause))?;
        Ok(Self { path, view, state: Mutex::default() })
    }

    /// Writes the verdict's events and `report.json`. Returns that file, and any failure to write.
    pub(super) fn finish(&self, report: &mut Report) -> (ReportFile, Option<String>) {
        let mut state = self.state();
        if let Some(events) = state.events.take() {
            let written = write_events(events, report, state.events_written);
            self.note(&mut state, EVENTS, written);
        }
        let file = report_file(report, |name| self.path.join(name).is_file());
        let written = write_atomically(&self.path.join(REPORT), file.to_text().as_bytes());
        self.note(&mut state, REPORT, written);
        report.heading.folder = Some(Ok(self.path.clone()));
        (file, state.failure.take())
    }

    fn state(&self) -> MutexGuard<'_, FolderState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps the first failure to write.
    fn note<T>(&self, state: &mut FolderState, name: &str, result: io::Result<T>) -> Option<T> {
        if let Err(cause) = &result {
            state.failure.get_or_insert(cannot_write(&self.path.join(name), cause).to_string());
        }
        result.ok()
    }
}

impl Watcher for RunFolder {
    fn begin(&self, _: &Heading) {
        let mut state = self.state();
        state.events = self.note(&mut state, EVENTS, File::create(self.path.join(EVENTS)));
        state.events_written = 0;
    }

    fn entry(&self, heading: &Heading, plan: &Plan, log: &Log, index: usize) {
        let event = EventLine::of_entry(heading, plan, log, index);
        let mut state = self.state();
        if let Some(file) = &mut state.events {
            let written = file.write_all(event.to_line().as_bytes());
            self.note(&mut state, EVENTS, written);
            state.events_written = index + 1;
        }
        if let Some(view) = &self.view {
            view.event(event);
        }
    }

    fn sink(&self, stream: &Stream) -> Sink {
        let name = stream.file_name();
        let file = self.note(&mut self.state(), &name, File::create(self.path.join(&name)));
        let view = self.view.as_ref().filter(|_| stream.owner == Owner::Workload);
        Sink { file, echo: view.map(|view| view.echo(stream.is_stderr)) }
    }

    fn closed(&self, stream: &Stream, captured: &Captured) {
        if let Some(cause) = &captured.write_error {
            let failure = cannot_write(&self.path.join(stream.file_name()), cause);
            self.state().failure.get_or_insert(failure.to_string());
        }
    }
}
