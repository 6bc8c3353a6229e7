//! The programs of one run: its managed dependencies, its stdio servers, and a workload that is a command.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::setup_error::SetupError;
use super::stdio_server::ManagedStdioServer;
use super::{Dependency, Watcher, interrupt};
use crate::log::{FailureKind, Log, Milestone, Reach, WorkloadEnd};
use crate::plan::{CommandWorkload, Error, ManagedProcess, Program, Reason, Upstream};
use crate::proxy::Recorder;
use crate::report::{Heading, printable};
use crate::tls::Tls;
use crate::workload::process::{
    Captured, Exit, PortLocks, PrivateFolder, Process, Sink, Stream, Variables, server,
};

const SIGINT: i32 = 2;

/// Its fields are in the order in which they must be dropped.
pub(super) struct Programs {
    managed: Vec<(Process, Arc<StartedDependency>)>,
    stdio_servers: Vec<Arc<ManagedStdioServer>>,
    folders: Vec<PrivateFolder>,
    ports: PortLocks,
    recorder: Arc<Recorder>,
    watcher: Arc<dyn Watcher>,
}

struct StartedDependency {
    dependency: usize,
    /// What a message calls it.
    label: String,
    streams: [Stream; 2],
    /// Set from when it is ready until teardown. Its crash in that time ends the run.
    needed: AtomicBool,
}

impl Programs {
    pub(super) fn new(recorder: Arc<Recorder>, watcher: Arc<dyn Watcher>) -> Self {
        let (managed, stdio_servers, folders, ports) = Default::default();
        Self { managed, stdio_servers, folders, ports, recorder, watcher }
    }

    /// A new one, which lasts as long as the run.
    pub(super) fn private_folder(&mut self) -> std::io::Result<&std::path::Path> {
        self.folders.push(PrivateFolder::new()?);
        Ok(&self.folders[self.folders.len() - 1].path)
    }

    fn label(&self, dependency: usize) -> String {
        match &*self.recorder.plan.dependencies[dependency].name {
            "" => "the dependency".to_owned(),
            name => format!("the dependency `{name}`"),
        }
    }

    /// Nothing is started until the client starts it.
    pub(super) fn add_stdio_server(
        &mut self,
        dependency: usize,
        program: Program,
        variables: Variables,
    ) -> Arc<ManagedStdioServer> {
        let stream = Stream::of_stdio_server(&self.recorder.plan.dependencies[dependency].name);
        let sink = self.watcher.sink(&stream);
        let server = Arc::new(ManagedStdioServer {
            dependency,
            label: self.label(dependency),
            program,
            variables,
            stderr: (stream, sink),
            recorder: Arc::clone(&self.recorder),
            starts: Default::default(),
        });
        self.stdio_servers.push(Arc::clone(&server));
        server
    }

    /// Waits until no other run has a dependency on one of the fixed ports of these.
    pub(super) fn lock_fixed_ports(&mut self, all: &[Dependency]) -> Result<(), SetupError> {
        let mut fixed = Vec::new();
        for dependency in all.iter().filter(|it| it.managed.is_some() && !it.wants_a_free_port()) {
            fixed.extend(dependency.address(0)?.map(|upstream| upstream.port));
        }
        let locked = self.ports.lock_all(&fixed, &interrupt::is_raised).map_err(start_failed)?;
        locked.then_some(()).ok_or(SetupError::Interrupted)
    }

    /// Zero if its address does not ask for a free port.
    pub(super) fn free_port_for(&mut self, dependency: &Dependency) -> Result<u16, SetupError> {
        match dependency.wants_a_free_port() {
            true => self.free_port().map_err(start_failed),
            false => Ok(0),
        }
    }

    /// No other run is given it while this one lasts.
    pub(super) fn free_port(&mut self) -> Result<u16, Error> {
        self.ports.lock_free_port()
    }

    /// Returns once the dependency is ready.
    pub(super) fn start_dependency(
        &mut self,
        dependency: usize,
        managed: &ManagedProcess,
        upstream: &Upstream,
        tls: Option<&Tls>,
        variables: Variables,
    ) -> Result<(), SetupError> {
        let name = &self.recorder.plan.dependencies[dependency].name;
        let label = self.label(dependency);
        let streams = Stream::of_dependency(name, self.managed.is_empty());
        let started =
            Arc::new(StartedDependency { dependency, label, streams, needed: false.into() });
        let (recorder, watched) = (Arc::clone(&self.recorder), Arc::clone(&started));
        let on_exit = move |exit| {
            if watched.needed.load(Ordering::SeqCst) {
                watched.report_early_exit(&recorder, exit, false);
            }
        };
        let failed = |problem| start_failed(format!("{} did not start: {problem}", started.label));
        let process =
            server::spawn(managed, upstream, variables, self.sinks(&started.streams), on_exit)
                .map_err(|error| failed(error.to_string()))?;
        let (base_url, pid) = (upstream.to_string(), process.pid);
        let step = Milestone::DependencyStarted { dependency, base_url: base_url.clone(), pid };
        self.recorder.lock().milestone(step);
        let ready =
            server::wait_until_ready(&process, managed, upstream, tls, &interrupt::is_raised);
        started.needed.store(ready == Ok(true), Ordering::SeqCst);
        self.managed.push((process, Arc::clone(&started)));
        let stderr = &started.streams[1].file_name;
        if !ready.map_err(|error| failed(format!("{error} (see {stderr})")))? {
            return Err(SetupError::Interrupted);
        }
        // A query's values may be secrets.
        let path = managed.readiness_path.as_ref().and_then(|path| path.split('?').next());
        let below_base = |path| str::strip_prefix(path, &upstream.base_path).unwrap_or(path);
        let readiness_path = path.map(|path| self.recorder.plan.redact.path(below_base(path)));
        let ready = Milestone::DependencyReady { dependency, base_url, readiness_path };
        self.recorder.lock().milestone(ready);
        Ok(())
    }

