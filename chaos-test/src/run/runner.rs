//! The start, the workload and the teardown of one run.
//!
//! The proxy has a thread of its own, so that a blocking workload cannot starve it, unless tokio's
//! clock is paused. Then it shares the workload's. The caller's thread is the watchdog.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::runtime::Builder;

use super::chaos::RunState;
use super::interception::{Interception, network_for};
use super::jumps::{require_a_tracer, start_tracer};
use super::lives::Lives;
use super::programs::Programs;
use super::proxies::Proxies;
use super::service::RunningService;
use super::setup_error::{SetupError, proxy_failed};
use super::{Chaos, Dependency, Watcher, Workload, interrupt};
use crate::log::{AttemptId, Log, Milestone, WorkloadEnd};
use crate::mock::{MockHost, RunningModel};
use crate::plan::{CommandWorkload, Error, Plan, Program, Reason, Timing, WorkloadFault};
use crate::proxy::{
    ClockGuard, Hooks, IdleChecks, KeptPorts, Recorder, RunClock, StoppableWorkload, descriptors,
};
use crate::report::{Heading, printable};
use crate::tolerances::{THREAD_GRACE, TIME_TO_STOP};
use crate::tracer::Tracer;
use crate::workload::process::{Captured, Sink, StoppedProcess, Stream, obstacle_to_interrupts};
use crate::workload::worker::{OwnedRuntime, Worker};

/// How often the watchdog looks for an interrupt.
const INTERRUPT_CHECK: Duration = Duration::from_millis(25);

/// What wakes the watchdog.
enum Wakeup {
    WorkloadEnded,
    Stop,
    /// It is to be carried out on a command.
    Fault(WorkloadFault, ClockGuard),
}

impl StoppableWorkload for Sender<Wakeup> {
    fn obstacle(&self, fault: WorkloadFault) -> Option<&'static str> {
        (fault == WorkloadFault::Cancelled).then(obstacle_to_interrupts).flatten()
    }

    fn stop(&self, fault: WorkloadFault, _: AttemptId, clock: ClockGuard) {
        _ = self.send(Wakeup::Fault(fault, clock));
    }
}

pub(super) struct Runner {
    pub(super) recorder: Arc<Recorder>,
    pub(super) heading: Heading,
    /// It is dropped first, since it uses the ports and folders of `programs`.
    service: Option<RunningService>,
    programs: Programs,
    /// The scripted models, each with the index of its dependency.
    models: Vec<(usize, Arc<RunningModel>)>,
    /// A command's stdout and stderr, which are whole only once all that it started has ended.
    output: Option<(String, String)>,
    /// The arguments and variables of the run's programs, any of which may be a secret.
    given_text: Vec<String>,
    /// None if set-up failed.
    pub(super) chaos: Option<Chaos>,
    /// The paused runtime that the proxy is on, until the workload takes it.
    paused: Option<OwnedRuntime>,
    /// Set if programs are on the virtual clock.
    tracer: Option<Tracer>,
    threads: Vec<Worker>,
    /// A workload that was told to stop, and has not.
    stuck: Option<Worker>,
    ports: Option<Arc<KeptPorts>>,
    waker: Sender<Wakeup>,
    wakeups: Receiver<Wakeup>,
}

