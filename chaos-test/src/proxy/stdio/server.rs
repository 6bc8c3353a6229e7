//! One start of the server behind a bridge, as an input and an output.

use std::fs::File;
use std::pin::pin;

use bytes::Bytes;
use tokio::sync::{mpsc, oneshot};

use super::pipe::{Lines, Pipe, TooLong};
use crate::protocol::responder::LineResponder;
use crate::protocol::stdio::LONGEST_LINE;
use crate::proxy::{RunClock, ServerExit, StartedServer, StdioServer};
use crate::tolerances::TIME_TO_DIE;

/// Dropping it closes the server's stdin.
pub(super) enum Input {
    Scripted(Box<dyn LineResponder>, mpsc::UnboundedSender<Bytes>),
    Program(Pipe),
    /// Its requests are answered from a recording, and any other line is dropped.
    Replayed(mpsc::UnboundedSender<Bytes>),
}

pub(super) enum Output {
    Scripted(mpsc::UnboundedReceiver<Bytes>),
    Program {
        lines: Lines,
        /// None once it has exited with code 0, which may leave a child of its at work.
        exit: Option<oneshot::Receiver<ServerExit>>,
    },
}

pub(super) enum ServerEnd {
    Exited(ServerExit),
    /// It cannot be used any more. The words continue a sentence about it.
    Broken(String),
}

/// Gives a program's process id too. None if it did not start.
pub(super) fn start(server: &StdioServer, stderr: &File) -> Option<(Input, Output, Option<u32>)> {
    Some(match server {
        StdioServer::Scripted(make) => {
            let (sender, receiver) = mpsc::unbounded_channel();
            (Input::Scripted(make(), sender), Output::Scripted(receiver), None)
        }
        StdioServer::Replay(_) => {
            let (sender, receiver) = mpsc::unbounded_channel();
            (Input::Replayed(sender), Output::Scripted(receiver), None)
        }
        StdioServer::Program(program, _) => {
            let StartedServer { pid, stdin, stdout, exit } = program.start(stderr)?;
            let output = Output::Program { lines: Lines::of(stdout), exit: Some(exit) };
            (Input::Program(Pipe::for_writing(stdin)), output, Some(pid))
        }
    })
}

impl Input {
    /// A server that has died is found out by its output.
    pub(super) async fn send(&mut self, line: &[u8], clock: &RunClock) {
        match self {
            Self::Scripted(responder, output) => {
                if let Some(answer) = responder.respond(line) {
                    _ = output.send(format!("{answer}\n").into());
                }
            }
            Self::Program(stdin) => _ = stdin.write_all(line, clock).await,
            Self::Replayed(_) => {}
        }
    }
}

impl Output {
    pub(super) async fn next(&mut self, clock: &RunClock) -> Result<Bytes, ServerEnd> {
        let cleanly =
            || ServerEnd::Exited(ServerExit { code: 0, words: "exited with code 0".into() });
        let (lines, exit) = match self {
            Self::Scripted(answers) => return answers.recv().await.ok_or_else(cleanly),
            Self::Program { lines, exit } => (lines, exit),
        };
        let mut read = pin!(lines.next());
        let line = loop {
            let Some(status) = exit else { break read.await };
            tokio::select! {
                biased;
                line = &mut read => break line,
                status = status => match status.unwrap_or_default() {
                    ServerExit { code: 0, .. } => *exit = None,
                    status => return Err(ServerEnd::Exited(status)),
                },
            }
        };
        Err(match (line, exit) {
            (Ok(Some(line)), _) => return Ok(line),
            (Err(TooLong), _) => {
                ServerEnd::Broken(format!("wrote a line of more than {} MiB", LONGEST_LINE >> 20))
            }
            (Ok(None), None) => cleanly(),
            (Ok(None), Some(status)) => tokio::select! {
                status = status => ServerEnd::Exited(status.unwrap_or_default()),
                () = clock.real_timer(TIME_TO_DIE) => ServerEnd::Broken("closed its stdout".into()),
            },
        })
    }
}
