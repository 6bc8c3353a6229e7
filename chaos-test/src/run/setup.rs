//! Runs a validated experiment: its baselines, then its plan.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::SystemTime;

use serde_json::Value;

use super::collector::OutputCollector;
use super::runner::Runner;
use super::watcher::NoWatcher;
use super::{Context, Dependencies, Watcher, Workload};
use crate::judge::{ChainEnd, Handling, judge};
use crate::lock::lock;
use crate::log::varying::{keep_distinct, learn};
use crate::log::{AttemptRecord, Chain, Event, Log, LogEntry, WorkloadEnd};
use crate::plan::error::require;
use crate::plan::{Error, Outcome, Plan, Reason, Timing};
use crate::proxy::KeptPorts;
use crate::report::{Heading, Report};

/// A validated experiment, ready to run.
pub(crate) struct Setup {
    pub(crate) plan: Plan,
    pub(crate) dependencies: Dependencies,
    pub(crate) params: Value,
    pub(crate) context: Context,
}

impl Setup {
    pub(crate) fn validate_workload(&self, workload: &Workload) -> Result<(), Error> {
        if matches!(workload, Workload::Async(_)) {
            return Ok(());
        }
        let problem = "a function's virtual clock is tokio's, so a blocking workload cannot use it";
        require(self.plan.timing() != Timing::Paused, "clock", problem)?;
        let problem = "only an async workload has a runtime";
        require(self.plan.worker_threads.is_none(), "worker_threads", problem)
    }

    pub(crate) fn heading(&self, workload: &Workload) -> Heading {
        self.context.heading(match workload {
            Workload::Command(command) => command.name.as_deref().unwrap_or("workload"),
            _ => &self.context.name,
        })
    }

    /// One run with fresh dependencies, under this setup's plan or one made from it. Not judged.
    pub(crate) fn trial(&self, plan: &Arc<Plan>, workload: &Workload) -> Result<Arc<Log>, Error> {
        self.watched_trial(plan, workload, self.heading(workload), Arc::new(NoWatcher), None)
    }

    /// Without `ports`, its proxies listen on free ones.
    pub(crate) fn watched_trial(
        &self,
        plan: &Arc<Plan>,
        workload: &Workload,
        heading: Heading,
        watcher: Arc<dyn Watcher>,
        ports: Option<Arc<KeptPorts>>,
    ) -> Result<Arc<Log>, Error> {
        let (dependencies, params) = (self.dependencies.next()?, self.params.clone());
        let command = if let Workload::Command(command) = workload { Some(command) } else { None };
        let mut runner =
            Runner::start(plan, dependencies, params, heading, watcher, command, ports)?;
        runner.run(workload);
        runner.finish()
    }

    /// Runs the plan, and the baselines that it needs, and judges it. Writes no file.
    pub(crate) fn run(&self, workload: &Workload) -> Result<Report, Error> {
        self.run_watched(workload, self.heading(workload), Arc::new(NoWatcher))
    }

    /// As a test runs: a command's output is printed, and a failure leaves its folder.
    pub(crate) fn run_and_save(&self, workload: &Workload) -> Result<Report, Error> {
        let collector = Arc::new(OutputCollector::default());
        let mut report = self.run_watched(workload, self.heading(workload), collector.clone())?;
        self.context.save_with_logs(&mut report, &lock(&collector.0))?;
        Ok(report)
    }

