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
    Exit, Owner, PortLocks, Process, ProxyAddress, Sink, StoppedProcess, Variables, service,
};

/// Its fields are in the order in which they must be dropped.
pub(super) struct Programs {
    workload: Option<Process>,
    services: Vec<StartedService>,
    ports: PortLocks,
    recorder: Arc<Recorder>,
    watcher: Arc<dyn Watcher>,
    /// The workload's stdout and stderr, which are whole only once all that it started has ended.
    output: Option<(String, String)>,
}

struct StartedService {
    process: Process,
    dependency: usize,
    owner: Owner,
    /// Set from when it is ready until teardown. Its crash in that time ends the run.
    needed: Arc<AtomicBool>,
}

impl Programs {
    pub(super) fn new(recorder: Arc<Recorder>, watcher: Arc<dyn Watcher>) -> Self {
        let (services, ports) = Default::default();
        Self { workload: None, services, ports, recorder, watcher, output: None }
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
        let name = self.recorder.plan.dependencies[dependency].name.clone();
        let owner = Owner::Dependency { name, first: self.services.is_empty() };
        let needed = Arc::new(AtomicBool::new(false));
        let on_exit = {
            let (recorder, owner, needed) = (self.recorder.clone(), owner.clone(), needed.clone());
            move |exit| {
                if needed.load(Ordering::SeqCst) {
                    report_early_exit(&recorder, &owner, exit, false);
                }
            }
        };
        let failed = |problem| start_failed(format!("{owner} did not start: {problem}"));
        let process = service::spawn(managed, upstream, self.sinks(&owner), on_exit)
            .map_err(|error| failed(error.to_string()))?;
        let (base_url, pid) = (upstream.to_string(), process.pid);
        let started = Milestone::DependencyStarted { dependency, base_url: base_url.clone(), pid };
        self.recorder.lock().milestone(started);
        let ready =
            service::wait_until_ready(&process, managed, upstream, tls, &interrupt::is_raised);
        needed.store(ready == Ok(true), Ordering::SeqCst);
        self.services.push(StartedService { process, dependency, owner: owner.clone(), needed });
        let [_, stderr] = owner.streams();
        if !ready.map_err(|error| failed(format!("{error} (see {})", stderr.file_name())))? {
            return Err(SetupError::Interrupted);
        }
        // A query's values may be secrets.
        let path = managed.readiness_path.as_ref().and_then(|path| path.split('?').next());
        let readiness_path = path.map(str::to_owned);
        let ready = Milestone::DependencyReady { dependency, base_url, readiness_path };
        self.recorder.lock().milestone(ready);
        Ok(())
    }

    /// The command's end is logged at once. [`Self::with_output`] adds its output later.
    pub(super) fn start_workload(
        &mut self,
        command: &CommandWorkload,
        addresses: &[ProxyAddress],
        heading: &Heading,
        on_end: impl FnOnce() + Send + 'static,
    ) -> Result<(), Error> {
        let variables = Variables::for_workload(command, addresses, &heading.run_id);
        let recorder = Arc::clone(&self.recorder);
        let (logging_start, start_logged) = std::sync::mpsc::channel::<()>();
        let on_exit = move |exit| {
            // A quick program must not end in the log before it has started there.
            _ = start_logged.recv();
            match exit {
                Exit::Code(code) => {
                    let (stdout, stderr) = Default::default();
                    recorder.lock().workload_ended(WorkloadEnd::Exited { code, stdout, stderr });
                }
                Exit::Signal(signal) => {
                    recorder.lock().workload_ended(WorkloadEnd::Signalled { signal })
                }
                Exit::Unknown => {
                    recorder.lock().fail(Reason::InternalError, format!("the workload {exit}"))
                }
            }
            on_end();
        };
        let sinks = self.sinks(&Owner::Workload);
        let process = Process::spawn(&command.program, &variables, sinks, on_exit)?;
        let name = heading.workload_name.clone();
        self.recorder.lock().milestone(Milestone::WorkloadStarted { name, pid: process.pid });
        drop(logging_start);
        self.workload = Some(process);
        Ok(())
    }

    /// Ends the command, if it still runs, and all that it started.
    pub(super) fn stop_workload(&mut self) {
        if let Some(process) = self.workload.take() {
            let stopped = self.stop(process, &Owner::Workload);
            self.output = Some((stopped.stdout.comparable(), stopped.stderr.text()));
        }
    }

    pub(super) fn with_output(&mut self, mut log: Arc<Log>) -> Arc<Log> {
        if let Some(output) = self.output.take()
            && let Some((_, WorkloadEnd::Exited { stdout, stderr, .. })) =
                &mut Arc::make_mut(&mut log).workload
        {
            (*stdout, *stderr) = output;
        }
        log
    }

    pub(super) fn stop_dependencies(&mut self) {
        for StartedService { process, owner, needed, dependency } in &self.services {
            if needed.swap(false, Ordering::SeqCst)
                && let Some(&exit) = process.exit.get()
            {
                report_early_exit(&self.recorder, owner, exit, self.was_unreachable(*dependency));
            }
        }
        while let Some(StartedService { process, dependency, owner, .. }) = self.services.pop() {
            let exit_code = self.stop(process, &owner).exit.code();
            self.recorder.lock().milestone(Milestone::DependencyStopped { dependency, exit_code });
        }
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

    fn sinks(&self, owner: &Owner) -> [Sink; 2] {
        owner.streams().map(|stream| self.watcher.sink(&stream))
    }

    fn stop(&self, process: Process, owner: &Owner) -> StoppedProcess {
        let (stopped, [stdout, stderr]) = (process.stop(), owner.streams());
        self.watcher.closed(&stdout, &stopped.stdout);
        self.watcher.closed(&stderr, &stopped.stderr);
        stopped
    }
}

fn start_failed(error: impl ToString) -> SetupError {
    SetupError::Failed(Reason::DependencyStartFailed, printable(&error.to_string()))
}

/// A dependency may finish its work and exit, but a crash fails the run. So does a clean exit that
/// left a request unanswered, since a wrapper script may turn a crash into status 0.
fn report_early_exit(recorder: &Recorder, owner: &Owner, exit: Exit, was_unreachable: bool) {
    if (was_unreachable || exit != Exit::Code(0)) && !interrupt::is_raised() {
        let [_, stderr] = owner.streams();
        let message = format!("{owner} {exit} during the run (see {})", stderr.file_name());
        recorder.lock().fail(Reason::DependencyStartFailed, printable(&message));
    }
}
