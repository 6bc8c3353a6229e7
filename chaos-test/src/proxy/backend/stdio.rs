//! What stands behind a stdio dependency. Each start that a client makes gets a fresh server.

use std::fs::File;
use std::io::{PipeReader, PipeWriter};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;

use crate::protocol::responder::LineResponder;
use crate::recording::{Capture, Replay};

pub(crate) enum StdioServer {
    Scripted(Box<dyn Fn() -> Box<dyn LineResponder> + Send + Sync>),
    /// With a capture, its calls go into a recording.
    Program(Arc<dyn StdioProgram>, Option<Capture>),
    Replay(Box<Replay>),
}

/// A real server, whose processes the run owns.
pub(crate) trait StdioProgram: Send + Sync {
    /// Its stderr is copied to `stderr`. None if it did not start, which has failed the run.
    fn start(&self, stderr: &File) -> Option<StartedServer>;

    /// Returns once that process and all that it started have ended. They have `grace` to do so
    /// by themselves.
    fn stop(&self, pid: u32, grace: Duration);

    /// Fails the run. `problem` continues a sentence about the server.
    fn fail(&self, problem: &str);
}

pub(crate) struct StartedServer {
    pub(crate) pid: u32,
    pub(crate) stdin: PipeWriter,
    pub(crate) stdout: PipeReader,
    pub(crate) exit: oneshot::Receiver<ServerExit>,
}

#[derive(Default)]
pub(crate) struct ServerExit {
    /// As a shell would give it.
    pub(crate) code: u8,
    /// Such as "exited with code 3".
    pub(crate) words: String,
}
