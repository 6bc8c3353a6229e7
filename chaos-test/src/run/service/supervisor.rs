//! The thread that owns a service's process, starts it again after a kill, and logs how it ends.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::lock::lock;
use crate::log::{Milestone, ServiceEnd, WorkloadEnd};
use crate::plan::{ManagedProcess, Reason, Upstream};
use crate::proxy::{ClockGuard, Recorder};
use crate::report::printable;
use crate::run::interrupt;
use crate::tolerances::FIRST_PROBE_TIMEOUT;
use crate::workload::process::{Captured, Exit, Process, Sink, Stream, Variables, server};

#[derive(Default)]
pub(super) struct Shared {
    /// A fault has asked for it.
    pub(super) is_to_be_killed: AtomicBool,
    /// The run is over.
    pub(super) is_unwanted: AtomicBool,
    pub(super) times_ready: AtomicUsize,
    /// Holds a virtual clock from the fault that kills it until it has been started again.
    pub(super) restart: Mutex<Option<ClockGuard>>,
}

pub(super) enum Order {
    /// A flag is set, or the process has ended.
    Wake,
    /// The sender is dropped once the service is known to serve, or its end is logged.
    Check(Sender<()>),
}

pub(super) struct Supervisor {
    pub(super) managed: ManagedProcess,
    pub(super) address: Upstream,
    pub(super) variables: Variables,
    pub(super) sinks: [Sink; 2],
    pub(super) recorder: Arc<Recorder>,
    pub(super) shared: Arc<Shared>,
    pub(super) waker: Sender<Order>,
    pub(super) inbox: Receiver<Order>,
}

/// Why one life of the service is over.
enum Outcome {
    Killed,
    /// It exited with this code before it was ever ready, which is logged with its stderr.
    GaveUp(i32),
    /// The log has all that there is to say.
    Over,
}

pub(super) fn did_not_start(cause: impl Display) -> String {
    printable(&format!("the service did not start: {cause}"))
}

impl Supervisor {
    /// Gives the stdout and stderr of all its lives.
    pub(super) fn run(self) -> [Captured; 2] {
        let [mut stdout, mut stderr] = <[Captured; 2]>::default();
        // A kill must not lose a check, which the next life answers.
        let mut checks = Vec::new();
        while let Some(process) = self.spawn() {
            lock(&self.shared.restart).take();
            let outcome = self.start(&process).unwrap_or_else(|| self.serve(&process, &mut checks));
            if matches!(outcome, Outcome::Killed) {
                process.kill();
            }
            let stopped = process.stop();
            // The life that is over may have had the fault on several requests.
            self.shared.is_to_be_killed.store(false, Ordering::SeqCst);
            let mut log = self.recorder.lock();
            log.milestone(Milestone::ServiceStopped { exit_code: stopped.exit.code() });
            if let Outcome::GaveUp(code) = outcome {
                let (stdout, stderr) = (String::new(), stopped.stderr.text());
                let end = WorkloadEnd::Exited { code, stdout, stderr };
                log.service_never_served(ServiceEnd::GaveUpStarting, end);
            }
            drop(log);
            stdout.append(stopped.stdout);
            stderr.append(stopped.stderr);
            if !matches!(outcome, Outcome::Killed) || !self.is_wanted() {
                break;
            }
        }
        [stdout, stderr]
    }

    fn is_wanted(&self) -> bool {
        !self.shared.is_unwanted.load(Ordering::SeqCst)
            && !interrupt::is_raised()
            && self.recorder.is_running()
    }

    fn spawn(&self) -> Option<Process> {
        let waker = self.waker.clone();
        let on_exit = move |_| _ = waker.send(Order::Wake);
        let (variables, sinks) = (self.variables.clone(), self.sinks.clone());
        // Its first call must not come before its start in the log.
        let mut log = self.recorder.lock();
        match server::spawn(&self.managed, &self.address, variables, sinks, on_exit) {
            Ok(process) => {
                let (base_url, pid) = (self.address.to_string(), process.pid);
                log.milestone(Milestone::ServiceStarted { base_url, pid });
                Some(process)
            }
            Err(error) => {
                log.fail(Reason::WorkloadSpawnFailed, did_not_start(error));
                None
            }
        }
    }

