//! Reads one output stream of a program as it comes.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::mem;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use sha2::{Digest, Sha256};

use crate::lock::lock;
use crate::workload::worker::Worker;

/// Memory holds this much of the end of a stream. A log file gets all of it.
const KEPT_BYTES: usize = 16 << 20;
/// A longer line is echoed in pieces.
const LONGEST_LINE: usize = 16 << 10;

/// Gets each line as it is written, without its line end.
pub(super) type Echo = Arc<dyn Fn(&str) + Send + Sync>;

/// Where one stream goes, besides memory. A clone writes on where the last write ended.
#[derive(Clone, Default)]
pub(crate) struct Sink {
    pub(crate) file: Option<Arc<File>>,
    pub(crate) echo: Option<Echo>,
    /// A pipe that gets the same bytes. While it is full, the program is held up.
    pub(crate) copy: Option<Arc<File>>,
}

/// What a program wrote to one stream.
#[derive(Default)]
pub(crate) struct Captured {
    kept: VecDeque<u8>,
    /// Of the whole stream.
    pub(crate) length: usize,
    /// A digest of the earlier bytes, which are no longer kept.
    dropped: Option<Sha256>,
    /// Why the log file is incomplete.
    pub(crate) write_error: Option<io::Error>,
}

impl Captured {
    fn push(&mut self, bytes: &[u8]) {
        self.kept.extend(bytes);
        self.length += bytes.len();
        let excess = self.kept.len().saturating_sub(KEPT_BYTES);
        if excess > 0 {
            let dropped: Vec<u8> = self.kept.drain(..excess).collect();
            self.dropped.get_or_insert_default().update(dropped);
        }
    }

    /// Adds what the program wrote when it was run again.
    pub(crate) fn append(&mut self, later: Self) {
        self.push(&later.bytes());
        if let Some(dropped) = later.dropped {
            self.dropped.get_or_insert_default().update(dropped.finalize());
        }
        self.length += later.length - later.kept.len();
        self.write_error = self.write_error.take().or(later.write_error);
    }

    pub(crate) fn bytes(&self) -> Vec<u8> {
        self.kept.clone().into()
    }

    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes()).into_owned()
    }

    /// Text that differs whenever the whole streams do, however long or binary they are.
    pub(crate) fn comparable(&self) -> String {
        match (&self.dropped, String::from_utf8(self.bytes())) {
            (None, Ok(text)) => text,
            (dropped, _) => {
                let digest = dropped.clone().unwrap_or_default().chain_update(self.bytes());
                format!("{}\n{:02x?}", self.text(), &digest.finalize()[..])
            }
        }
    }
}

/// A thread that empties a pipe.
pub(crate) struct OutputReader {
    captured: Arc<Mutex<Captured>>,
    worker: Worker,
}

impl OutputReader {
    pub(crate) fn start(sink: Sink) -> io::Result<(Self, PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        let captured = Arc::default();
        let shared = Arc::clone(&captured);
        let worker =
            Worker::spawn("chaos-test-output", move || read_to_end(reader, sink, &shared))?;
        Ok((Self { captured, worker }, writer))
    }

    /// What came before the end of the stream or the deadline.
    pub(crate) fn finish(self, deadline: Instant) -> Captured {
        self.worker.wait(deadline.saturating_duration_since(Instant::now()));
        mem::take(&mut lock(&self.captured))
    }
}

fn read_to_end(mut reader: PipeReader, mut sink: Sink, captured: &Mutex<Captured>) {
    let mut buffer = vec![0; 64 << 10];
    let mut line = Vec::new();
    let echo = |line: &mut Vec<u8>| {
        if let Some(echo) = sink.echo.as_ref().filter(|_| !line.is_empty()) {
            echo(String::from_utf8_lossy(&mem::take(line)).trim_end_matches(['\r', '\n']));
        }
    };
    loop {
        let bytes = match reader.read(&mut buffer) {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => continue,
            Ok(0) | Err(_) => return echo(&mut line),
            Ok(count) => &buffer[..count],
        };
        lock(captured).push(bytes);
        if let Some(Err(cause)) = sink.file.as_mut().map(|file| file.write_all(bytes)) {
            lock(captured).write_error = Some(cause);
            sink.file = None;
        }
        sink.copy.take_if(|pipe| pipe.write_all(bytes).is_err());
        if sink.echo.is_some() {
            for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
                line.extend_from_slice(piece);
                if piece.ends_with(b"\n") || line.len() >= LONGEST_LINE {
                    echo(&mut line);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn captured(chunks: &[&[u8]]) -> Captured {
        let mut captured = Captured::default();
        for chunk in chunks {
            captured.push(chunk);
        }
        captured
    }

    #[test]
    fn a_long_stream_keeps_its_end_and_is_compared_whole() {
        let filler = vec![b'x'; KEPT_BYTES];
        let [one, other] = [b"one", b"two"].map(|start| captured(&[start, &filler, b"last"]));
        assert!(one.bytes() == [&filler[4..], b"last"].concat());
        assert_ne!(one.comparable(), other.comparable());

        let [one, other] = [one, other].map(|later| {
            let mut both = captured(&[b"first run"]);
            both.append(later);
            both.comparable()
        });
        assert!(one != other);
    }

    #[test]
    fn bytes_that_are_not_text_are_compared_exactly() {
        assert_ne!(captured(&[b"\xfe"]).comparable(), captured(&[b"\xff"]).comparable());
        assert_eq!(captured(&[b"\xfe", b"a"]).comparable(), captured(&[b"\xfea"]).comparable());
    }
}
