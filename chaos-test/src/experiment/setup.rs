//! From the builder to what a run or a search starts from.

use std::sync::Arc;

use super::Experiment;
use crate::plan::Error;
use crate::recording;
use crate::run::{Context, Dependencies, Dependency, Setup, environment, replayed};
use crate::search::Search;

impl Experiment {
    pub(super) fn take_dependencies(&mut self) -> Vec<Dependency> {
        let mut all = self.take_declared();
        if all.is_empty() && self.plan.recording.is_none() {
            all.push(Dependency::new(""));
        }
        all
    }

    fn take_declared(&mut self) -> Vec<Dependency> {
        self.unnamed.take().into_iter().chain(self.named.drain(..)).collect()
    }

    pub(super) fn is_to_be_recorded(&self) -> Result<bool, Error> {
        Ok(self.plan.recording.is_some()
            && environment::records()?
            && self.declared().any(Dependency::can_be_recorded))
    }

    /// With its replay, unless the recording is yet to be made.
    #[cfg(feature = "scenarios")]
    pub(crate) fn for_its_first_run(self) -> Result<Self, Error> {
        if self.is_to_be_recorded()? { Ok(self) } else { self.with_its_replay() }
    }

    /// Puts the recording, if there is one, in the place of the real dependencies.
    fn with_its_replay(mut self) -> Result<Self, Error> {
        let Some(path) = self.plan.recording.as_ref().filter(|_| self.replayed.is_none()) else {
            return Ok(self);
        };
        let recording = recording::load(path)?;
        // What is wrong with a declaration would be lost with it.
        self.declared().try_for_each(|dependency| dependency.validate().map(drop))?;
        self.named = replayed(self.take_declared(), &recording);
        self.plan.recorded_keys.clone_from(&recording.keys);
        if let Some(remake) = self.remake.take() {
            let recording = Arc::clone(&recording);
            self.remake = Some(Arc::new(move || replayed(remake(), &recording)));
        }
        Ok(Self { replayed: Some(recording), ..self })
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
        let shares_an_upstream = self.declared().any(is_shared);
        let is_all_mocked = !self.declared().any(Dependency::is_real);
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
}