    /// The last trial that the watcher sees is the one that the report is about.
    pub(crate) fn run_watched(
        &self,
        workload: &Workload,
        heading: Heading,
        watcher: Arc<dyn Watcher>,
    ) -> Result<Report, Error> {
        let watched = |plan: &Arc<Plan>| {
            let heading = Heading { started_at: SystemTime::now(), ..heading.clone() };
            let log =
                self.watched_trial(plan, workload, heading.clone(), Arc::clone(&watcher), None);
            log.map(|log| (heading, log))
        };
        self.validate_workload(workload)?;
        let mut plan = Arc::new(self.plan.clone());
        let Some(check) = plan.expect.checks.iter().find(|check| check.needs_baseline()) else {
            let (mut heading, mut log) = watched(&plan)?;
            // The fault explains a miss only if there is none without it.
            if log.interception.misses.iter().any(|miss| miss.follows_a_fault)
                && self.dependencies.require_repeatable("").is_ok()
                && is_stale(&*self.trial(&Arc::new(plan.baseline()), workload)?)
            {
                (heading, log) = watched(&Arc::new(plan.baseline()))?;
                log = failed_baseline(log);
            }
            return Ok(Report::new(heading, plan, log, &[]));
        };
        self.dependencies.require_repeatable(check.key())?;
        let (heading, first) = watched(&Arc::new(plan.baseline()))?;
        if first.output(&plan).is_none() || first.run_error.is_some() || is_stale(&first) {
            return Ok(Report::new(heading, plan, failed_baseline(first), &[]));
        }
        let (mut heading, mut log) = watched(&plan)?;
        let mut baselines = vec![first];
        // Only then can it matter what differs between two runs with no fault.
        if is_unlike_its_baseline(&plan, &log, &baselines) {
            let stands = fails_whatever_varies(&plan, &log, &baselines)
                .then(|| Report::new(heading.clone(), plan.clone(), log.clone(), &baselines));
            baselines.push(self.trial(&Arc::new(plan.baseline()), workload)?);
            let succeeded = baselines[1].output(&plan).is_some();
            if let Some(mut learnt) = learn(&plan, &baselines).filter(|_| succeeded) {
                let changes_calls = learnt.same_call.varying.in_requests();
                if changes_calls {
                    baselines[0] = self.trial(&Arc::new(learnt.baseline()), workload)?;
                    if baselines[0].output(&plan).is_none() {
                        return Ok(Report::new(
                            heading,
                            plan,
                            failed_baseline(baselines.remove(0)),
                            &[],
                        ));
                    }
                    keep_distinct(&mut learnt, &baselines[0]);
                }
                plan = Arc::new(learnt);
                if changes_calls {
                    (heading, log) = watched(&plan)?;
                    // A bug that shows only at times must not pass on the second try.
                    if let Some(first) =
                        stands.filter(|_| judge(&plan, &log, &baselines).expectation_met)
                    {
                        return Ok(first);
                    }
                }
            }
        }
        Ok(Report::new(heading, plan, log, &baselines))
    }
}

/// Whether a run with no fault asked for what its recording lacks.
fn is_stale(baseline: &Log) -> bool {
    !baseline.interception.misses.is_empty()
}

/// Whether a run that was carried out fails, or has a failed call that the baseline lacks.
fn is_unlike_its_baseline(plan: &Plan, log: &Log, baselines: &[Arc<Log>]) -> bool {
    let call = |attempt: &AttemptRecord| attempt.request.identity.fingerprint;
    let usual: HashSet<_> = baselines[0].attempts.iter().map(call).collect();
    let is_new =
        |attempt: &AttemptRecord| attempt.failed_by_fault() && !usual.contains(&call(attempt));
    let judgement = judge(plan, log, baselines);
    let rests_on_the_baseline = [Reason::OutputChanged, Reason::WriteChanged, Reason::WriteMissing];
    log.run_error.is_none()
        && log.workload_end() != Some(&WorkloadEnd::Interrupted)
        && (!judgement.expectation_met
            || rests_on_the_baseline.into_iter().any(|reason| judgement.has(reason))
            || log.attempts.iter().any(is_new))
}

/// Whether the run fails in a way that nothing learnt could mend: the workload hung or crashed, or
/// it ignored a failure and sent nothing more on that route.
fn fails_whatever_varies(plan: &Plan, log: &Log, baselines: &[Arc<Log>]) -> bool {
    let judgement = judge(plan, log, baselines);
    let was_dropped = |(chain, end): (&Chain, &ChainEnd)| {
        let (failed, later) =
            (&log.attempt(chain.last()).request, &log.attempts[chain.last().number()..]);
        let may_stand_in = |it: &AttemptRecord| {
            let next = &it.request;
            next.method == failed.method && next.fixed_segments() == failed.fixed_segments()
                || next.content.conversation.is_some() && failed.content.conversation.is_some()
        };
        end.handling == Handling::Ignored
            && end.excuse.is_none()
            && !later.iter().any(may_stand_in)
            && chain.attempts.len() == 1
    };
    let left_failed = [Reason::RecoveryNotObserved, Reason::TruncatedStreamAccepted];
    let broke_down = [Reason::WorkloadPanicked, Reason::WorkloadCrashed, Reason::WorkloadTimedOut];
    !judgement.expectation_met
        && !matches!(plan.expect.outcome, Outcome::FailsWith(_))
        && (broke_down.into_iter().any(|it| judgement.has(it))
            || left_failed.into_iter().any(|it| judgement.has(it))
                && judgement.chains().any(was_dropped))
}

/// Marks a baseline's log as failed, so that it can be reported in place of the plan's.
pub(crate) fn failed_baseline(log: Arc<Log>) -> Arc<Log> {
    let mut log = Arc::unwrap_or_clone(log);
    if log.run_error.is_none() && log.workload_end() != Some(&WorkloadEnd::Interrupted) {
        log.run_error =
            Some((Reason::BaselineFailed, "the workload fails even with no fault".to_owned()));
        log.entries.push(LogEntry { at: log.duration, event: Event::RunError });
    }
    Arc::new(log)
}
