//! Programs that the harness starts: command workloads, services, managed dependencies and stdio servers.

#[cfg(unix)]
mod cleanup;
mod environment;
mod exit;
mod output;
mod port;
mod private_folder;
mod proxy_settings;
mod readiness;
pub(crate) mod server;
mod status;
mod stream;
#[cfg(all(test, unix, feature = "scenarios"))]
mod tests;
mod tree;
mod wait;

use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

pub(crate) use environment::{ProxyAddress, Variables};
pub(crate) use exit::Exit;
pub(crate) use output::{Captured, OutputReader, Sink};
pub(crate) use port::PortLocks;
pub(crate) use private_folder::PrivateFolder;
pub(crate) use proxy_settings::ProxySettings;
use status::is_exiting;
pub(crate) use status::obstacle_to_interrupts;
pub(crate) use stream::Stream;
use tree::ProcessTree;
use wait::{EXIT_WAIT, wait_until};

use crate::lock::lock;
use crate::network::Network;
use crate::plan::{Error, Program};
use crate::tolerances::TIME_TO_DIE;

/// What is left of a process once it and all that it started are gone.
pub(crate) struct StoppedProcess {
    pub(crate) exit: Exit,
    pub(crate) stdout: Captured,
    pub(crate) stderr: Captured,
}

/// A running program. Dropping it ends the program and everything that it started.
pub(crate) struct Process {
    pub(crate) pid: u32,
    /// Empty while the program runs.
    pub(crate) exit: Arc<OnceLock<Exit>>,
    /// Where it listens, if it does.
    pub(crate) network: Network,
    tree: EndOnDrop,
    /// None if its stdout is the caller's own pipe.
    stdout: Option<OutputReader>,
    stderr: OutputReader,
}

impl Process {
    /// The sinks are for stdout and stderr. `on_exit` is called from another thread as soon as
    /// the program itself has ended.
    pub(crate) fn spawn(
        program: &Program,
        variables: &Variables,
        [stdout, stderr]: [Sink; 2],
        on_exit: impl FnOnce(Exit) + Send + 'static,
    ) -> Result<Self, Error> {
        let failed = |cause| spawn_error(program, &cause);
        let (stdout, pipe) = OutputReader::start(stdout).map_err(failed)?;
        let pipes = [Stdio::null(), pipe.into()];
        let process = Self::spawn_on_pipes(program, variables, pipes, stderr, on_exit)?;
        Ok(Self { stdout: Some(stdout), ..process })
    }

    /// The same, with the caller's own stdin and stdout.
    pub(crate) fn spawn_on_pipes(
        program: &Program,
        variables: &Variables,
        pipes: [Stdio; 2],
        stderr: Sink,
        on_exit: impl FnOnce(Exit) + Send + 'static,
    ) -> Result<Self, Error> {
        // With one type of closure, the code that starts its threads is compiled once.
        Self::spawn_boxed(program, variables, pipes, stderr, Box::new(on_exit))
    }

    fn spawn_boxed(
        program: &Program,
        variables: &Variables,
        [stdin, stdout]: [Stdio; 2],
        stderr: Sink,
        on_exit: Box<dyn FnOnce(Exit) + Send>,
    ) -> Result<Self, Error> {
        let failed = |cause| spawn_error(program, &cause);
        let (stderr, stderr_pipe) = OutputReader::start(stderr).map_err(failed)?;
        let mut command = variables.command(program);
        command.stdin(stdin).stdout(stdout).stderr(stderr_pipe);

        let traced = variables.tracer.clone().map(|it| (it.prepare(&mut command), it));

        let exit = Arc::new(OnceLock::new());
        let published = Arc::clone(&exit);
        let (sender, spawned) = mpsc::channel();
        // Linux ties a child's parent-death signal to the thread that spawned it, so that is done
        // by the one thread that lives as long as the child.
        let supervise = move || match ProcessTree::spawn(command) {
            Ok((mut child, tree)) => {
                let tree = Arc::new(Mutex::new(tree));
                _ = sender.send(Ok((child.id(), Arc::clone(&tree))));
                let ended = move |status: io::Result<ExitStatus>| {
                    on_exit(*published.get_or_init(|| status.map_or(Exit::Unknown, Exit::of)));
                    lock(&tree).forget_if_gone();
                };
                let Some((starting, tracer)) = traced else { return ended(child.wait()) };
                // The program's descendants cannot even end unless this thread goes on tracing them.
                tracer.follow(child, starting, |status, hold| {
                    thread::spawn(move || (ended(status), drop(hold)));
                });
            }
            Err(cause) => drop(sender.send(Err(cause))),
        };
        thread::Builder::new().name("chaos-test-child".into()).spawn(supervise).map_err(failed)?;
        let (pid, tree) = spawned.recv().map_err(io::Error::other).flatten().map_err(failed)?;
        let network = variables.network.clone();
        Ok(Self { pid, exit, network, tree: EndOnDrop(tree), stdout: None, stderr })
    }

