//! The programs of one run: its managed dependencies, and a workload that is a command.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::setup_error::SetupError;
use super::{Dependency, Watcher, interrupt};
use crate::log::{FailureKind, Log, Milestone, Reach, WorkloadEnd};
use crate::plan::{CommandWorkload, Error, ManagedProcess, Reason, Upstream};
use crate::proxy::Recorder;
use crate::report::{Heading, printable};
use crate::tls::Tls;
use crate::workload::process::{
    Captured, Exit, PortLocks, Process, ProxyAddress, Sink, Stream, Variables, service,
};

const SIGINT: i32 = 2;

/// Its fields are in the order in which they must be dropped.
pub(super) struct Programs {
    services: Vec<(Process, Arc<Service>)>,
    ports: PortLocks,
    recorder: Arc<Recorder>,
    watcher: Arc<dyn Watcher>,
}

/// A managed dependency that has been started.
struct Service {
    dependency: usize,
    /// What a message calls it.
    label: String,
    streams: [Stream; 2],
    /// Set from when it is ready until teardown. Its crash in that time ends the run.
    needed: AtomicBool,
}

impl Programs {
    pub(super) fn new(recorder: Arc<Recorder>, watcher: Arc<dyn Watcher>) -> Self {
        let (services, ports) = Default::default();
        Self { services, ports, recorder, watcher }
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
            true => self.ports.lock_free_port().map_err(start_failed),
            false => Ok(0),
        }
    }

    /// Returns once the dependency is ready.
    pub(super) fn start_dependency(
        &mut self,
        dependency: usize,
        managed: &ManagedProcess,
        upstream: &Upstream,
        tls: Option<&Tls>,
    ) -> Result<(), SetupError> {
        let name = &self.recorder.plan.dependencies[dependency].name;
        let label = if name.is_empty() { "dependency" } else { &format!("dependency `{name}`") };
        let label = format!("the {label}");
        let streams = Stream::of_dependency(name, self.services.is_empty());
        let service = Arc::new(Service { dependency, label, streams, needed: false.into() });
        let (recorder, watched) = (Arc::clone(&self.recorder), Arc::clone(&service));
        let on_exit = move |exit| {
            if watched.needed.load(Ordering::SeqCst) {
                watched.report_early_exit(&recorder, exit, false);
            }
        };
        let failed = |problem| start_failed(format!("{} did not start: {problem}", service.label));
        let process = service::spawn(managed, upstream, self.sinks(&service.streams), on_exit)
            .map_err(|error| failed(error.to_string()))?;
        let (base_url, pid) = (upstream.to_string(), process.pid);
        let started = Milestone::DependencyStarted { dependency, base_url: base_url.clone(), pid };
        self.recorder.lock().milestone(started);
        let ready =
            service::wait_until_ready(&process, managed, upstream, tls, &interrupt::is_raised);
        service.needed.store(ready == Ok(true), Ordering::SeqCst);
        self.services.push((process, Arc::clone(&service)));
        let stderr = &service.streams[1].file_name;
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
        addresses: &[ProxyAddress],
        heading: &Heading,
        sinks: [Sink; 2],
        is_killed: Arc<AtomicBool>,
        on_end: impl FnOnce() + Send + 'static,
    ) -> Result<Process, Error> {
        let variables = Variables::for_workload(command, addresses, &heading.run_id);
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
        let process = Process::spawn(&command.program, &variables, sinks, on_exit)?;
        let name = heading.workload_name.clone();
        self.recorder.lock().milestone(Milestone::WorkloadStarted { name, pid: process.pid });
        drop(logging_start);
        Ok(process)
    }

    pub(super) fn stop_dependencies(&mut self) {
        for (process, service) in &self.services {
            if service.needed.load(Ordering::SeqCst) && !interrupt::is_raised() {
                process.wait_if_dying(self.broke_off_last(service.dependency));
            }
            if service.needed.swap(false, Ordering::SeqCst)
                && let Some(&exit) = process.exit.get()
            {
                let was_unreachable = self.was_unreachable(service.dependency);
                service.report_early_exit(&self.recorder, exit, was_unreachable);
            }
        }
        while let Some((process, service)) = self.services.pop() {
            let stopped = process.stop();
            self.closed(&service.streams, [&stopped.stdout, &stopped.stderr]);
            let (dependency, exit_code) = (service.dependency, stopped.exit.code());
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

impl Service {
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
