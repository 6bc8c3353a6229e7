//! Tries every fault at every call, and hands back the smallest plans that break the workload.
//!
//! A `Step` is one fault at one attempt. A plan is one step, which is called a single, or a pair.
//! Runs with no fault give the singles. A sample of the plans is run and tallied, and each group of
//! failures is then shrunk and confirmed.

mod baseline;
mod call_kinds;
mod candidate;
mod capture;
mod catalogue;
mod conclude;
mod deadline;
mod demands;
mod grid;
mod known;
mod known_outcomes;
mod output;
mod place;
mod plans;
mod replay;
mod scope;
mod shrink;
mod step;
mod sweep;
mod tally;
mod thorough;
mod trial;
mod undecided;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

#[cfg(feature = "cli")]
pub(crate) use baseline::no_calls;
use candidate::Candidate;
use catalogue::catalogue;
use step::Step;
use tally::Tally;
use trial::EarlyStop;

use crate::log::Log;
use crate::plan::{Error, Explore, Plan, Target};
use crate::proxy::{KeptPorts, Room};
use crate::report::Report;
use crate::report::exploration::paste::ScenarioWriter;
use crate::run::{Setup, Workload};
use crate::tolerances::LEFTOVER_WATCH;

/// A validated exploration, ready to run.
pub(crate) struct Search {
    pub(crate) setup: Setup,
    pub(crate) explore: Explore,
    /// Limits the calls.
    pub(crate) target: Target,
    /// Every run would reach one and the same service.
    pub(crate) shares_an_upstream: bool,
    /// No dependency is a real service.
    pub(crate) is_all_mocked: bool,
    /// Set if the experiment came from a scenario.
    pub(crate) writer: Option<Box<dyn ScenarioWriter>>,
    /// Each cell keeps its requests and replies.
    pub(crate) saves_bodies: bool,
}

/// Told after each run how many are done, how many are known to be due, and how many have failed.
type ProgressCallback<'a> = &'a (dyn Fn(u64, u64, u64) + Sync);

/// One exploration in progress.
struct Explorer<'a> {
    search: &'a Search,
    /// The test's own plan, which has no rules, with what the baselines have taught.
    plan: Plan,
    workload: &'a Workload,
    progress: ProgressCallback<'a>,
    catalogue: Vec<Candidate>,
    baselines: Vec<Arc<Log>>,
    /// Every step that can be taken in the first baseline.
    singles: Vec<Step>,
    /// Each single, by its key, with each `known` entry that has accepted a finding of its run.
    known_alone: Mutex<HashSet<(u64, usize)>>,
    started: Instant,
    /// Set if the runs go one at a time.
    ports: Option<Arc<KeptPorts>>,
    /// Set if bodies are saved.
    room: Option<Room>,
}

impl Explorer<'_> {
    fn plan(&self) -> &Plan {
        &self.plan
    }

    fn explore(&mut self) -> Result<Report, Error> {
        let baseline = match self.take_baselines() {
            Ok(baseline) => baseline,
            Err(EarlyStop::Error(error)) => return Err(error),
            Err(EarlyStop::Run(trial)) => return Ok(self.report(&trial).unexplored()),
        };
        self.singles = self.steps(&baseline.log);
        self.require_steps(&baseline.log)?;
        let tally = Mutex::new(Tally::new(self));
        let stop = self.sweep(&tally).and_then(|()| self.recheck_baseline()).err();
        let tally = tally.into_inner().unwrap_or_else(PoisonError::into_inner);
        self.conclude(&baseline, tally, stop)
    }

    /// Whether the kept ports are called though no run is under way, so that the runs may have held
    /// each other's requests. A command leaves nothing behind.
    fn has_a_leftover_thread(&self) -> bool {
        let limit = self.started.elapsed().min(LEFTOVER_WATCH);
        !matches!(self.workload, Workload::Command(_))
            && self.ports.as_ref().is_some_and(|ports| ports.are_called_within(limit))
    }
}

impl Search {
    /// Runs the exploration. Saving the report is left to the caller.
    pub(crate) fn run(
        &self,
        workload: &Workload,
        progress: ProgressCallback<'_>,
    ) -> Result<Report, Error> {
        self.setup.validate_workload(workload)?;
        self.setup.dependencies.require_repeatable("exploration")?;
        // They stay bound to the end, so that no run is given a port that a leftover thread calls.
        let kept = Arc::<KeptPorts>::default();
        let ports = (self.jobs() == 1).then(|| Arc::clone(&kept));
        let mut explorer = self.explorer(workload, progress, ports)?;
        let found = explorer.explore();
        if found.as_ref().is_ok_and(Report::expectation_met) || !explorer.has_a_leftover_thread() {
            return found;
        }
        // With new ports, a workload that has cached its URL gets no further than its baselines.
        let was_explored = |report: &Report| report.exploration().is_some_and(|it| it.runs() > 0);
        let apart = self.explorer(workload, progress, None)?.explore();
        if apart.as_ref().is_ok_and(was_explored) { apart } else { found }
    }

    fn explorer<'a>(
        &'a self,
        workload: &'a Workload,
        progress: ProgressCallback<'a>,
        ports: Option<Arc<KeptPorts>>,
    ) -> Result<Explorer<'a>, Error> {
        let catalogue = catalogue(&self.explore, &self.setup.plan, self.is_all_mocked)?;
        let (baselines, singles, known_alone) = Default::default();
        Ok(Explorer {
            search: self,
            plan: self.setup.plan.clone(),
            workload,
            progress,
            catalogue,
            baselines,
            singles,
            known_alone,
            started: Instant::now(),
            ports,
            room: self.saves_bodies.then(Room::default),
        })
    }

    fn jobs(&self) -> u64 {
        if self.shares_an_upstream { 1 } else { self.explore.jobs }
    }
}
