//! The mocks, proxies and threads of one run.
//!
//! On the real clock the proxy has a thread of its own, so that a blocking workload cannot starve
//! it. On the virtual clock it shares the workload's. The caller's thread is the watchdog.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::runtime::Builder;

use super::chaos::{Endpoint, Shared};
#[cfg(feature = "scenarios")]
use super::programs::Programs;
use super::worker::{OwnedRuntime, Worker};
use super::{Chaos, Dependency, Watcher, Workload, interrupt};
use crate::log::{Log, Milestone, WorkloadEnd};
use crate::mock::{Handlers, MockHost};
use crate::plan::{Clock, Error, Plan, Reason, Scheme, Upstream};
use crate::proxy::{self, Hooks, Recorder, Route, RunClock};
use crate::report::{Heading, printable};
use crate::tls::Tls;

/// How long teardown waits for a thread that has been told to end.
const THREAD_GRACE: Duration = Duration::from_secs(2);
/// How often the watchdog looks for an interrupt.
const INTERRUPT_CHECK: Duration = Duration::from_millis(25);

/// What wakes the watchdog.
enum Signal {
    WorkloadEnded,
    Stop,
}

pub(super) struct Rig {
    recorder: Arc<Recorder>,
    heading: Heading,
    #[cfg(feature = "scenarios")]
    programs: Programs,
    /// None if set-up failed.
    chaos: Option<Chaos>,
    /// The paused runtime that the proxy is on, until the workload takes it.
    paused: Option<OwnedRuntime>,
    threads: Vec<Worker>,
    signals: (Sender<Signal>, Receiver<Signal>),
}

/// Set-up failed. A bad plan is an error, and anything else is a finding.
pub(super) enum Setback {
    Invalid(Error),
    Failed(Reason, String),
    #[cfg(feature = "scenarios")]
    Interrupted,
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Invalid(error)
    }
}

impl Rig {
    pub(super) fn start(
        plan: Arc<Plan>,
        dependencies: Vec<Dependency>,
        params: &Value,
        heading: Heading,
        watcher: Arc<dyn Watcher>,
    ) -> Result<Self, Error> {
        watcher.begin(&heading);
        let signals = mpsc::channel();
        let stop = signals.0.clone();
        let on_entry = {
            let (watcher, heading) = (Arc::clone(&watcher), heading.clone());
            move |plan: &Plan, log: &Log, index| watcher.entry(&heading, plan, log, index)
        };
        let hooks = Hooks {
            on_entry: Some(Box::new(on_entry)),
            on_stop: Box::new(move || _ = stop.send(Signal::Stop)),
        };
        let is_virtual = plan.clock == Clock::Virtual;
        let runtime = Builder::new_current_thread()
            .enable_all()
            .start_paused(is_virtual)
            .build()
            .map(OwnedRuntime::new);
        let clock = match &runtime {
            Ok(runtime) if is_virtual => RunClock::of_paused(runtime.get().handle()),
            _ => RunClock::real(),
        };
        let recorder = Recorder::new(plan, clock, hooks);
        recorder.milestone(Milestone::RunStarted);
        let mut rig = Self {
            #[cfg(feature = "scenarios")]
            programs: Programs::new(Arc::clone(&recorder), watcher),
            recorder,
            heading,
            chaos: None,
            paused: None,
            threads: Vec::new(),
            signals,
        };
        let started = runtime
            .map_err(proxy_failed)
            .and_then(|runtime| rig.raise(runtime, dependencies, params));
        match started {
            Ok(()) => {}
            Err(Setback::Failed(reason, message)) => rig.recorder.fail(reason, message),
            #[cfg(feature = "scenarios")]
            Err(Setback::Interrupted) => rig.recorder.workload_ended(WorkloadEnd::Interrupted),
            Err(Setback::Invalid(error)) => return Err(error),
        }
        Ok(rig)
    }

