//! From a cell to the builder that the macro uses too.

use super::Cell;
use super::read::{Backend, ExploreKeys, ScenarioDependency};
use super::route::Route;
use crate::{Dependency, Experiment};

impl Cell {
    /// A fresh experiment that can run any number of times. It explores if the file says so.
    pub(crate) fn experiment(&self) -> Experiment {
        let settings = &self.settings;
        let mut experiment = Experiment::of_plan(settings.plan.clone());
        for described in &settings.dependencies {
            experiment = experiment.dependency(dependency(described));
        }
        if let Some(ExploreKeys { explore, target, .. }) = settings.exploration.clone() {
            let cell = self.clone();
            experiment =
                experiment.explore(explore).saved_as(move |rules, expect, seed, folder| {
                    cell.seeded(seed).standalone(rules, expect, folder)
                });
            if let Some(target) = target {
                experiment = experiment.target(target);
            }
        }
        experiment.params(settings.params.clone().unwrap_or_default())
    }
}

fn dependency(described: &ScenarioDependency) -> Dependency {
    let dependency = Dependency::new(&described.name);
    match described.backend.clone() {
        Backend::Routes(routes) if routes.is_empty() => dependency,
        Backend::Routes(routes) => {
            dependency.mock_with(move || routes.iter().map(Route::mock).collect::<Vec<_>>())
        }
        Backend::Model(model) => dependency.mock(model),
        Backend::Mcp(server) => dependency.mock(server),
        Backend::Service { url, ca_file, start, .. } => {
            let mut dependency = dependency.upstream(url);
            if let Some(path) = ca_file {
                dependency = dependency.ca_file(path);
            }
            if let Some(process) = start {
                dependency = dependency.managed(process);
            }
            dependency
        }
    }
}
