//! `events.jsonl`, while its run goes on.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::time::Duration;

use crate::report::Report;
use crate::report::events::EventLine;
use crate::run::artifacts::write_events;

/// After that many events in one tick, the rest wait for the next. A write for each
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
    /// How often to call [`tick`](Self::tick).
    pub(super) const TICK: Duration = Duration::from_millis(25);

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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::events::Payload;

    fn event(sequence: usize) -> EventLine {
        let (event_id, run_id, timestamp, elapsed_ms, kind, component) = Default::default();
        let (schema_version, payload) = (1, Payload::ServiceReady {});
        EventLine {
            schema_version,
            event_id,
            run_id,
            sequence,
            timestamp,
            elapsed_ms,
            kind,
            component,
            payload,
        }
    }

    #[test]
    fn only_the_end_of_a_burst_waits_and_no_line_is_torn() {
        let path = tempfile::NamedTempFile::new().unwrap();
        let lines = || {
            let text = std::fs::read_to_string(&path).unwrap();
            assert!(text.ends_with("}\n"));
            text.lines().count()
        };
        let mut file = EventFile::new(path.reopen().unwrap());
        for sequence in 1..=1000 {
            file.write(&event(sequence)).unwrap();
            assert!((sequence.min(WRITTEN_AT_ONCE)..=sequence).contains(&lines()));
        }
        assert!(lines() < 1000);
        file.tick().unwrap();
        assert_eq!(lines(), 1000);
        file.write(&event(1001)).unwrap();
        assert_eq!(lines(), 1001);
    }
}