    /// None once it is ready. With no fault a failure to start is the set-up's, and after one it is
    /// the service's answer to the fault.
    fn start(&self, process: &Process) -> Option<Outcome> {
        let (recorder, shared, started) = (&self.recorder, &self.shared, Instant::now());
        let is_cancelled = || {
            shared.is_to_be_killed.load(Ordering::SeqCst)
                || shared.is_unwanted.load(Ordering::SeqCst)
                || interrupt::is_raised()
                || !recorder.is_running()
        };
        let address = &self.address;
        let until_ready =
            |it: &_| server::wait_until_ready(process, it, address, None, &is_cancelled);
        let wait = |managed: &ManagedProcess| {
            let began = Instant::now();
            if !until_ready(&ManagedProcess { readiness_path: None, ..managed.clone() })? {
                return Ok(false);
            }
            // Its readiness path may call a dependency, and each probe would look like a retry.
            recorder.lock().is_setting_up = managed.readiness_path.is_some();
            let readiness_timeout = managed.readiness_timeout.saturating_sub(began.elapsed());
            let ready = until_ready(&ManagedProcess {
                readiness_timeout: readiness_timeout.max(FIRST_PROBE_TIMEOUT),
                ..managed.clone()
            });
            recorder.lock().is_setting_up = false;
            ready
        };
        let was_struck = || recorder.read(|log| log.faults_fired() > 0);
        let mut ready = wait(&self.managed);
        // It may be waiting to retry, which the time for a plain start does not allow for.
        let readiness_timeout = recorder.plan.timeout.saturating_sub(started.elapsed());
        let patient = ManagedProcess { readiness_timeout, ..self.managed.clone() };
        if ready.is_err() && process.exit.get().is_none() && was_struck() {
            ready = wait(&patient);
        }
        let is_first = shared.times_ready.load(Ordering::SeqCst) == 0;
        let error = match ready {
            Ok(true) => {
                shared.times_ready.fetch_add(1, Ordering::SeqCst);
                recorder.lock().milestone(Milestone::ServiceReady);
                return None;
            }
            Ok(false) if shared.is_to_be_killed.load(Ordering::SeqCst) => {
                return Some(Outcome::Killed);
            }
            Ok(false) => return Some(Outcome::Over),
            Err(error) => error,
        };
        match process.exit.get() {
            _ if !was_struck() => {
                let advice = match process.exit.get() {
                    None => "; it must listen on 127.0.0.1 at ${CHAOS_TEST_PORT}",
                    Some(Exit::Code(0)) => "; it must stay in the foreground",
                    Some(_) => "",
                };
                let [_, Stream { file_name, .. }] = Stream::of_service();
                let message = did_not_start(format_args!("{error}{advice} (see {file_name})"));
                recorder.lock().fail(Reason::WorkloadSpawnFailed, message);
            }
            Some(&Exit::Code(code))
                if is_first && ![0, recorder.plan.success_exit_code].contains(&code) =>
            {
                return Some(Outcome::GaveUp(code));
            }
            Some(exit) if is_first => self.crashed(format!("{exit} before it was ready")),
            Some(exit) => self.crashed(format!("{exit} when it was started again")),
            None => {
                recorder.lock().service_never_served(ServiceEnd::NeverReady, WorkloadEnd::TimedOut)
            }
        }
        Some(Outcome::Over)
    }

    fn serve(&self, process: &Process, checks: &mut Vec<Sender<()>>) -> Outcome {
        loop {
            if self.shared.is_unwanted.load(Ordering::SeqCst) {
                return Outcome::Over;
            }
            if self.shared.is_to_be_killed.load(Ordering::SeqCst) {
                return Outcome::Killed;
            }
            if !checks.is_empty() && process.exit.get().is_none() && self.is_wanted() {
                // A client can hear of a crash before the process is gone.
                process.wait_if_dying(!server::accepts(&process.network, &self.address));
            }
            match process.exit.get() {
                None => {}
                Some(Exit::Code(0)) => self.recorder.lock().service_ended(ServiceEnd::Quit),
                Some(exit) => {
                    self.crashed(format!("{exit} during the run"));
                    return Outcome::Over;
                }
            }
            checks.clear();
            if let Ok(Order::Check(reply)) = self.inbox.recv() {
                checks.push(reply);
            }
        }
    }

    fn crashed(&self, how: String) {
        if !interrupt::is_raised() {
            self.recorder.lock().service_ended(ServiceEnd::Crashed { how });
        }
    }
}
