use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::rig::Rig;
use super::watcher::Nobody;
use super::{Chaos, Context, Setup};
use crate::log::{Milestone, WorkloadEnd};
use crate::plan::error::require;
use crate::plan::{Clock, Error, Plan};
use crate::report::{Heading, Report};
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
    /// Taken by `finish`.
    running: Option<Running>,
}

struct Running {
    // Only so that a session can be shared between threads.
    rig: std::sync::Mutex<Rig>,
    plan: Arc<Plan>,
    heading: Heading,
    context: Context,
    started: std::time::Instant,
}

impl Session {
    pub(crate) fn start(setup: Setup) -> Result<Self, Error> {
        let Setup { plan, dependencies, params, context } = setup;
        let use_run =
            "a session runs your code once, on your own runtime; use `run` instead of `start`";
        require(plan.clock == Clock::Real, "clock", use_run)?;
        require(plan.worker_threads.is_none(), "worker_threads", use_run)?;
        require(!plan.expect.needs_baseline(), "matches_baseline", use_run)?;
        require(
            !tokio_is_paused(),
            "clock",
            "a session needs real time, and this runtime's is paused; use `run` with Clock::Virtual",
        )?;
        let (plan, heading) = (Arc::new(plan), context.heading(&context.name));
        let rig = Rig::start(
            Arc::clone(&plan),
            dependencies.next()?,
            &params,
            heading.clone(),
            Arc::new(Nobody),
        )?;
        let Some(chaos) = rig.chaos().cloned() else {
            let cause = rig.finish()?.run_error.clone();
            return Err(Error::failed(cause.map(|(_, message)| message).unwrap_or_default()));
        };
        rig.recorder().milestone(Milestone::WorkloadStarted {
            name: context.name.clone(),
            pid: std::process::id(),
        });
        Ok(Self {
            chaos,
            running: Some(Running {
                rig: rig.into(),
                plan,
                heading,
                context,
                started: std::time::Instant::now(),
            }),
        })
    }

    /// Ends the run and judges it. `outcome` is what your code returned.
    ///
    /// Nothing can interrupt your own test, so one that overran `timeout` is told so here.
    #[track_caller]
    pub fn finish(mut self, outcome: impl WorkloadOutput) -> Report {
        let running = self.running.take().expect("only `finish` and `drop` take it");
        let overran = running.started.elapsed() > running.plan.timeout;
        match running.finish(if overran { WorkloadEnd::TimedOut } else { end_of(outcome) }) {
            Ok(report) => report,
            Err(error) => panic!("{error}"),
        }
    }
}

impl Running {
    fn finish(self, end: WorkloadEnd) -> Result<Report, Error> {
        let rig = self.rig.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner);
        rig.recorder().workload_ended(end);
        let mut report = Report::new(self.heading, self.plan, rig.finish()?, &[]);
        self.context.save(&mut report)?;
        Ok(report)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let Some(running) = self.running.take() else { return };
        let panicking = std::thread::panicking();
        let end = match panicking {
            true => WorkloadEnd::Panicked { message: "see above".to_owned() },
            false => WorkloadEnd::Failed { error: "(it left the test before `finish`)".to_owned() },
        };
        if let Ok(report) = running.finish(end) {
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
    let (before, started) = (tokio::time::Instant::now(), std::time::Instant::now());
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
