//! A run whose workload is the caller's own code, on the caller's thread.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::runner::Runner;
use super::watcher::NoWatcher;
use super::{Chaos, Context, Setup, announce};
use crate::lock::lock;
use crate::log::WorkloadEnd;
use crate::plan::error::require;
use crate::plan::{Clock, Error};
use crate::report::Report;
use crate::workload::{WorkloadOutput, end_of};

/// A run inside a test of your own, such as a `#[tokio::test]`. It derefs to [`Chaos`].
///
/// It uses the real clock, and the body may borrow. Dropping it unfinished panics, or prints the
/// timeline if a panic is already under way.
///
/// ```
/// use chaos_test::prelude::*;
///
/// let session = Experiment::new().fault(Fault::http_reset()).expect(Expect::gives_up()).start()?;
/// let outcome = reqwest::blocking::get(session.url());
/// session.finish(outcome).assert();
/// # Ok::<(), Error>(())
/// ```
#[must_use = "a session is judged by `finish`"]
pub struct Session {
    chaos: Chaos,
    /// None once the run has ended. The mutex only makes a session `Sync`.
    runner: Mutex<Option<Runner>>,
    context: Context,
    started: Instant,
}

impl Session {
    pub(crate) fn start(setup: Setup) -> Result<Self, Error> {
        let Setup { plan, dependencies, params, context } = setup;
        let use_run =
            "a session runs your code once, on your own runtime; use `run` instead of `start`";
        require(plan.clock == Clock::Real, "clock", use_run)?;
        require(plan.worker_threads.is_none(), "worker_threads", use_run)?;
        require(!plan.expect.needs_baseline(), "matches_baseline", use_run)?;
        let problem = "a session needs real time, and this runtime's is paused; use `run` with Clock::Virtual";
        require(!tokio_is_paused(), "clock", problem)?;
        let (plan, heading) = (Arc::new(plan), context.heading(&context.name));
        let watcher = Arc::new(NoWatcher);
        let runner =
            Runner::start(&plan, dependencies.next()?, params, heading, watcher, None, None)?;
        // What a fault made of a service's start is a verdict, which `finish` gives.
        let has_failed = runner.recorder.read(|log| log.run_error.is_some());
        let Some(chaos) = runner.chaos.clone().filter(|_| !has_failed) else {
            let cause = runner.finish()?.run_error.clone();
            return Err(Error::failed(cause.map(|(_, message)| message).unwrap_or_default()));
        };
        runner.log_function_start();
        Ok(Self { chaos, runner: Mutex::new(Some(runner)), context, started: Instant::now() })
    }

    /// Ends the run and judges it. `outcome` is what your code returned.
    ///
    /// Nothing can interrupt your own test, so one that overran `timeout` is told so here.
    #[track_caller]
    pub fn finish(self, outcome: impl WorkloadOutput) -> Report {
        let runner = lock(&self.runner).take().expect("only `finish` and `drop` take it");
        let overran = self.started.elapsed() > self.chaos.0.proxy.recorder.plan.timeout;
        match self.judge(runner, if overran { WorkloadEnd::TimedOut } else { end_of(outcome) }) {
            Ok(report) => report,
            Err(error) => panic!("{error}"),
        }
    }

    fn judge(&self, runner: Runner, end: WorkloadEnd) -> Result<Report, Error> {
        runner.recorder.lock().workload_ended(end);
        let (heading, plan) = (runner.heading.clone(), Arc::clone(&runner.recorder.plan));
        let mut report = Report::new(heading, plan, runner.finish()?, &[]);
        self.context.save(&mut report)?;
        announce(&report);
        Ok(report)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let Some(runner) = lock(&self.runner).take() else { return };
        let panicking = std::thread::panicking();
        let end = match panicking {
            true => WorkloadEnd::Panicked { message: "see above".to_owned() },
            false => WorkloadEnd::Failed { error: "(it left the test before `finish`)".to_owned() },
        };
        if let Ok(report) = self.judge(runner, end) {
            eprintln!("\n{report}\n");
        }
        assert!(
            panicking,
            "a chaos-test Session was dropped unjudged: end it with `session.finish(outcome).assert()`. \
             If a `?` left the test early, give that error to `finish` instead"
        );
    }
}

fn tokio_is_paused() -> bool {
    let (before, started) = (tokio::time::Instant::now(), Instant::now());
    while started.elapsed().is_zero() {}
    before.elapsed().is_zero()
}

impl Deref for Session {
    type Target = Chaos;

    fn deref(&self) -> &Chaos {
        &self.chaos
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").finish_non_exhaustive()
    }
}
