//! The mocks, proxies and threads of one run.
//!
//! On the real clock the proxy has a thread of its own, so that a blocking workload cannot starve
//! it. On the virtual clock it shares the workload's. The caller's thread is the watchdog.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use super::chaos::{Endpoint, Shared};
use super::{Chaos, Dependency, Workload};
use crate::log::{Log, Milestone, WorkloadEnd};
use crate::mock::{MockHost, MockSource};
use crate::plan::{Clock, Error, Plan, Reason, Scheme, Upstream};
use crate::proxy::tls::Tls;
use crate::proxy::{self, Hooks, Recorder, Route, RunClock};

/// How long teardown waits for a thread that has been told to end.
const THREAD_GRACE: Duration = Duration::from_secs(2);

/// What wakes the watchdog.
enum Signal {
    WorkloadEnded,
    Stop,
}

pub(super) struct Rig {
    recorder: Arc<Recorder>,
    /// None if set-up failed.
    chaos: Option<Chaos>,
    /// The paused runtime that the proxy is on, until the workload takes it.
    paused: Option<OwnedRuntime>,
    threads: Vec<Worker>,
    signals: (Sender<Signal>, Receiver<Signal>),
}

/// Set-up failed. A bad plan is an error, and anything else is a finding.
enum Setback {
    Invalid(Error),
    Failed(Reason, String),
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
    ) -> Result<Self, Error> {
        let signals = mpsc::channel();
        let stop = signals.0.clone();
        let hooks =
            Hooks { on_entry: None, on_stop: Box::new(move || _ = stop.send(Signal::Stop)) };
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
        let mut rig = Self { recorder, chaos: None, paused: None, threads: Vec::new(), signals };
        let started = runtime
            .map_err(proxy_failed)
            .and_then(|runtime| rig.raise(runtime, dependencies, params));
        match started {
            Ok(()) => {}
            Err(Setback::Failed(reason, message)) => rig.recorder.fail(reason, message),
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
        let mut endpoints = Vec::new();
        for (index, dependency) in dependencies.into_iter().enumerate() {
            let (route, mock) = open(index, dependency)?;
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

    pub(super) fn recorder(&self) -> &Recorder {
        &self.recorder
    }

    pub(super) fn chaos(&self) -> Option<&Chaos> {
        self.chaos.as_ref()
    }

    /// Returns when the workload has ended, or has been given up on.
    pub(super) fn run(&mut self, workload: &Workload, name: &str) {
        let Some(chaos) = self.chaos.clone() else { return };
        self.recorder.milestone(Milestone::WorkloadStarted {
            name: name.to_owned(),
            pid: std::process::id(),
        });
        let worker = match self.spawn(workload, chaos, name) {
            Ok(worker) => worker,
            Err(cause) => {
                return self.recorder.fail(
                    Reason::WorkloadSpawnFailed,
                    format!("the workload could not be started: {cause}"),
                );
            }
        };
        let end = match self.signals.1.recv_timeout(self.recorder.plan.timeout) {
            Ok(Signal::WorkloadEnded) => return self.threads.push(worker),
            Ok(Signal::Stop) => WorkloadEnd::Stopped,
            Err(_) => WorkloadEnd::TimedOut,
        };
        // An async workload is dropped at its next await. A thread that is stuck is left behind.
        self.recorder.workload_ended(end);
        worker.wait(Duration::from_millis(100));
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
            Workload::Command(_) => Err(io::Error::other("commands are not wired in")),
        }
    }

    /// Teardown is bounded: a short drain, the log freezes, and the mocks are verified.
    pub(super) fn finish(mut self) -> Result<Arc<Log>, Error> {
        self.threads.drain(..).for_each(|worker| worker.wait(THREAD_GRACE));
        self.recorder.freeze();
        let endpoints = self.chaos.iter().flat_map(|chaos| &chaos.0.endpoints);
        let mocks = endpoints.filter_map(|endpoint| endpoint.mock.as_ref());
        self.recorder.finish(mocks.flat_map(MockHost::unmet_expectations).collect())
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

/// Starts whatever stands behind a dependency's proxy.
fn open(index: usize, dependency: Dependency) -> Result<(Route, Option<MockHost>), Setback> {
    if let Some(upstream) = dependency.address(0)? {
        let tls = (upstream.scheme == Scheme::Https)
            .then(|| Tls::new(dependency.ca_file.as_deref()))
            .transpose()?;
        return Ok((Route { dependency: index, upstream, tls, mocked: false }, None));
    }
    let host =
        MockHost::start(dependency.mocks.map(MockSource::build).transpose()?).map_err(|cause| {
            Setback::Failed(
                Reason::DependencyStartFailed,
                format!("the mock server could not start: {cause}"),
            )
        })?;
    let upstream = Upstream::parse(&host.server().uri())?;
    Ok((Route { dependency: index, upstream, tls: None, mocked: true }, Some(host)))
}

/// A runtime that may be dropped anywhere, and does not wait for a blocking task that is stuck.
struct OwnedRuntime(Option<Runtime>);

impl OwnedRuntime {
    fn new(runtime: Runtime) -> Self {
        Self(Some(runtime))
    }

    fn get(&self) -> &Runtime {
        self.0.as_ref().expect("only `drop` takes the runtime")
    }
}

impl Drop for OwnedRuntime {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

/// A thread that can be waited for with a deadline.
struct Worker {
    thread: JoinHandle<()>,
    /// Disconnects when the work is done.
    done: Receiver<()>,
}

impl Worker {
    fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        /// As much as a program's main thread has, since a debug build's futures are large.
        const STACK_SIZE: usize = 8 * 1024 * 1024;
        let (working, done) = mpsc::channel();
        let thread = thread::Builder::new()
            .name(name.replace('\0', ""))
            .stack_size(STACK_SIZE)
            .spawn(move || {
                work();
                drop(working);
            })?;
        Ok(Self { thread, done })
    }

    fn wait(self, patience: Duration) {
        if self.done.recv_timeout(patience) == Err(RecvTimeoutError::Disconnected) {
            _ = self.thread.join();
        }
    }
}
