//! What one run owns, and its teardown. `start` sets it up, and `workload` runs and watches that.
//!
//! The proxy has a thread of its own, so that a blocking workload cannot starve it, unless tokio's
//! clock is paused. Then it shares the workload's. The caller's thread is the watchdog.

mod start;
mod workload;

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};

use super::Chaos;
use super::programs::Programs;
use super::service::RunningService;
use crate::log::{Log, WorkloadEnd};
use crate::mock::{MockHost, RunningModel};
use crate::plan::Error;
use crate::proxy::{KeptPorts, Recorder};
use crate::report::Heading;
use crate::tolerances::THREAD_GRACE;
use crate::tracer::Tracer;
use crate::workload::worker::{OwnedRuntime, Worker};
use workload::Wakeup;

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
    /// Teardown is bounded: a short drain, the log freezes, and the mocks are verified.
    pub(super) fn finish(mut self) -> Result<Arc<Log>, Error> {
        if let Some(service) = &self.service {
            service.finish_calls();
        }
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
        if let Some(chaos) = &self.chaos {
            chaos.0.proxy.stop_listening();
        }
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
        if let Some(tracer) = &self.tracer {
            tracer.stop();
        }
    }
}
