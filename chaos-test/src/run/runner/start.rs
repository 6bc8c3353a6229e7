//! Sets a run up: its clock, its log, its dependencies and proxies, and its service.

use std::sync::{Arc, mpsc};

use serde_json::Value;
use tokio::runtime::Builder;

use super::{Runner, Wakeup, watched};
use crate::log::{Milestone, WorkloadEnd};
use crate::plan::{CommandWorkload, Error, Plan, Program, Timing};
use crate::proxy::{Hooks, IdleChecks, KeptPorts, Recorder, RunClock, descriptors};
use crate::report::Heading;
use crate::run::chaos::RunState;
use crate::run::interception::{Interception, network_for};
use crate::run::jumps::{require_a_tracer, start_tracer};
use crate::run::programs::Programs;
use crate::run::proxies::Proxies;
use crate::run::service::RunningService;
use crate::run::setup_error::{SetupError, proxy_failed};
use crate::run::{Chaos, Dependency, Watcher};
use crate::workload::worker::{OwnedRuntime, Worker};

impl Runner {
    /// Starts all but the workload. Only an invalid plan is an error; other failures are logged.
    pub(in crate::run) fn start(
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
}
