use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use serde_json::Value;

use super::keeper::Keeper;
use super::rig::Rig;
use super::watcher::Nobody;
use super::{Context, Dependency, Watcher, Workload};
use crate::judge::judge;
use crate::log::{Conclusion, Entry, Happening, Log, WorkloadEnd};
use crate::plan::error::require;
use crate::plan::{Clock, Error, Plan, Reason};
use crate::report::{Heading, Report};

/// A validated experiment, ready to run.
pub(crate) struct Setup {
    pub(crate) plan: Plan,
    pub(crate) dependencies: Dependencies,
    pub(crate) params: Value,
    pub(crate) context: Context,
}

/// Gives each run its own dependencies.
pub(crate) struct Dependencies {
    first: Mutex<Option<Vec<Dependency>>>,
    again: Option<Arc<Remake>>,
}

pub(crate) type Remake = dyn Fn() -> Vec<Dependency> + Send + Sync;

impl Dependencies {
    /// Without `remake`, later runs get copies, if the mocks allow that.
    pub(crate) fn new(first: Vec<Dependency>, remake: Option<Arc<Remake>>) -> Self {
        let copy =
            |all: &[Dependency]| all.iter().map(Dependency::try_clone).collect::<Option<Vec<_>>>();
        let again = remake.or_else(|| {
            let pattern = copy(&first)?;
            Some(Arc::new(move || copy(&pattern).expect("they were copied before")))
        });
        Self { first: Mutex::new(Some(first)), again }
    }

    pub(super) fn next(&self) -> Result<Vec<Dependency>, Error> {
        let first = self.first.lock().unwrap_or_else(PoisonError::into_inner).take();
        first
            .or_else(|| self.again.as_ref().map(|again| again()))
            .ok_or_else(|| not_repeatable("this"))
    }
}

fn not_repeatable(purpose: &str) -> Error {
    let problem = format!(
        "{purpose} runs the workload more than once, and a wiremock Mock serves one run; use `mock_with(|| ..)`"
    );
    Error::invalid("mock", problem)
}

impl Setup {
    /// `purpose` names what needs several runs, such as `matches_baseline`.
    pub(crate) fn require_repeatable(&self, purpose: &str) -> Result<(), Error> {
        self.dependencies.again.as_ref().map(drop).ok_or_else(|| not_repeatable(purpose))
    }

    pub(crate) fn validate_workload(&self, workload: &Workload) -> Result<(), Error> {
        let is_async = matches!(workload, Workload::Async(_));
        require(
            is_async || self.plan.clock == Clock::Real,
            "clock",
            "the virtual clock is tokio's, so a blocking or command workload cannot use it",
        )?;
        require(
            is_async || self.plan.worker_threads.is_none(),
            "worker_threads",
            "only an async workload has a runtime",
        )
    }

    pub(crate) fn heading(&self, workload: &Workload) -> Heading {
        self.context.heading(match workload {
            #[cfg(feature = "scenarios")]
            Workload::Command(command) => command.name.as_deref().unwrap_or("workload"),
            _ => &self.context.name,
        })
    }

    /// One run with fresh dependencies, under this setup's plan or one made from it. Not judged.
    pub(crate) fn trial(&self, plan: &Arc<Plan>, workload: &Workload) -> Result<Arc<Log>, Error> {
        self.watched_trial(plan, workload, self.heading(workload), Arc::new(Nobody))
    }

    fn watched_trial(
        &self,
        plan: &Arc<Plan>,
        workload: &Workload,
        heading: Heading,
        watcher: Arc<dyn Watcher>,
    ) -> Result<Arc<Log>, Error> {
        let dependencies = self.dependencies.next()?;
        let mut rig = Rig::start(Arc::clone(plan), dependencies, &self.params, heading, watcher)?;
        rig.run(workload);
        rig.finish()
    }

    /// Runs the plan, and the baselines that it needs, and judges it. Writes no file.
    pub(crate) fn run(&self, workload: &Workload) -> Result<Report, Error> {
        self.run_watched(workload, self.heading(workload), Arc::new(Nobody))
    }

    /// As a test runs: a command's output is printed, and a failure leaves its folder.
    pub(crate) fn run_and_save(&self, workload: &Workload) -> Result<Report, Error> {
        let keeper = Arc::new(Keeper::default());
        let mut report = self.run_watched(workload, self.heading(workload), keeper.clone())?;
        self.context.save_with_logs(&mut report, &keeper.take_logs())?;
        Ok(report)
    }

    /// The last trial that the watcher sees is the one that the report is about.
    pub(crate) fn run_watched(
        &self,
        workload: &Workload,
        heading: Heading,
        watcher: Arc<dyn Watcher>,
    ) -> Result<Report, Error> {
        let watched = |plan| {
            let heading = Heading { started_at: SystemTime::now(), ..heading.clone() };
            let log = self.watched_trial(plan, workload, heading.clone(), Arc::clone(&watcher));
            log.map(|log| (heading, log))
        };
        self.validate_workload(workload)?;
        let plan = Arc::new(self.plan.clone());
        let mut baselines = Vec::new();
        let calm = Arc::new(plan.baseline());
        if plan.expect.needs_baseline() {
            self.require_repeatable("matches_baseline")?;
            let (heading, log) = watched(&calm)?;
            if !matches!(
                log.workload_end().map(|end| end.conclusion(&calm)),
                Some(Conclusion::Success { .. })
            ) || log.run_error.is_some()
            {
                return Ok(Report::new(heading, plan, failed_baseline(log), &[]));
            }
            baselines.push(log);
        }
        let (heading, log) = watched(&plan)?;
        if !baselines.is_empty() && judge(&plan, &log, &baselines).has(Reason::OutputChanged) {
            baselines.push(self.trial(&calm, workload)?);
        }
        Ok(Report::new(heading, plan, log, &baselines))
    }
}

/// The baseline's log, marked as the reason why there is no other.
pub(crate) fn failed_baseline(log: Arc<Log>) -> Arc<Log> {
    let mut log = Arc::unwrap_or_clone(log);
    if log.run_error.is_none() && log.workload_end() != Some(&WorkloadEnd::Interrupted) {
        log.run_error =
            Some((Reason::BaselineFailed, "the workload fails even with no fault".to_owned()));
        log.entries.push(Entry { at: log.duration, happening: Happening::RunError });
    }
    Arc::new(log)
}
