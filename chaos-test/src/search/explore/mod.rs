//! Tries every fault at every call, and hands back the smallest plans that break the workload.
//!
//! A `Step` is one fault at one attempt. A plan is one step, which is called a single, or a pair.
//! The baselines give the singles, the sweep runs a sample of plans into the tally, and each
//! group of failures is then shrunk and confirmed.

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
use trial::EarlyStop;

use crate::log::Log;
use crate::plan::error::require;
use crate::plan::{Error, Explore, Plan, Target};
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
pub(crate) type ProgressCallback<'a> = &'a (dyn Fn(u64, u64, u64) + Sync);

/// One exploration in progress.
struct Explorer<'a> {
    search: &'a Search,
    workload: &'a Workload,
    catalogue: Vec<Entry>,
    baselines: Vec<Arc<Log>>,
}

impl Explorer<'_> {
    /// The test's own plan, which has no rules.
    fn plan(&self) -> &Plan {
        &self.search.setup.plan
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
        let catalogue = catalogue(&self.explore, &self.setup.plan);
        let mut explorer = Explorer { search: self, workload, catalogue, baselines: Vec::new() };
        let baseline = match explorer.take_baselines() {
            Ok(baseline) => baseline,
            Err(EarlyStop::Error(error)) => return Err(error),
            Err(EarlyStop::Run(trial)) => return Ok(explorer.report(&trial).unexplored()),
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
        let stop = Sweep::new(&explorer, &steps, &mut tally, progress)
            .run()
            .and_then(|()| explorer.recheck_baseline())
            .err();
        explorer.conclude(&baseline, &singles, tally, stop)
    }

    fn jobs(&self) -> u64 {
        if self.shares_an_upstream { 1 } else { self.explore.jobs }
    }
}
