//! Tries every fault at every call, and hands back the smallest plans that break the workload.
//!
//! A `Step` is one fault at one attempt. A plan is one step, which is called a single, or a pair.
//! Runs with no fault give the singles. A sample of the plans is run and tallied, and each group of
//! failures is then shrunk and confirmed.

mod baseline;
mod call_kinds;
mod candidate;
mod catalogue;
mod conclude;
mod demands;
mod grid;
mod known;
mod ledger;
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
mod witness;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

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
    /// Ports that a leftover thread still calls. They stay bound, so that no later run is given them.
    retired_ports: Option<Arc<KeptPorts>>,
    /// Set if bodies are saved.
    room: Option<Room>,
}

impl Explorer<'_> {
    fn plan(&self) -> &Plan {
        &self.plan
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
        let catalogue = catalogue(&self.explore, &self.setup.plan, self.is_all_mocked)?;
        let (baselines, singles, known_alone) = Default::default();
        let mut explorer = Explorer {
            search: self,
            plan: self.setup.plan.clone(),
            workload,
            progress,
            catalogue,
            baselines,
            singles,
            known_alone,
            started: Instant::now(),
            ports: (self.jobs() == 1).then(Arc::default),
            retired_ports: None,
            room: self.saves_bodies.then(Room::default),
        };
        let baseline = match explorer.take_baselines() {
            Ok(baseline) => baseline,
            Err(EarlyStop::Error(error)) => return Err(error),
            Err(EarlyStop::Run(trial)) => return Ok(explorer.report(&trial).unexplored()),
        };
        explorer.singles = explorer.steps(&baseline.log);
        explorer.require_steps(&baseline.log)?;
        let tally = Mutex::new(Tally::new(&explorer));
        let stop = explorer.sweep(&tally).and_then(|()| explorer.recheck_baseline()).err();
        let tally = tally.into_inner().unwrap_or_else(PoisonError::into_inner);
        explorer.conclude(&baseline, tally, stop)
    }

    fn jobs(&self) -> u64 {
        if self.shares_an_upstream { 1 } else { self.explore.jobs }
    }
}
