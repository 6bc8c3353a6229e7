//! Collects the end of what a test's process prints.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use crate::plan::secs;

/// How much of the end of a test's output is kept.
const KEPT_OUTPUT: usize = 256 * 1024;
/// How long a program that the workload left behind may hold the output open.
const DRAIN_TIMEOUT: Duration = secs(2);

/// A child's stdout and stderr, in the order written.
pub(super) struct OutputCapture {
    tail: Arc<Mutex<OutputTail>>,
    /// Disconnects at the end of the output.
    reading: mpsc::Receiver<()>,
}

#[derive(Default)]
struct OutputTail {
    bytes: VecDeque<u8>,
    dropped: usize,
}

impl OutputCapture {
    pub(super) fn of(command: &mut Command) -> io::Result<Self> {
        let (mut reader, writer) = io::pipe()?;
        command.stdout(writer.try_clone()?).stderr(writer);
        let (tail, (alive, reading)) = (Arc::<Mutex<OutputTail>>::default(), mpsc::channel());
        let shared = tail.clone();
        thread::Builder::new().spawn(move || {
            let (_alive, mut buffer) = (alive, [0; 16 * 1024]);
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                let mut tail = shared.lock().unwrap_or_else(PoisonError::into_inner);
                tail.bytes.extend(&buffer[..length]);
                let excess = tail.bytes.len().saturating_sub(KEPT_OUTPUT);
                tail.bytes.drain(..excess);
                tail.dropped += excess;
            }
        })?;
        Ok(Self { tail, reading })
    }

    pub(super) fn finish(self) -> String {
        let _ = self.reading.recv_timeout(DRAIN_TIMEOUT);
        let mut tail = self.tail.lock().unwrap_or_else(PoisonError::into_inner);
        let text = String::from_utf8_lossy(tail.bytes.make_contiguous()).into_owned();
        match tail.dropped {
            0 => text,
            dropped => format!("[the first {dropped} bytes are left out]\n{text}"),
        }
    }
}
