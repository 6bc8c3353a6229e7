//! Tries every fault at every call, and hands back the smallest plans that break the workload.

mod baseline;
mod catalogue;
mod conclude;
mod output;
mod plans;
mod replay;
mod shrink;
mod step;
mod sweep;
mod tally;
mod trial;

use std::sync::Arc;

use catalogue::{Entry, catalogue};
use sweep::Sweep;
use tally::Tally;
use trial::Halt;

use crate::log::Log;
use crate::plan::error::require;
use crate::plan::{Error, Explore, Target};
use crate::report::Report;
use crate::report::exploration::paste::ScenarioWriter;
use crate::report::exploration::rows::Coverage;
use crate::run::{Setup, Workload};

/// A validated exploration, ready to run.
pub(crate) struct Search {
    pub(crate) setup: Setup,
    pub(crate) explore: Explore,
    /// Limits the calls.
    pub(crate) target: Target,
    /// Every run would reach one and the same service.
    pub(crate) shares_an_upstream: bool,
    /// Set if the experiment came from a scenario.
    pub(crate) writer: Option<Box<ScenarioWriter>>,
}

/// Told after each run how many are done, how many are known to be due, and how many have failed.
pub(crate) type Progress<'a> = &'a (dyn Fn(u64, u64, u64) + Sync);

struct Explorer<'a> {
    search: &'a Search,
    workload: &'a Workload,
    catalogue: Vec<Entry>,
    baselines: Vec<Arc<Log>>,
}

impl Search {
    /// Writes no file.
    pub(crate) fn run(&self, workload: &Workload, progress: Progress<'_>) -> Result<Report, Error> {
        self.setup.validate_workload(workload)?;
        self.setup.dependencies.require_repeatable("exploration")?;
        let catalogue = catalogue(&self.explore, &self.setup.plan);
        let mut explorer = Explorer { search: self, workload, catalogue, baselines: Vec::new() };
        let baseline = match explorer.take_baselines() {
            Ok(baseline) => baseline,
            Err(Halt::Error(error)) => return Err(error),
            Err(Halt::Run(trial)) => return Ok(explorer.report(&trial).unexplored()),
        };
        let singles = explorer.steps(&baseline.log);
        require(!singles.is_empty(), "faults", "none of them can act on any call that is made")?;
        let coverage = Coverage {
            depth: self.explore.depth,
            shard: self.explore.shard.map(|shard| (shard.index, shard.count)),
            ..Coverage::default()
        };
        let mut tally = Tally::new(coverage, singles.len(), self.setup.plan.expect.checks.len());
        let steps: Vec<_> = singles.iter().map(|(_, step)| step.clone()).collect();
        let halt = Sweep::new(&explorer, &steps, &mut tally, progress)
            .run()
            .and_then(|()| explorer.recheck_baseline())
            .err();
        explorer.conclude(&baseline, &singles, tally, halt)
    }

    fn jobs(&self) -> u64 {
        if self.shares_an_upstream { 1 } else { self.explore.jobs }
    }
}