    /// The command's end is logged at once, but with no output, which is whole only later. Once
    /// `is_killed` is set, its end is not the workload's.
    pub(super) fn start_workload(
        &self,
        command: &CommandWorkload,
        variables: &Variables,
        heading: &Heading,
        sinks: [Sink; 2],
        is_killed: Arc<AtomicBool>,
        on_end: impl FnOnce() + Send + 'static,
    ) -> Result<Process, Error> {
        let recorder = Arc::clone(&self.recorder);
        let (logging_start, start_logged) = std::sync::mpsc::channel::<()>();
        let on_exit = move |exit| {
            // A quick program must not end in the log before it has started there.
            _ = start_logged.recv();
            if is_killed.load(Ordering::SeqCst) {
                return;
            }
            // To die of the SIGINT that we sent is no crash. A shell would give this status.
            let exit = match exit {
                Exit::Signal(SIGINT) if recorder.read(Log::was_cancelled) => {
                    Exit::Code(128 + SIGINT)
                }
                exit => exit,
            };
            let mut log = recorder.lock();
            let (stdout, stderr) = Default::default();
            match exit {
                Exit::Code(code) => {
                    log.workload_ended(WorkloadEnd::Exited { code, stdout, stderr })
                }
                Exit::Signal(signal) => log.workload_ended(WorkloadEnd::Signalled { signal }),
                Exit::Unknown => log.fail(Reason::InternalError, format!("the workload {exit}")),
            }
            on_end();
        };
        let process = Process::spawn(&command.program, variables, sinks, on_exit)?;
        let name = heading.workload_name.clone();
        self.recorder.lock().milestone(Milestone::WorkloadStarted { name, pid: process.pid });
        drop(logging_start);
        Ok(process)
    }

    pub(super) fn stop_dependencies(&mut self) {
        for server in self.stdio_servers.drain(..) {
            self.watcher.closed(&server.stderr.0, &server.finish());
        }
        for (process, started) in &self.managed {
            if started.needed.load(Ordering::SeqCst) && !interrupt::is_raised() {
                process.wait_if_dying(self.broke_off_last(started.dependency));
            }
            if started.needed.swap(false, Ordering::SeqCst)
                && let Some(&exit) = process.exit.get()
            {
                let was_unreachable = self.was_unreachable(started.dependency);
                started.report_early_exit(&self.recorder, exit, was_unreachable);
            }
        }
        while let Some((process, started)) = self.managed.pop() {
            let stopped = process.stop();
            self.closed(&started.streams, [&stopped.stdout, &stopped.stderr]);
            let (dependency, exit_code) = (started.dependency, stopped.exit.code());
            self.recorder.lock().milestone(Milestone::DependencyStopped { dependency, exit_code });
        }
    }

    /// Whether it left a request broken, and has answered none that was sent after that.
    fn broke_off_last(&self, dependency: usize) -> bool {
        self.recorder.read(|log| {
            let own = || log.attempts.iter().filter(|it| it.request.dependency == Some(dependency));
            let broken = own().filter(|attempt| {
                matches!(attempt.failure().map(|it| &it.kind), Some(FailureKind::UpstreamBroke(_)))
            });
            broken.filter_map(|attempt| attempt.ended()).max().is_some_and(|broke| {
                let mut later = own().filter(|attempt| attempt.began() > broke);
                !later.any(|attempt| matches!(attempt.reach, Reach::Accepted | Reach::Refused))
            })
        })
    }

    /// Whether a request found this dependency gone.
    fn was_unreachable(&self, dependency: usize) -> bool {
        self.recorder.read(|log| {
            log.attempts.iter().any(|attempt| {
                let kind = attempt.failure().map(|failure| &failure.kind);
                attempt.request.dependency == Some(dependency)
                    && attempt.reach == Reach::NotSent
                    && matches!(kind, Some(FailureKind::UpstreamBroke(_)))
            })
        })
    }

    pub(super) fn sinks(&self, streams: &[Stream; 2]) -> [Sink; 2] {
        streams.each_ref().map(|stream| self.watcher.sink(stream))
    }

    /// Hands on all that a program wrote. To be called once for each program.
    pub(super) fn closed(&self, streams: &[Stream; 2], output: [&Captured; 2]) {
        for (stream, captured) in streams.iter().zip(output) {
            self.watcher.closed(stream, captured);
        }
    }
}

fn start_failed(error: impl ToString) -> SetupError {
    SetupError::Failed(Reason::DependencyStartFailed, printable(&error.to_string()))
}

impl StartedDependency {
    /// A dependency may finish its work and exit, but a crash fails the run. So does a clean exit
    /// that left a request unanswered, since a wrapper script may turn a crash into status 0.
    fn report_early_exit(&self, recorder: &Recorder, exit: Exit, was_unreachable: bool) {
        if (was_unreachable || exit != Exit::Code(0)) && !interrupt::is_raised() {
            let Self { label, streams: [_, stderr], .. } = self;
            let message = format!("{label} {exit} during the run (see {})", stderr.file_name);
            recorder.lock().fail(Reason::DependencyStartFailed, printable(&message));
        }
    }
}
