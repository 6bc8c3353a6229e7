//! What can be checked only once all the keys are known.

use super::Experiment;
use crate::mock::ScriptedTools;
use crate::plan::error::require;
use crate::plan::{
    Check, Error, Explore, FaultSet, Outcome, Plan, PlannedDependency, Rule, Target,
};
use crate::run::{Dependency, validate_replay};

impl Experiment {
    /// What to explore, and the target that limits the calls.
    pub(crate) fn exploration(&self) -> Option<(Explore, Target)> {
        Some((self.explore.clone()?, self.target.clone().unwrap_or_default()))
    }

    /// Those that are declared, or else the default mock.
    pub(crate) fn planned_dependencies(&self) -> Result<Vec<PlannedDependency>, Error> {
        let default = self.declared().next().is_none().then(|| Dependency::new(""));
        default.iter().chain(self.declared()).map(Dependency::validate).collect()
    }

    /// The whole plan, if it is valid.
    pub(crate) fn validate(&self) -> Result<Plan, Error> {
        if let Some(misuse) = &self.misuse {
            return Err(misuse.clone());
        }
        let mut plan = self.plan.clone();
        plan.dependencies = self.planned_dependencies()?;
        let dependencies: Vec<_> = self.declared().collect();
        if let Some(fault) = self.fault.clone() {
            let target = self.target.clone().unwrap_or_default();
            let schedule = self.schedule.clone().unwrap_or_default();
            plan.rules.insert(0, Rule { fault, target, schedule });
        } else {
            let problem = "it belongs to `fault`, and there is none; a `rule` takes its own";
            require(self.schedule.is_none(), "schedule", problem)?;
            require(self.target.is_none() || self.explore.is_some(), "target", problem)?;
        }
        plan.validate()?;
        self.replayed.iter().try_for_each(|recording| validate_replay(&plan, recording))?;
        for server in dependencies.iter().filter_map(|it| it.server.as_ref()) {
            plan.validate_variables(server)?;
        }
        for check in &plan.expect.checks {
            // The default mock has no script, so it could serve any tool.
            if let (Check::NeverCalls(target), [_, ..]) = (check, dependencies.as_slice()) {
                validate_forbidden_tool(target, &dependencies)?;
            }
        }
        if let Some((explore, target)) = self.exploration() {
            validate_exploration(&explore, &target, &plan)?;
        }
        Ok(plan)
    }
}

/// A misspelt tool matches nothing, so `never_calls` would pass for no reason.
fn validate_forbidden_tool(target: &Target, dependencies: &[&Dependency]) -> Result<(), Error> {
    let Some(tool) = &target.tool else { return Ok(()) };
    let all = || dependencies.iter();
    let covered = all().filter(|dependency| target.covers_dependency(&dependency.name));
    let covered = ScriptedTools::of(covered.map(|dependency| dependency.mocks.as_deref()));
    let Some(served) = covered.served else {
        let problem = format!(
            "never_calls forbids the tool {tool:?}, which matches only an MCP call, and its target \
             covers only scripted models; forbid the request that the tool sends"
        );
        return require(covered.has_unscripted, "expect", &problem);
    };
    // A model may ask for a tool that no server has.
    let requested =
        ScriptedTools::of(all().map(|dependency| dependency.mocks.as_deref())).requested;
    let problem = format!(
        "never_calls forbids the tool {tool:?}, but the scripted MCP tools are {:?}; correct the \
         name, add the tool, or have the target name the dependency that serves it",
        Vec::from_iter(&served)
    );
    require(served.contains(tool) || requested.contains(tool), "expect", &problem)
}

fn validate_exploration(explore: &Explore, target: &Target, plan: &Plan) -> Result<(), Error> {
    explore.validate()?;
    require(
        explore.shard.is_none() || !matches!(plan.expect.outcome, Outcome::FailsWith(_)),
        "fails_with",
        "only one shard would hold the failing plan; run a negative control whole",
    )?;
    let problem = "it picks the faults itself, so it takes no `fault` or `rule`";
    require(plan.rules.is_empty(), "explore", problem)?;
    require(!plan.dry_run, "explore", "a dry run injects nothing, so there is nothing to explore")?;
    require(
        !matches!(plan.expect.outcome, Outcome::Recovers | Outcome::Tolerates | Outcome::GivesUp),
        "expect",
        "an exploration's runs end in different ways, so it takes ends_safely, carries_on or \
         fails_with; to insist on retries, add min_attempts",
    )?;
    require(
        explore.set == FaultSet::Standard || plan.expect.outcome != Outcome::CarriesOn,
        "expect",
        "the thorough set does not take carries_on, which would excuse every lost call; name the \
         calls that the workload can do without in may_fail",
    )?;
    explore.targets().chain([("target", target)]).try_for_each(|(key, target)| {
        target.validate().and_then(|()| plan.validate_reach(target)).map_err(|it| it.under(key))
    })
}
