//! From the builder to a run or a search.

use super::Experiment;
use crate::plan::Error;
use crate::report::Report;
use crate::run::{Context, Dependencies, Dependency, Setup, Workload, announce, environment};
use crate::search::Search;

impl Experiment {
    pub(super) fn take_dependencies(&mut self) -> Vec<Dependency> {
        let mut all = self.take_declared();
        if all.is_empty() && self.plan.recording.is_none() {
            all.push(Dependency::new(""));
        }
        all
    }

    #[track_caller]
    pub(crate) fn into_setup(mut self) -> Result<Setup, Error> {
        self = self.with_its_replay()?;
        let mut plan = self.validate()?;
        environment::always_write_artifacts()?;
        let mut context = match self.context.take() {
            Some(context) => context,
            None => Context::of_caller(),
        };
        if let Some(seed) = self.seed_override {
            plan.seed = seed;
        } else if let Some(seed) = environment::seed()? {
            plan.seed = seed;
            context.rerun =
                context.rerun.map(|command| format!("CHAOS_TEST_SEED={seed} {command}"));
        }
        let dependencies = Dependencies::new(self.take_dependencies(), self.remake);
        Ok(Setup { plan, dependencies, params: self.params, context })
    }

    #[track_caller]
    pub(crate) fn into_search(mut self) -> Result<Search, Error> {
        self = self.with_its_replay()?;
        let (explore, target) =
            self.exploration().ok_or_else(|| Error::invalid("explore", "it is not given"))?;
        // A service that is started on a free port is each run's own.
        let is_shared = |dependency: &Dependency| {
            let on = |port| dependency.address(port).ok().flatten().map(|url| url.to_string());
            on(1).is_some() && on(1) == on(2)
        };
        let shares_an_upstream = self.unnamed.iter().chain(&self.named).any(is_shared);
        let is_all_mocked = !self.unnamed.iter().chain(&self.named).any(Dependency::is_real);
        let writer = self.writer.take();
        let setup = self.into_setup()?;
        Ok(Search {
            setup,
            explore,
            target,
            shares_an_upstream,
            is_all_mocked,
            writer,
            saves_bodies: false,
        })
    }

    /// Runs, judges, and leaves the run's folder as `cargo test` users expect it.
    #[track_caller]
    pub(crate) fn run_workload(self, workload: &Workload) -> Result<Report, Error> {
        self.record_if_asked(workload)?;
        if self.explore.is_none() {
            return self.into_setup()?.run_and_save(workload).inspect(announce);
        }
        let search = self.into_search()?;
        let mut report = search.run(workload, &|_, _, _| {})?;
        search.setup.context.save(&mut report)?;
        search.save(&mut report);
        announce(&report);
        Ok(report)
    }
}
