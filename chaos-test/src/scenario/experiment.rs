//! From a cell to the builder that the macro uses too.

use super::Cell;
use super::read::{Backend, Exploration, ScenarioDependency};
use super::route::Route;
use crate::{Dependency, Experiment};

impl Cell {
    /// A fresh experiment that can run any number of times. It explores if the file says so.
    pub(crate) fn experiment(&self) -> Experiment {
        let (settings, plan) = (&self.settings, &self.settings.plan);
        let experiment = Experiment::new()
            .same_call(plan.same_call.clone())
            .clock(plan.clock)
            .timeout(plan.timeout)
            .seed(plan.seed)
            .max_requests(plan.max_requests)
            .dry_run(plan.dry_run)
            .success_exit_code(plan.success_exit_code);
        let experiment =
            settings.dependencies.iter().map(dependency).fold(experiment, Experiment::dependency);
        let experiment = plan.rules.iter().cloned().fold(experiment, Experiment::rule);
        let experiment = self.expect().cloned().into_iter().fold(experiment, Experiment::expect);
        let experiment = match settings.exploration.clone() {
            Some(Exploration { explore, target, .. }) => {
                let cell = self.clone();
                let experiment =
                    experiment.explore(explore).saved_as(move |rules, expect, seed, folder| {
                        cell.seeded(seed).standalone(rules, expect, folder)
                    });
                target.into_iter().fold(experiment, Experiment::target)
            }
            None => experiment,
        };
        settings.params.iter().cloned().fold(experiment, Experiment::params)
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
            let dependency =
                ca_file.into_iter().fold(dependency.upstream(url), Dependency::ca_file);
            start.into_iter().fold(dependency, Dependency::managed)
        }
    }
}
