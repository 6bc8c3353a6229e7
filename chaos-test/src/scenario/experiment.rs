//! Makes an experiment of a cell.

use super::Cell;
use super::read::ExploreKeys;
use crate::Experiment;

impl Cell {
    /// A fresh experiment that can run any number of times. It explores if the file says so.
    pub(crate) fn experiment(&self) -> Experiment {
        let settings = &self.settings;
        let mut experiment = Experiment::of_plan(settings.plan.clone());
        for dependency in settings.dependencies.iter() {
            let copy = dependency.try_clone().expect("a scenario holds no wiremock `Mock`");
            experiment = experiment.dependency(copy);
        }
        if let Some(ExploreKeys { explore, target, .. }) = settings.exploration.clone() {
            experiment = experiment.explore(explore).saved_as(self.clone());
            if let Some(target) = target {
                experiment = experiment.target(target);
            }
        }
        experiment.params(settings.params.clone().unwrap_or_default())
    }
}
