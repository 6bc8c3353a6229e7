//! The service of one run: the program under test, when it is a server.
//!
//! It starts once the proxies serve, so the calls that it makes while starting are logged and get
//! faults. The workload runs once it is ready. The workload's end is then held back from the log
//! until the service's last calls are over, and only after that is the service stopped.

mod supervisor;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use supervisor::{Order, Shared, Supervisor};

use super::interrupt;
use super::programs::Programs;
use super::setup_error::SetupError;
use crate::lock::lock;
use crate::log::{AttemptId, Conclusion, WorkloadEnd};
use crate::plan::{Reason, Service, Upstream, WorkloadFault};
use crate::proxy::{ClockGuard, Recorder, StoppableWorkload};
use crate::workload::process::{Captured, Stream, Variables};

/// How often a wait looks at the log, and for an interrupt.
const PAUSE: Duration = Duration::from_millis(10);
const LAST_OUTPUT_BYTES: usize = 64 * 1024;

/// Dropping it ends the service, and all that it started.
pub(super) struct RunningService {
    pub(super) url: String,
    recorder: Arc<Recorder>,
    control: Control,
    supervisor: Option<JoinHandle<[Captured; 2]>>,
}

#[derive(Clone)]
struct Control {
    shared: Arc<Shared>,
    orders: Sender<Order>,
}

/// The service makes the calls, so it is the one to kill. The workload is left to cope.
impl StoppableWorkload for Control {
    fn obstacle(&self, fault: WorkloadFault) -> Option<&'static str> {
        (fault == WorkloadFault::Cancelled).then_some(
            "the calls are a service's, and a server need not stop its work when it is interrupted \
             or its client leaves",
        )
    }

    fn stop(&self, _: WorkloadFault, _: AttemptId, clock: ClockGuard) {
        *lock(&self.shared.restart) = Some(clock);
        self.shared.is_to_be_killed.store(true, Ordering::SeqCst);
        _ = self.orders.send(Order::Wake);
    }
}

impl RunningService {
    /// Returns once it is ready, or the log says why it never will be.
    pub(super) fn start(
        service: &Service,
        variables: Variables,
        recorder: &Arc<Recorder>,
        programs: &mut Programs,
    ) -> Result<Self, SetupError> {
        let failed = |cause: String| {
            SetupError::Failed(Reason::WorkloadSpawnFailed, supervisor::did_not_start(cause))
        };
        let port = programs.free_port().map_err(|error| failed(error.to_string()))?;
        let url = format!("http://127.0.0.1:{port}");
        let (orders, inbox) = mpsc::channel();
        let control = Control { shared: Arc::default(), orders };
        recorder.workload.set(control.clone());
        let supervisor = Supervisor {
            managed: service.0.clone(),
            address: Upstream::parse(&url)?,
            variables: variables.with_service(Some(&url)),
            sinks: programs.sinks(&Stream::of_service()),
            recorder: Arc::clone(recorder),
            shared: Arc::clone(&control.shared),
            waker: control.orders.clone(),
            inbox,
        };
        let thread = thread::Builder::new().name("chaos-test service".into());
        let supervisor = thread.spawn(|| supervisor.run()).map_err(|it| failed(it.to_string()))?;
        let started =
            Self { url, recorder: Arc::clone(recorder), control, supervisor: Some(supervisor) };
        started.wait_until_settled();
        Ok(started)
    }

    /// Waits until it is ready and alive, or its end is in the log.
    fn wait_until_settled(&self) {
        let (reply, answered) = mpsc::channel();
        _ = self.control.orders.send(Order::Check(reply));
        while answered.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout) {}
    }

    /// Lets its last calls end, and then logs the workload's end.
    pub(super) fn finish_calls(&self) {
        let (recorder, plan) = (&self.recorder, &self.recorder.plan);
        let held_back = recorder.lock().held_back_end().cloned();
        let Some(end) = held_back else { return };
        let succeeded = matches!(end.conclusion(plan), Conclusion::Success { .. });
        let deadline = Instant::now() + plan.timeout;
        let times_ready = || self.control.shared.times_ready.load(Ordering::SeqCst);
        // After a restart it may take up its work again.
        let mut seen = None;
        while seen != Some(times_ready()) && Instant::now() < deadline {
            seen = Some(times_ready());
            self.wait_until_quiet(succeeded, deadline);
            self.wait_until_settled();
        }
        match interrupt::is_raised() {
            true => recorder.lock().workload_ended(WorkloadEnd::Interrupted),
            false => recorder.lock().release_end(),
        }
    }

    fn wait_until_quiet(&self, succeeded: bool, deadline: Instant) {
        let recorder = &self.recorder;
        let (since, mut entries, mut until) = (recorder.clock.elapsed(), 0, Duration::MAX);
        while recorder.is_running() && !interrupt::is_raised() {
            recorder.read(|log| {
                if std::mem::replace(&mut entries, log.entries.len()) != entries {
                    until = log.service_busy_until(&recorder.plan, since, succeeded);
                }
            });
            if recorder.clock.elapsed() >= until || Instant::now() >= deadline {
                break;
            }
            thread::sleep(PAUSE);
        }
    }

    /// Hands on its output. Returns the end of that too, unless the workload succeeded.
    pub(super) fn stop(mut self, programs: &Programs) -> Vec<(String, Vec<u8>)> {
        let (streams, output) = (Stream::of_service(), self.end());
        programs.closed(&streams, output.each_ref());
        let has_failed = self
            .recorder
            .read(|log| log.run_error.is_some() || log.output(&self.recorder.plan).is_none());
        let last = |(stream, captured): (Stream, Captured)| {
            let bytes = captured.bytes();
            (stream.file_name, bytes[bytes.len().saturating_sub(LAST_OUTPUT_BYTES)..].to_vec())
        };
        streams.into_iter().zip(output).filter(|_| has_failed).map(last).collect()
    }

    fn end(&mut self) -> [Captured; 2] {
        self.control.shared.is_unwanted.store(true, Ordering::SeqCst);
        _ = self.control.orders.send(Order::Wake);
        self.supervisor.take().and_then(|thread| thread.join().ok()).unwrap_or_default()
    }
}

impl Drop for RunningService {
    fn drop(&mut self) {
        self.end();
    }
}