    fn raise(
        &mut self,
        runtime: OwnedRuntime,
        dependencies: Vec<Dependency>,
        params: &Value,
    ) -> Result<(), Setback> {
        #[cfg(feature = "scenarios")]
        self.programs.take_turns(&dependencies)?;
        let mut endpoints = Vec::new();
        for (index, dependency) in dependencies.into_iter().enumerate() {
            let (route, mock) = self.open(index, dependency)?;
            let upstream_url = route.upstream.to_string();
            let proxy = {
                let _entered = runtime.get().enter();
                proxy::listen(&self.recorder, route).map_err(proxy_failed)?
            };
            let endpoint = Endpoint {
                proxy,
                transport: self.recorder.plan.dependencies[index].transport,
                mock,
            };
            self.recorder.milestone(Milestone::InjectorStarted {
                dependency: index,
                proxy_url: endpoint.url(),
                upstream_url,
            });
            endpoints.push(endpoint);
        }
        if self.recorder.clock.is_virtual() {
            self.paused = Some(runtime);
        } else {
            let recorder = Arc::clone(&self.recorder);
            let serve = move || {
                runtime.get().block_on(async {
                    recorder.workload_is_over().await;
                    recorder.drain().await;
                });
            };
            self.threads.push(Worker::spawn("chaos-test proxy", serve).map_err(proxy_failed)?);
        }
        let recorder = Arc::clone(&self.recorder);
        self.chaos = Some(Chaos(Arc::new(Shared { recorder, endpoints, params: params.clone() })));
        Ok(())
    }

    /// Starts whatever stands behind a dependency's proxy.
    fn open(
        &mut self,
        index: usize,
        dependency: Dependency,
    ) -> Result<(Route, Option<MockHost>), Setback> {
        #[cfg(feature = "scenarios")]
        let free_port = self.programs.free_port_for(&dependency)?;
        #[cfg(not(feature = "scenarios"))]
        let free_port = 0;
        let Some(upstream) = dependency.address(free_port)? else {
            return open_mock(index, dependency);
        };
        let tls = (upstream.scheme == Scheme::Https)
            .then(|| Tls::new(dependency.ca_file.as_deref()))
            .transpose()?;
        #[cfg(feature = "scenarios")]
        if let Some(managed) = &dependency.managed {
            self.programs.start_dependency(index, managed, &upstream, tls.as_ref())?;
        }
        Ok((Route { dependency: index, upstream, tls, mocked: false }, None))
    }

    pub(super) fn recorder(&self) -> &Recorder {
        &self.recorder
    }

    pub(super) fn chaos(&self) -> Option<&Chaos> {
        self.chaos.as_ref()
    }

    /// Returns when the workload has ended, or has been given up on.
    pub(super) fn run(&mut self, workload: &Workload) {
        let Some(chaos) = self.chaos.clone() else { return };
        if interrupt::is_raised() {
            return self.recorder.workload_ended(WorkloadEnd::Interrupted);
        }
        let started = match workload {
            #[cfg(feature = "scenarios")]
            Workload::Command(command) => self.run_command(command, &chaos),
            _ => self.run_function(workload, chaos).map_err(|cause| cause.to_string()),
        };
        if let Err(cause) = started {
            let message = format!("the workload did not start: {}", printable(&cause));
            self.recorder.fail(Reason::WorkloadSpawnFailed, message);
        }
    }

    #[cfg(feature = "scenarios")]
    fn run_command(
        &mut self,
        command: &crate::plan::CommandWorkload,
        chaos: &Chaos,
    ) -> Result<(), String> {
        let signal = self.signals.0.clone();
        let on_end = move || _ = signal.send(Signal::WorkloadEnded);
        let started = self.programs.start_workload(command, chaos, &self.heading, on_end);
        started.map_err(|error| error.to_string())?;
        self.watch();
        self.programs.stop_workload();
        Ok(())
    }

    fn run_function(&mut self, workload: &Workload, chaos: Chaos) -> io::Result<()> {
        let name = self.heading.workload_name.clone();
        self.recorder
            .milestone(Milestone::WorkloadStarted { name: name.clone(), pid: std::process::id() });
        let worker = self.spawn(workload, chaos, &name)?;
        match self.watch() {
            true => self.threads.push(worker),
            // An async workload is dropped at its next await. A thread that is stuck is left behind.
            false => worker.wait(Duration::from_millis(100)),
        }
        Ok(())
    }

