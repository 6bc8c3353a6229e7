//! A real stdio server, which is started afresh each time that the client starts its bridge.

use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::oneshot;

use super::interrupt;
use crate::lock::lock;
use crate::log::Milestone;
use crate::plan::{Program, Reason};
use crate::proxy::{Recorder, ServerExit, StartedServer, StdioProgram};
use crate::report::printable;
use crate::workload::process::{Captured, Exit, Process, Sink, Stream, Variables};

/// Stands in the events for the address of a server or a proxy over stdio.
pub(super) const STDIO_URL: &str = "stdio:";

pub(super) struct ManagedStdioServer {
    pub(super) dependency: usize,
    /// What a message calls it.
    pub(super) label: String,
    pub(super) program: Program,
    pub(super) variables: Variables,
    /// Its stdout is the protocol's, and has no log.
    pub(super) stderr: (Stream, Sink),
    pub(super) recorder: Arc<Recorder>,
    /// It is locked while one stops, so that the next does not meet its ports or files.
    pub(super) starts: Mutex<Starts>,
}

#[derive(Default)]
pub(super) struct Starts {
    running: Vec<Process>,
    stderr: Captured,
    is_over: bool,
}

impl ManagedStdioServer {
    /// Ends every process, and gives all that they wrote to stderr.
    pub(super) fn finish(&self) -> Captured {
        let mut starts = lock(&self.starts);
        starts.is_over = true;
        for process in std::mem::take(&mut starts.running) {
            self.end(process, &mut starts.stderr);
        }
        std::mem::take(&mut starts.stderr)
    }

    fn end(&self, process: Process, stderr: &mut Captured) {
        let stopped = process.stop();
        stderr.append(stopped.stderr);
        let (dependency, exit_code) = (self.dependency, stopped.exit.code());
        self.recorder.lock().milestone(Milestone::DependencyStopped { dependency, exit_code });
    }

    fn spawn(&self, stderr: &File) -> io::Result<(Process, StartedServer)> {
        let ((its_stdin, stdin), (stdout, its_stdout)) = (io::pipe()?, io::pipe()?);
        let sink = Sink { copy: Some(Arc::new(stderr.try_clone()?)), ..self.stderr.1.clone() };
        let (exited, exit) = oneshot::channel();
        let on_exit = move |exit: Exit| {
            let code = match exit {
                Exit::Code(code) => code as u8,
                Exit::Signal(signal) => 128 + signal as u8,
                Exit::Unknown => u8::MAX,
            };
            _ = exited.send(ServerExit { code, words: exit.to_string() });
        };
        let pipes = [its_stdin.into(), its_stdout.into()];
        let process = Process::spawn_on_pipes(&self.program, &self.variables, pipes, sink, on_exit);
        let process = process.map_err(io::Error::other)?;
        let pid = process.pid;
        Ok((process, StartedServer { pid, stdin, stdout, exit }))
    }

    /// What happens after the workload's end cannot have changed it.
    fn fail_the_run(&self, problem: &str) {
        if self.recorder.read(|log| log.workload.is_none() && log.stop.is_none())
            && !interrupt::is_raised()
        {
            let message = printable(&format!("{} {problem}", self.label));
            self.recorder.lock().fail(Reason::DependencyStartFailed, message);
        }
    }
}

impl StdioProgram for ManagedStdioServer {
    fn start(&self, stderr: &File) -> Option<StartedServer> {
        let mut starts = Some(lock(&self.starts)).filter(|starts| !starts.is_over)?;
        let failed = |cause| self.fail_the_run(&format!("did not start: {cause}"));
        let (process, server) = self.spawn(stderr).map_err(failed).ok()?;
        let (dependency, base_url, pid) = (self.dependency, STDIO_URL.to_owned(), process.pid);
        self.recorder.lock().milestone(Milestone::DependencyStarted { dependency, base_url, pid });
        starts.running.push(process);
        Some(server)
    }

    fn stop(&self, pid: u32, grace: Duration) {
        let starts = &mut *lock(&self.starts);
        if let Some(index) = starts.running.iter().position(|process| process.pid == pid) {
            starts.running[index].kill_after(grace);
            self.end(starts.running.remove(index), &mut starts.stderr);
        }
    }

    fn fail(&self, problem: &str) {
        self.fail_the_run(&format!("{problem} during the run (see {})", self.stderr.0.file_name));
    }
}
