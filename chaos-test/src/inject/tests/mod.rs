//! Which request or connection gets which fault.

mod connections;
mod expiry;
mod fit;
mod rules;
mod runaway;
mod sequences;

use super::{Action, Decision, Injector};
use crate::log::tests::{Request, Script, request, unavailable};
use crate::log::{AttemptId, Firing};
use crate::plan::{Fault, JsonBody, Rule, Schedule, Target, millis, secs};

/// An injector, and the log that it writes to.
struct Bench {
    script: Script,
    injector: Injector,
}

impl Bench {
    fn with(rules: impl IntoIterator<Item = impl Into<Rule>>) -> Self {
        let mut bench = Self { script: Script::new(), injector: Injector::default() };
        rules.into_iter().for_each(|rule| _ = bench.switch_on(rule.into()));
        bench
    }

    fn dry(mut self) -> Self {
        self.script.plan.dry_run = true;
        self
    }

    fn switch_on(&mut self, rule: Rule) -> usize {
        self.injector.switch_on(&self.script.plan, &mut self.script.log, rule)
    }

    fn decide(&mut self, request: impl Into<Request>) -> Decision {
        self.decide_with(request, JsonBody::NotJson)
    }

    fn decide_with(&mut self, request: impl Into<Request>, json: JsonBody<'_>) -> Decision {
        let id = self.script.begin(request);
        self.injector.decide(&self.script.plan, &mut self.script.log, id, json)
    }

    /// The name of the fault that each request gets, or "-".
    fn faults(
        &mut self,
        requests: impl IntoIterator<Item = impl Into<Request>>,
    ) -> Vec<&'static str> {
        let name = |request| self.decide(request).chosen.map_or("-", |chosen| chosen.fault.name());
        requests.into_iter().map(name).collect()
    }

    /// Each selection of a rule, as its occurrence and what became of it.
    fn selections(&self, rule: usize) -> Vec<(u64, Firing)> {
        let applied_faults = self.script.log.applied_by_rule(rule);
        applied_faults.map(|applied| (applied.occurrence, applied.firing.clone())).collect()
    }

    fn matches(&self, rule: usize) -> u64 {
        self.script.log.rules[rule].matches
    }
}

fn always(fault: Fault) -> Rule {
    Rule::new(fault).schedule(Schedule::always())
}
