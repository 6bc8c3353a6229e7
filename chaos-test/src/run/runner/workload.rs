//! Runs the workload, and watches it from the caller's thread until it ends or must.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use tokio::runtime::Builder;

use super::{Runner, watched};
use crate::log::{AttemptId, Milestone, WorkloadEnd};
use crate::plan::{CommandWorkload, Reason, WorkloadFault};
use crate::proxy::{ClockGuard, StoppableWorkload};
use crate::report::printable;
use crate::run::lives::Lives;
use crate::run::{Chaos, Workload, interrupt};
use crate::tolerances::TIME_TO_STOP;
use crate::workload::process::{Captured, Sink, StoppedProcess, Stream, obstacle_to_interrupts};
use crate::workload::worker::{OwnedRuntime, Worker};

/// How often the watchdog looks for an interrupt.
const INTERRUPT_CHECK: Duration = Duration::from_millis(25);

/// What wakes the watchdog.
pub(super) enum Wakeup {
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

impl Runner {
    fn has_lost_its_service(&self) -> bool {
        self.service.is_some() && !self.recorder.is_running()
    }

    /// Returns when the workload has ended, or has been given up on.
    pub(in crate::run) fn run(&mut self, workload: &Workload) {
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

    pub(in crate::run) fn log_function_start(&self) {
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
}