impl Runner {
    /// Starts all but the workload. Only an invalid plan is an error; other failures are logged.
    pub(super) fn start(
        plan: &Arc<Plan>,
        dependencies: Vec<Dependency>,
        params: Value,
        heading: Heading,
        watcher: Arc<dyn Watcher>,
        command: Option<&CommandWorkload>,
        ports: Option<Arc<KeptPorts>>,
    ) -> Result<Self, Error> {
        descriptors::raise_limit(descriptors::FOR_A_RUN);
        require_a_tracer(plan)?;
        let network = network_for(plan, command.is_some())?;
        watcher.begin(&heading);
        let (waker, wakeups) = mpsc::channel();
        let hooks = {
            let (watcher, heading, waker) = (Arc::clone(&watcher), heading.clone(), waker.clone());
            let on_entry = move |plan: &_, log: &_, at| watcher.entry(&heading, plan, log, at);
            let on_stop = move || _ = waker.send(Wakeup::Stop);
            Hooks { on_entry: Box::new(on_entry), on_stop: Box::new(on_stop) }
        };
        let is_paused = plan.timing() == Timing::Paused;
        let (mut builder, idle_checks) = (Builder::new_current_thread(), IdleChecks::default());
        if is_paused {
            let checks = idle_checks.clone();
            builder.start_paused(true).on_thread_park(move || checks.run());
        }
        let runtime = OwnedRuntime::build(&mut builder);
        let clock = match &runtime {
            Ok(runtime) if is_paused => RunClock::of_paused(runtime.get().handle(), idle_checks),
            _ if plan.timing() == Timing::Traced => RunClock::traced(),
            _ => RunClock::real(),
        };
        let recorder = Recorder::new(Arc::clone(plan), clock, network, hooks, watcher.transcript());
        recorder.lock().milestone(Milestone::RunStarted);
        let programs = Programs::new(Arc::clone(&recorder), watcher);
        let (output, chaos, paused, tracer, threads, stuck) = Default::default();
        let mut runner = Self {
            recorder,
            heading,
            service: None,
            programs,
            models: Vec::new(),
            output,
            given_text: Vec::new(),
            chaos,
            paused,
            tracer,
            threads,
            stuck,
            ports,
            waker,
            wakeups,
        };
        let started = runtime
            .map_err(proxy_failed)
            .and_then(|runtime| runner.set_up(runtime, dependencies, params, command));
        let recorder = &runner.recorder;
        match started {
            Ok(()) => {}
            Err(SetupError::Failed(reason, message)) => recorder.lock().fail(reason, message),
            Err(SetupError::Interrupted) => {
                recorder.lock().workload_ended(WorkloadEnd::Interrupted)
            }
            Err(SetupError::Invalid(error)) => return Err(error),
        }
        Ok(runner)
    }

    fn set_up(
        &mut self,
        runtime: OwnedRuntime,
        dependencies: Vec<Dependency>,
        params: Value,
        command: Option<&CommandWorkload>,
    ) -> Result<(), SetupError> {
        self.programs.lock_fixed_ports(&dependencies)?;
        let programs = dependencies.iter().filter_map(Dependency::program);
        let programs = programs.chain(self.recorder.plan.service.as_ref().map(|it| &it.0.program));
        self.given_text =
            programs.chain(command.map(|it| &it.program)).flat_map(Program::given_text).collect();
        let mut proxies = Proxies::new(&self.recorder, &mut self.programs, command);
        for dependency in dependencies {
            proxies.listen(dependency, command.is_some(), self.ports.as_deref(), &runtime)?;
        }
        proxies.serve_stdio(&runtime)?;
        let plan = &self.recorder.plan;
        let interception = plan.intercepts().then(|| {
            let _entered = runtime.get().enter();
            let programs =
                (command.is_some() || plan.service.is_some()).then_some(&mut *proxies.programs);
            Interception::start(&proxies.proxy, self.ports.as_deref(), programs)
        });
        let interception = interception.transpose()?;
        self.tracer = start_tracer(&self.recorder)?;
        if self.recorder.clock.is_paused() {
            self.paused = Some(runtime);
        } else {
            let recorder = Arc::clone(&self.recorder);
            let until_drained = async move {
                recorder.workload_is_over().await;
                recorder.drain().await;
            };
            let serve = watched(&self.tracer, true, move || runtime.get().block_on(until_drained));
            self.threads.push(Worker::spawn("chaos-test proxy", serve).map_err(proxy_failed)?);
        }
        proxies.start_managed()?;
        let Proxies { proxy, addresses, mock_hosts, models, .. } = proxies;
        self.models = models;
        let (service_url, tracer) = (None, self.tracer.clone());
        let mut state =
            RunState { proxy, addresses, mock_hosts, interception, service_url, tracer, params };
        state.tell_the_tracer();
        if let Some(service) = &self.recorder.plan.service {
            let variables = state.agent_variables(command, &self.heading.run_id);
            let started =
                RunningService::start(service, variables, &self.recorder, &mut self.programs)?;
            state.service_url = Some(self.service.insert(started).url.clone());
        }
        self.chaos = Some(Chaos(Arc::new(state)));
        Ok(())
    }

    fn has_lost_its_service(&self) -> bool {
        self.service.is_some() && !self.recorder.is_running()
    }