    /// Waits for the workload's end or for a reason to end it, and says whether it ended by itself.
    fn watch(&self) -> bool {
        let deadline = Instant::now() + self.recorder.plan.timeout;
        let end = loop {
            let left = deadline.saturating_duration_since(Instant::now());
            match self.signals.1.recv_timeout(left.min(INTERRUPT_CHECK)) {
                Ok(Signal::WorkloadEnded) => return true,
                Ok(Signal::Stop) => break WorkloadEnd::Stopped,
                Err(_) if interrupt::is_raised() => break WorkloadEnd::Interrupted,
                Err(_) if left <= INTERRUPT_CHECK => break WorkloadEnd::TimedOut,
                Err(_) => {}
            }
        };
        self.recorder.workload_ended(end);
        false
    }

    fn spawn(&mut self, workload: &Workload, chaos: Chaos, name: &str) -> io::Result<Worker> {
        let (recorder, signal) = (Arc::clone(&self.recorder), self.signals.0.clone());
        let report = move |recorder: &Recorder, end| {
            recorder.workload_ended(end);
            _ = signal.send(Signal::WorkloadEnded);
        };
        match workload.clone() {
            Workload::Blocking(function) => {
                Worker::spawn(name, move || report(&recorder, function(chaos)))
            }
            Workload::Async(function) => {
                let runtime = match (self.paused.take(), self.recorder.plan.worker_threads) {
                    (Some(paused), _) => paused,
                    (None, Some(count)) => OwnedRuntime::new(
                        Builder::new_multi_thread()
                            .worker_threads(count as usize)
                            .enable_all()
                            .build()?,
                    ),
                    (None, None) => {
                        OwnedRuntime::new(Builder::new_current_thread().enable_all().build()?)
                    }
                };
                Worker::spawn(name, move || {
                    runtime.get().block_on(async {
                        let end = tokio::select! {
                            biased;
                            () = recorder.workload_is_over() => WorkloadEnd::Stopped,
                            end = function(chaos) => end,
                        };
                        report(&recorder, end);
                        if recorder.clock.is_virtual() {
                            recorder.drain().await;
                        }
                    });
                })
            }
            #[cfg(feature = "scenarios")]
            Workload::Command(_) => unreachable!("a command is no function"),
        }
    }

    /// Teardown is bounded: a short drain, the log freezes, and the mocks are verified.
    pub(super) fn finish(mut self) -> Result<Arc<Log>, Error> {
        self.threads.drain(..).for_each(|worker| worker.wait(THREAD_GRACE));
        self.recorder.freeze();
        #[cfg(feature = "scenarios")]
        self.programs.stop_dependencies();
        let endpoints = self.chaos.iter().flat_map(|chaos| &chaos.0.endpoints);
        let mocks = endpoints.filter_map(|endpoint| endpoint.mock.as_ref());
        let log = self.recorder.finish(mocks.flat_map(MockHost::unmet_expectations).collect());
        #[cfg(feature = "scenarios")]
        let log = log.map(|log| self.programs.with_output(log));
        log
    }
}

/// Whatever went wrong, the proxy's thread must not wait for ever.
impl Drop for Rig {
    fn drop(&mut self) {
        self.recorder.freeze();
    }
}

fn proxy_failed(cause: io::Error) -> Setback {
    Setback::Failed(Reason::ProxyStartFailed, format!("the proxy could not start: {cause}"))
}

fn open_mock(index: usize, dependency: Dependency) -> Result<(Route, Option<MockHost>), Setback> {
    let host = MockHost::start(Handlers::new(dependency.mocks)?).map_err(|cause| {
        Setback::Failed(
            Reason::DependencyStartFailed,
            format!("the mock server could not start: {cause}"),
        )
    })?;
    let upstream = Upstream::plain_http(*host.server().address());
    Ok((Route { dependency: index, upstream, tls: None, mocked: true }, Some(host)))
}
