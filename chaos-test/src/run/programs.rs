//! The programs of one run: its managed dependencies, and a workload that is a command.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::rig::Setback;
use super::{Chaos, Dependency, Watcher, interrupt};
use crate::log::{FailureKind, Log, Milestone, Reach, WorkloadEnd};
use crate::plan::{CommandWorkload, Error, ManagedProcess, Reason, Upstream};
use crate::proxy::Recorder;
use crate::report::{Heading, printable};
use crate::tls::Tls;
use crate::workload::process::{
    Endpoint, Exit, Finished, Owner, Ports, Process, Service, Sinks, Variables,
};

/// Its fields are in the order in which they must be dropped.
pub(super) struct Programs {
    workload: Option<Process>,
    services: Vec<Managed>,
    ports: Ports,
    recorder: Arc<Recorder>,
    watcher: Arc<dyn Watcher>,
    /// The workload's stdout and stderr, which are whole only once all that it started has ended.
    output: Option<(String, String)>,
}

struct Managed {
    service: Service,
    index: usize,
    owner: Owner,
    /// From when it is ready until teardown, its death ends the run.
    needed: Arc<AtomicBool>,
}

impl Programs {
    pub(super) fn new(recorder: Arc<Recorder>, watcher: Arc<dyn Watcher>) -> Self {
        Self {
            workload: None,
            services: Vec::new(),
            ports: Ports::default(),
            recorder,
            watcher,
            output: None,
        }
    }

    /// Waits until no other run has a dependency on one of these fixed ports.
    pub(super) fn take_turns(&mut self, dependencies: &[Dependency]) -> Result<(), Setback> {
        let mut fixed = Vec::new();
        for dependency in dependencies.iter().filter(|dependency| dependency.managed.is_some()) {
            if !dependency.wants_a_free_port() {
                fixed.extend(dependency.address(0)?.map(|upstream| upstream.port));
            }
        }
        let ports = Ports::take_turns(fixed, &interrupt::is_raised).map_err(start_failed)?;
        self.ports = ports.ok_or(Setback::Interrupted)?;
        Ok(())
    }

    /// Zero if its address has no place for one.
    pub(super) fn free_port_for(&mut self, dependency: &Dependency) -> Result<u16, Setback> {
        if dependency.wants_a_free_port() {
            self.ports.take_free().map_err(start_failed)
        } else {
            Ok(0)
        }
    }

    /// Returns once the dependency is ready.
    pub(super) fn start_dependency(
        &mut self,
        index: usize,
        managed: &ManagedProcess,
        upstream: &Upstream,
        tls: Option<&Tls>,
    ) -> Result<(), Setback> {
        let name = self.recorder.plan.dependencies[index].name.clone();
        let owner = Owner::Dependency { name, first: self.services.is_empty() };
        let needed = Arc::new(AtomicBool::new(false));
        let on_exit = {
            let (recorder, owner, needed) = (self.recorder.clone(), owner.clone(), needed.clone());
            move |exit| {
                if needed.load(Ordering::SeqCst) {
                    note_early_exit(&recorder, &owner, exit, false);
                }
            }
        };
        let failed = |problem: String| {
            start_failed(Error::failed(format!("{owner} did not start: {problem}")))
        };
        let service = Service::spawn(managed, upstream, self.sinks(&owner), on_exit)
            .map_err(|error| failed(error.to_string()))?;
        let (dependency, base_url) = (index, upstream.to_string());
        let pid = service.pid();
        self.recorder.milestone(Milestone::DependencyStarted {
            dependency,
            base_url: base_url.clone(),
            pid,
        });
        let ready = service.wait_until_ready(managed, upstream, tls, &interrupt::is_raised);
        needed.store(ready == Ok(true), Ordering::SeqCst);
        self.services.push(Managed { service, index, owner: owner.clone(), needed });
        let [_, stderr] = owner.streams();
        if !ready.map_err(|error| failed(format!("{error} (see {})", stderr.file_name())))? {
            return Err(Setback::Interrupted);
        }
        // A query's values may be secrets.
        let path = managed.readiness_path.as_ref().and_then(|path| path.split('?').next());
        let readiness_path = path.map(str::to_owned);
        self.recorder.milestone(Milestone::DependencyReady {
            dependency,
            base_url,
            readiness_path,
        });
        Ok(())
    }