    /// A program's sockets close before its status can be had. This waits for the status if the
    /// program is known to be ending, or for a while if it `may_be_dying`.
    pub(crate) fn wait_if_dying(&self, may_be_dying: bool) {
        let has_ended = || self.exit.get().is_some();
        if may_be_dying {
            wait_until(TIME_TO_DIE, has_ended);
        }
        if !has_ended() && is_exiting(self.pid) {
            wait_until(EXIT_WAIT, has_ended);
        }
    }

    /// Gives neither the program nor what it started a chance to clean up.
    pub(crate) fn kill(&self) {
        lock(&self.tree.0).kill();
    }

    /// The same, but it first gets SIGTERM and that long to end.
    pub(crate) fn kill_after(&self, grace: Duration) {
        if !grace.is_zero() {
            lock(&self.tree.0).terminate();
            wait_until(grace, || self.exit.get().is_some());
        }
        self.kill();
    }

    pub(crate) fn interrupt(&self) {
        lock(&self.tree.0).interrupt();
    }

    /// Ends whatever still runs, and collects the output.
    pub(crate) fn stop(self) -> StoppedProcess {
        drop(self.tree);
        wait_until(EXIT_WAIT, || self.exit.get().is_some());
        // A pipe stays open if it was handed to a process that is out of our reach.
        let deadline = Instant::now() + EXIT_WAIT;
        StoppedProcess {
            exit: self.exit.get().copied().unwrap_or(Exit::Unknown),
            stdout: self.stdout.map(|reader| reader.finish(deadline)).unwrap_or_default(),
            stderr: self.stderr.finish(deadline),
        }
    }
}

struct EndOnDrop(Arc<Mutex<ProcessTree>>);

impl Drop for EndOnDrop {
    fn drop(&mut self) {
        lock(&self.0).end();
    }
}

/// Names the program as written, and never its arguments, which may hold secrets.
fn spawn_error(program: &Program, cause: &io::Error) -> Error {
    let name = program.command.first().map_or("", String::as_str);
    let cwd = program.cwd.display();
    let problem = match cause.kind() {
        _ if !program.cwd.is_dir() => format!("its working folder {cwd} does not exist"),
        io::ErrorKind::NotFound if name.contains(char::is_whitespace) => {
            let first = name.split_whitespace().next().unwrap_or_default();
            // What follows the first word is likely to be the arguments.
            return Error::failed(format!(
                "cannot run `{first} ...`: there is no such program. No shell is involved, so \
                 give each argument as its own item of `command`"
            ));
        }
        io::ErrorKind::NotFound if !name.contains(std::path::is_separator) => {
            "there is no such program on PATH".to_owned()
        }
        io::ErrorKind::NotFound if program.cwd.join(name).exists() => {
            "the interpreter on its `#!` line does not exist (or the line ends in CRLF)".to_owned()
        }
        io::ErrorKind::NotFound => format!("there is no such file (working folder: {cwd})"),
        io::ErrorKind::PermissionDenied => "it is not executable".to_owned(),
        _ => cause.to_string(),
    };
    Error::failed(format!("cannot run `{name}`: {problem}"))
}