    /// Returns when the workload has ended, or has been given up on.
    pub(super) fn run(&mut self, workload: &Workload) {
        let Some(chaos) = self.chaos.clone() else { return };
        if interrupt::is_raised() {
            return self.recorder.lock().workload_ended(WorkloadEnd::Interrupted);
        }
        if self.has_lost_its_service() {
            return self.recorder.lock().workload_ended(WorkloadEnd::Stopped);
        }
        let (recorder, waker) = (Arc::clone(&self.recorder), self.waker.clone());
        let report = move |end| {
            recorder.lock().workload_ended(end);
            _ = waker.send(Wakeup::WorkloadEnded);
        };
        let started = match workload.clone() {
            Workload::Command(command) => self.run_command(&command, &chaos),
            Workload::Blocking(function) => self.run_function(move || report(function(chaos))),
            Workload::Async(function) => self.workload_runtime().and_then(|runtime| {
                let (recorder, lives) = (Arc::clone(&self.recorder), Lives::new(&self.recorder));
                let work = async move || {
                    report(tokio::select! {
                        biased;
                        () = recorder.workload_is_over() => WorkloadEnd::Stopped,
                        end = lives.run(|| function(chaos.clone())) => end,
                    });
                    if recorder.clock.is_paused() {
                        recorder.drain().await;
                    }
                };
                self.run_function(move || runtime.get().block_on(work()))
            }),
        };
        if let Err(cause) = started {
            let message = format!("the workload did not start: {}", printable(&cause.to_string()));
            self.recorder.lock().fail(Reason::WorkloadSpawnFailed, message);
        }
    }

    /// A command that a fault kills is run again. The logs get every life's output, and the checks
    /// only the last one's.
    fn run_command(&mut self, command: &CommandWorkload, chaos: &Chaos) -> io::Result<()> {
        self.recorder.workload.set(self.waker.clone());
        let (deadline, streams) =
            (Instant::now() + self.recorder.plan.timeout, Stream::of_workload());
        let sinks = self.programs.sinks(&streams);
        let (mut stdout, mut stderr) = (Captured::default(), Captured::default());
        let mut restart = self.recorder.clock.hold();
        loop {
            let life = self.run_one_life(command, chaos, sinks.clone(), deadline, &mut restart)?;
            self.output = Some((life.stdout.comparable(), life.stderr.text()));
            stdout.append(life.stdout);
            stderr.append(life.stderr);
            let is_held_back = self.recorder.lock().held_back_end().is_some();
            if is_held_back
                || self.recorder.read(|log| log.workload.is_some() || log.run_error.is_some())
            {
                break;
            }
            // Other requests of the life that is over may have got the fault too.
            if self.wakeups.try_iter().any(|wakeup| matches!(wakeup, Wakeup::Stop)) {
                self.recorder.lock().workload_ended(WorkloadEnd::Stopped);
                break;
            }
        }
        self.programs.closed(&streams, [&stdout, &stderr]);
        Ok(())
    }

    /// `restart` holds a virtual clock from the end of one life to the start of the next.
    fn run_one_life(
        &self,
        command: &CommandWorkload,
        chaos: &Chaos,
        sinks: [Sink; 2],
        deadline: Instant,
        restart: &mut ClockGuard,
    ) -> io::Result<StoppedProcess> {
        let (waker, is_killed) = (self.waker.clone(), Arc::new(AtomicBool::new(false)));
        let on_end = move || _ = waker.send(Wakeup::WorkloadEnded);
        let (variables, killed) =
            (chaos.0.agent_variables(Some(command), &self.heading.run_id), Arc::clone(&is_killed));
        let process = (self.programs)
            .start_workload(command, &variables, &self.heading, sinks, killed, on_end)
            .map_err(io::Error::other)?;
        *restart = ClockGuard::default();
        while let Wakeup::Fault(fault, hold) = self.watch(deadline) {
            if fault == WorkloadFault::Killed {
                *restart = hold;
                is_killed.store(true, Ordering::SeqCst);
                process.kill();
                break;
            }
            process.interrupt();
        }
        Ok(process.stop())
    }