    /// The log hears of the command's end at once, and gets its output from [`Self::with_output`].
    pub(super) fn start_workload(
        &mut self,
        command: &CommandWorkload,
        chaos: &Chaos,
        heading: &Heading,
        on_end: impl FnOnce() + Send + 'static,
    ) -> Result<(), Error> {
        let planned = self.recorder.plan.dependencies.iter();
        let endpoints: Vec<_> = (planned.zip(&chaos.0.endpoints))
            .map(|(dependency, endpoint)| Endpoint {
                name: dependency.name.clone(),
                url: endpoint.url(),
                addr: endpoint.proxy,
            })
            .collect();
        let variables = Variables::for_workload(command, &endpoints, &heading.run_id);
        let recorder = Arc::clone(&self.recorder);
        let (announcing, announced) = std::sync::mpsc::channel::<()>();
        let on_exit = move |exit| {
            // A quick program must not end in the log before it has started there.
            _ = announced.recv();
            match exit {
                Exit::Code(code) => {
                    let (stdout, stderr) = Default::default();
                    recorder.workload_ended(WorkloadEnd::Exited { code, stdout, stderr });
                }
                Exit::Signal(signal) => recorder.workload_ended(WorkloadEnd::Signalled { signal }),
                Exit::Unknown => {
                    recorder.fail(Reason::InternalError, format!("the workload {exit}"))
                }
            }
            on_end();
        };
        let sinks = self.sinks(&Owner::Workload);
        let process = Process::spawn(&command.program, &variables, sinks, on_exit)?;
        self.recorder.milestone(Milestone::WorkloadStarted {
            name: heading.workload_name.clone(),
            pid: process.pid(),
        });
        drop(announcing);
        self.workload = Some(process);
        Ok(())
    }

    /// Ends the command, if it still runs, and all that it started.
    pub(super) fn stop_workload(&mut self) {
        if let Some(finished) = self.workload.take().map(Process::stop) {
            self.closed(&Owner::Workload, &finished);
            self.output = Some((finished.stdout.comparable(), finished.stderr.text()));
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
        for Managed { service, owner, needed, index } in &self.services {
            if needed.swap(false, Ordering::SeqCst)
                && let Some(exit) = service.exit()
            {
                note_early_exit(&self.recorder, owner, exit, self.was_missed(*index));
            }
        }
        while let Some(Managed { service, index, owner, .. }) = self.services.pop() {
            let finished = service.stop();
            self.closed(&owner, &finished);
            let exit_code = finished.exit.code();
            self.recorder.milestone(Milestone::DependencyStopped { dependency: index, exit_code });
        }
    }

    /// Whether a request found this dependency gone.
    fn was_missed(&self, dependency: usize) -> bool {
        self.recorder.read(|log| {
            let own = log
                .attempts
                .iter()
                .filter(|attempt| attempt.request.dependency == Some(dependency));
            let mut unsent = own
                .filter(|attempt| attempt.reach == Reach::NotSent)
                .filter_map(|attempt| attempt.failure());
            unsent.any(|failure| matches!(failure.kind, FailureKind::UpstreamBroke(_)))
        })
    }

    fn sinks(&self, owner: &Owner) -> Sinks {
        let [stdout, stderr] = owner.streams().map(|stream| self.watcher.sink(&stream));
        Sinks { stdout, stderr }
    }

    fn closed(&self, owner: &Owner, finished: &Finished) {
        let [stdout, stderr] = owner.streams();
        self.watcher.closed(&stdout, &finished.stdout);
        self.watcher.closed(&stderr, &finished.stderr);
    }
}

fn start_failed(error: Error) -> Setback {
    Setback::Failed(Reason::DependencyStartFailed, printable(&error.to_string()))
}

/// A dependency may finish its work and leave, but a crash spoils the experiment, and so does
/// leaving while it is needed: a wrapper script may turn a crash into status 0.
fn note_early_exit(recorder: &Recorder, owner: &Owner, exit: Exit, was_missed: bool) {
    if (was_missed || exit != Exit::Code(0)) && !interrupt::is_raised() {
        let [_, stderr] = owner.streams();
        let message = format!("{owner} {exit} during the run (see {})", stderr.file_name());
        recorder.fail(Reason::DependencyStartFailed, printable(&message));
    }
}
