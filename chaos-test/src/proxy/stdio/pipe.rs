//! A process's standard stream, which may be a pipe, a socket, a terminal or a plain file.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use socket2::SockRef;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::protocol::stdio::LONGEST_LINE;
use crate::proxy::RunClock;
use crate::tolerances::TIME_TO_READ;

pub(super) struct Pipe {
    file: Arc<File>,
    /// None for a plain file, which is always ready.
    readiness: Option<AsyncFd<Arc<File>>>,
}

impl Pipe {
    pub(super) fn for_writing(stream: impl Into<OwnedFd>) -> Self {
        Self::new(stream.into(), Interest::WRITABLE)
    }

    fn new(stream: OwnedFd, interest: Interest) -> Self {
        let file = Arc::new(File::from(stream));
        // SAFETY: the `AsyncFd` shares ownership of the file, which so stays open and the same.
        #[allow(unsafe_code)]
        let readiness = unsafe { AsyncFd::register_with_interest(Arc::clone(&file), interest) };
        Self { readiness: readiness.ok(), file }
    }

    /// A stream that the client inherited is shared with programs that expect it to block, so it is
    /// non-blocking only for this one call.
    fn without_blocking<T>(&self, act: impl FnOnce(&File) -> io::Result<T>) -> io::Result<T> {
        let flags = SockRef::from(&*self.file);
        let was_nonblocking = flags.nonblocking()?;
        flags.set_nonblocking(true)?;
        let result = act(&self.file);
        flags.set_nonblocking(was_nonblocking).and(result)
    }

    /// Waits for a change since the last wait.
    async fn changed(&self, interest: Interest) -> io::Result<()> {
        let readiness = self.readiness.as_ref().ok_or(io::ErrorKind::Unsupported)?;
        readiness.ready(interest).await?.clear_ready();
        Ok(())
    }

    pub(super) async fn write_all(&self, mut bytes: &[u8], clock: &RunClock) -> io::Result<()> {
        while !bytes.is_empty() {
            match self.without_blocking(|mut file| file.write(bytes)) {
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {
                    // Another thread may be about to read.
                    let _hold = clock.hold_at_most(TIME_TO_READ);
                    self.changed(Interest::WRITABLE).await?;
                }
                written => bytes = &bytes[written?..],
            }
        }
        Ok(())
    }

    /// Whether this process's own stderr leads to the same place.
    pub(super) fn is_our_stderr(&self) -> bool {
        let place = |file: &File| file.metadata().map(|it| (it.dev(), it.ino())).ok();
        let ours = std::os::fd::AsFd::as_fd(&io::stderr()).try_clone_to_owned();
        ours.is_ok_and(|ours| place(&ours.into()) == place(&self.file))
    }
}

/// A line is longer than [`LONGEST_LINE`].
pub(super) struct TooLong;

pub(super) struct Lines {
    pipe: Pipe,
    buffer: BytesMut,
    /// How much of the buffer is known to hold no line end.
    searched: usize,
    has_ended: bool,
}

impl Lines {
    pub(super) fn of(stream: impl Into<OwnedFd>) -> Self {
        let pipe = Pipe::new(stream.into(), Interest::READABLE);
        Self { pipe, buffer: BytesMut::new(), searched: 0, has_ended: false }
    }

    /// With its line end, which the last may lack. Nothing is lost if the future is dropped.
    pub(super) async fn next(&mut self) -> Result<Option<Bytes>, TooLong> {
        // A writer that never pauses must not keep the thread from other work.
        tokio::task::consume_budget().await;
        loop {
            match self.next_if_ready()? {
                None if !self.has_ended => {
                    self.has_ended = self.pipe.changed(Interest::READABLE).await.is_err();
                }
                line => return Ok(line),
            }
        }
    }

    pub(super) fn next_if_ready(&mut self) -> Result<Option<Bytes>, TooLong> {
        let mut chunk = [0; 16 << 10];
        loop {
            let end = memchr::memchr(b'\n', &self.buffer[self.searched..]);
            let length = end.map_or(self.buffer.len(), |at| self.searched + at + 1);
            if length > LONGEST_LINE {
                return Err(TooLong);
            }
            if end.is_some() || self.has_ended {
                self.searched = 0;
                return Ok((length > 0).then(|| self.buffer.split_to(length).freeze()));
            }
            self.searched = length;
            match self.pipe.without_blocking(|mut file| file.read(&mut chunk)) {
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => return Ok(None),
                Ok(0) | Err(_) => self.has_ended = true,
                Ok(count) => self.buffer.extend_from_slice(&chunk[..count]),
            }
        }
    }
}
