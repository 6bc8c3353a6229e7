//! `events.jsonl`, while its run goes on.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use crate::report::Report;
use crate::report::events::EventLine;
use crate::run::artifacts::write_events;

/// After that many events in one tick of the watchdog, the rest wait for the next. A write for each
/// would take a busy proxy as long as its traffic does.
const WRITTEN_AT_ONCE: usize = 64;
const BUFFER_SIZE: usize = 64 * 1024;

pub(super) struct EventFile {
    file: BufWriter<File>,
    written: usize,
    /// How many had been written at the last tick.
    before_this_tick: usize,
}

impl EventFile {
    pub(super) fn new(file: File) -> Self {
        Self { file: BufWriter::with_capacity(BUFFER_SIZE, file), written: 0, before_this_tick: 0 }
    }

    pub(super) fn write(&mut self, event: &EventLine) -> io::Result<()> {
        self.written = event.sequence;
        event.write_to(&mut self.file)?;
        if self.written - self.before_this_tick <= WRITTEN_AT_ONCE {
            self.file.flush()?;
        }
        Ok(())
    }

    pub(super) fn tick(&mut self) -> io::Result<()> {
        self.before_this_tick = self.written;
        self.file.flush()
    }

    /// Adds the events that only the verdict gives.
    pub(super) fn finish(self, report: &Report) -> io::Result<()> {
        write_events(self.file, report, self.written)
    }
}