    fn workload_runtime(&mut self) -> io::Result<OwnedRuntime> {
        match (self.paused.take(), self.recorder.plan.worker_threads) {
            (Some(paused), _) => Ok(paused),
            (None, Some(count)) => {
                OwnedRuntime::build(Builder::new_multi_thread().worker_threads(count as usize))
            }
            (None, None) => OwnedRuntime::build(&mut Builder::new_current_thread()),
        }
    }

    pub(super) fn log_function_start(&self) {
        let (name, pid) = (self.heading.workload_name.clone(), std::process::id());
        self.recorder.lock().milestone(Milestone::WorkloadStarted { name, pid });
    }

    fn run_function(&mut self, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
        self.log_function_start();
        let worker =
            Worker::spawn(&self.heading.workload_name, watched(&self.tracer, false, work))?;
        match self.watch(Instant::now() + self.recorder.plan.timeout) {
            Wakeup::WorkloadEnded => self.threads.push(worker),
            // An async workload is dropped at its next await. A stuck thread is left behind.
            _ if worker.ends_within(TIME_TO_STOP) => worker.wait(TIME_TO_STOP),
            _ => self.stuck = Some(worker),
        }
        Ok(())
    }

    /// Waits for the workload's end, for a fault on it, or for a reason to stop it, which is logged.
    fn watch(&self, deadline: Instant) -> Wakeup {
        let end = loop {
            let left = deadline.saturating_duration_since(Instant::now());
            match self.wakeups.recv_timeout(left.min(INTERRUPT_CHECK)) {
                Ok(Wakeup::Stop) => break WorkloadEnd::Stopped,
                Ok(wakeup) => return wakeup,
                Err(_) if interrupt::is_raised() => break WorkloadEnd::Interrupted,
                Err(_) if left <= INTERRUPT_CHECK => break WorkloadEnd::TimedOut,
                Err(_) => {}
            }
        };
        self.recorder.lock().workload_ended(end);
        Wakeup::Stop
    }

    /// Teardown is bounded: a short drain, the log freezes, and the mocks are verified.
    pub(super) fn finish(mut self) -> Result<Arc<Log>, Error> {
        self.service.iter().for_each(RunningService::finish_calls);
        for worker in self.threads.drain(..) {
            worker.wait(THREAD_GRACE);
        }
        self.recorder.lock().freeze();
        let last_output = self.service.take().map(|service| service.stop(&self.programs));
        self.programs.stop_dependencies();
        self.pass_ports_on();
        let hosts = self.chaos.iter().flat_map(|chaos| &chaos.0.mock_hosts).flatten();
        let unmet = hosts.flat_map(MockHost::unmet_expectations);
        let scripts = self.models.iter().map(|(index, model)| (*index, model.script_use()));
        let mut log = self.recorder.lock().finish(unmet.collect(), scripts.collect())?;
        if !self.given_text.is_empty() || last_output.is_some() {
            let log = Arc::make_mut(&mut log);
            log.service.last_output = last_output.unwrap_or_default();
            log.command_secrets = std::mem::take(&mut self.given_text);
        }
        if let Some(output) = self.output.take()
            && let Some((_, WorkloadEnd::Exited { stdout, stderr, .. })) =
                &mut Arc::make_mut(&mut log).workload
        {
            (*stdout, *stderr) = output;
        }
        Ok(log)
    }

    fn pass_ports_on(&self) {
        let Some(ports) = &self.ports else { return };
        self.chaos.iter().for_each(|chaos| chaos.0.proxy.stop_listening());
        // A thread that goes on retrying would send its requests into the next run.
        if self.stuck.as_ref().is_some_and(|worker| !worker.ends_within(THREAD_GRACE)) {
            ports.give_up();
        }
    }
}

/// Work for a thread that must be asleep too before traced programs' time may jump.
fn watched<Work: FnOnce()>(
    tracer: &Option<Tracer>,
    is_an_event_loop: bool,
    work: Work,
) -> impl FnOnce() + use<Work> {
    let tracer = tracer.clone();
    move || match tracer {
        Some(tracer) => tracer.watch_during(is_an_event_loop, work),
        None => work(),
    }
}

/// Whatever went wrong, neither the proxy's thread nor the tracer's must wait for ever.
impl Drop for Runner {
    fn drop(&mut self) {
        self.recorder.lock().freeze();
        self.tracer.iter().for_each(Tracer::stop);
    }
}
