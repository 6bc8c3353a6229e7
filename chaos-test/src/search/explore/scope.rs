//! Which calls are explored, and whether the settings leave anything to do there.

use std::collections::BTreeSet;

use super::Explorer;
use super::call_kinds::is_housekeeping;
use super::place::is_named;
use crate::log::{AttemptId, AttemptRecord, Log};
use crate::plan::error::require;
use crate::plan::label::listed;
use crate::plan::{Error, Match, MustSurvive, Target};
use crate::report::printable;
use crate::report::wording::request_label;

impl Explorer<'_> {
    /// The attempts that are open to exploration.
    pub(super) fn in_scope<'a>(&'a self, log: &'a Log) -> impl Iterator<Item = AttemptId> {
        let skipped = &self.search.explore.skip;
        self.targeted(log)
            .filter(|id| !skipped.iter().any(|target| is_named(self.plan(), log, *id, target)))
    }

    fn targeted<'a>(&'a self, log: &'a Log) -> impl Iterator<Item = AttemptId> {
        let (plan, target) = (self.plan(), &self.search.target);
        // `Target::any` leaves out wrapped futures.
        let everything = *target == Target::any();
        let wanted = move |(id, attempt): &(AttemptId, &AttemptRecord)| {
            !is_housekeeping(attempt)
                && !attempt.was_unreadable()
                && !attempt.request.content.is_of_the_set_up
                && (everything || log.rematch(plan, *id, target) != Match::No)
        };
        log.each_attempt().filter(wanted).map(|(id, _)| id)
    }

    pub(super) fn require_unskipped(&self, baseline: &Log) -> Result<(), Error> {
        if self.targeted(baseline).next().is_none() || self.in_scope(baseline).next().is_some() {
            return Ok(());
        }
        let calls = self.labels(baseline, self.targeted(baseline));
        Err(Error::invalid("skip", format!("it leaves no call to explore; it matches {calls}")))
    }

    /// There must be a single to run, and one for all that `must_survive` names.
    pub(super) fn require_steps(&self, baseline: &Log) -> Result<(), Error> {
        let explore = &self.search.explore;
        let (key, problem) = match (explore.without.is_empty(), explore.skip.is_empty()) {
            (true, true) => ("faults", "none of them can act on any call that is made"),
            (true, false) => ("skip", "it leaves no call that any of the faults can act on"),
            (false, _) => ("without", "it leaves no fault that can act on any of the calls"),
        };
        require(!self.singles.is_empty(), key, problem)?;
        let mut demands = explore.must_survive.iter().enumerate();
        demands.try_for_each(|(index, demand)| self.require_tried(index, demand, baseline))
    }

    /// A demand that no plan makes would pass for no reason.
    fn require_tried(
        &self,
        index: usize,
        demand: &MustSurvive,
        baseline: &Log,
    ) -> Result<(), Error> {
        let MustSurvive { target, faults } = demand;
        let steps = self.singles.iter().filter(|step| step.must_survive.contains(&index));
        let tried: Vec<_> = steps.map(|step| &self.catalogue[step.candidate].fault).collect();
        let untried = faults.iter().find(|named| !tried.iter().any(|fault| named.matches(fault)));
        let mut calls = self.in_scope(baseline);
        let problem = match untried {
            _ if !calls.any(|id| is_named(self.plan(), baseline, id, target)) => {
                let calls = self.labels(baseline, self.in_scope(baseline));
                format!("{target} matches none of the calls that are explored, which are {calls}")
            }
            Some(fault) => format!(
                "{fault} is not tried at {target}; if it can act there, add it to the set with `with`"
            ),
            None if tried.is_empty() => format!("no transient fault is tried at {target}"),
            None => return Ok(()),
        };
        Err(Error::invalid("must_survive", printable(&problem)))
    }

    fn labels(&self, log: &Log, calls: impl Iterator<Item = AttemptId>) -> String {
        let labels = calls.map(|id| request_label(self.plan(), log.attempt(id)));
        listed(BTreeSet::from_iter(labels))
    }
}
