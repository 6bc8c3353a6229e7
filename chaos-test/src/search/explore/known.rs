//! Which findings of a run the `known` entries accept, and which entries would accept the rest.
//!
//! An entry is about one finding under one step. Each violation is therefore put down to a step
//! first, so that an entry hides nothing that another call or another fault is to blame for.

use std::sync::Arc;

use super::Explorer;
use super::place::{Place, is_named};
use super::step::Step;
use crate::judge::Violation;
use crate::lock::lock;
use crate::log::{AttemptId, Firing, Log};
use crate::plan::{FaultPattern, Known, Reason, Target};

/// With more paths than this on one route, a printed entry has a `*` for their ids.
const MOST_EXACT_PATHS: usize = 3;
/// Stands in a printed entry for what only its user can say.
const WHY: &str = "TODO: say why this is accepted";

/// An entry that accepts a violation, both by index.
#[derive(Clone, Copy)]
pub(super) struct Acceptance {
    pub(super) entry: usize,
    pub(super) violation: usize,
}

/// A finding that no entry accepts, with the call and the fault that an entry would have to name.
#[derive(Clone, PartialEq)]
pub(super) struct Sighting {
    reason: Reason,
    place: Arc<Place>,
    candidate: usize,
}

/// What one run was given, and what was found in it.
pub(super) struct Evidence<'a> {
    pub(super) steps: &'a [Step],
    pub(super) log: &'a Log,
    pub(super) violations: &'a [Violation],
}

impl Evidence<'_> {
    /// The steps that acted on the violation's attempts, or all if none did. The last is blamed.
    fn suspects(&self, violation: &Violation) -> Vec<usize> {
        let attempts = violation.attempts.iter().map(|id| self.log.attempt(*id));
        let acted = attempts.flat_map(|attempt| {
            attempt.applied_faults.iter().copied().chain(attempt.failure().and_then(|it| it.by))
        });
        let fired = acted.map(|id| self.log.applied_fault(id));
        let rules: Vec<_> =
            fired.filter(|it| it.firing == Firing::Fired).map(|it| it.rule).collect();
        let all = 0..self.steps.len();
        let hit: Vec<_> = all.clone().filter(|index| rules.contains(index)).collect();
        if hit.is_empty() { all.collect() } else { hit }
    }

    /// Where the violation shows, if its step caused the same finding at another path too. An
    /// entry for the faulted call is then not enough, or a second such bug would hide behind it.
    fn one_of_several(&self, violation: &Violation) -> Option<AttemptId> {
        let (own, blamed) = (*violation.attempts.last()?, self.suspects(violation).pop());
        let request = |id: AttemptId| &self.log.attempt(id).request;
        let is_elsewhere = |other: &Violation| {
            other.reason() == violation.reason()
                && other.attempts.last().is_some_and(|id| {
                    let (ours, theirs) = (request(own), request(*id));
                    !(theirs.is_on_the_route_of(ours) && theirs.path == ours.path)
                        && self.suspects(other).pop() == blamed
                })
        };
        self.violations.iter().any(is_elsewhere).then_some(own)
    }
}

impl Explorer<'_> {
    pub(super) fn acceptances(&self, run: &Evidence<'_>) -> Vec<Acceptance> {
        let mut accepted = Vec::new();
        for (violation, found) in run.violations.iter().enumerate() {
            let entries = self.accepting(run, found).into_iter();
            accepted.extend(entries.map(|entry| Acceptance { entry, violation }));
        }
        if let [step] = run.steps {
            lock(&self.known_alone).extend(accepted.iter().map(|it| (step.key(), it.entry)));
        }
        accepted
    }

    pub(super) fn is_known_alone(&self, step: &Step) -> bool {
        step.known.iter().any(|entry| lock(&self.known_alone).contains(&(step.key(), *entry)))
    }

    /// The entries that accept the violation. It is accepted if there is any.
    fn accepting(&self, run: &Evidence<'_>, violation: &Violation) -> Vec<usize> {
        let known = &self.search.explore.known;
        let for_this_finding = |entry: &usize| known[*entry].reason == violation.reason();
        let (suspects, mut entries) = (run.suspects(violation), Vec::new());
        for index in &suspects {
            let step = &run.steps[*index];
            // The first fault of a pair excuses only what it causes by itself too.
            let answers_for_it = |entry: &usize| {
                Some(index) == suspects.last()
                    || lock(&self.known_alone).contains(&(step.key(), *entry))
            };
            let own = step.known.iter().copied().filter(for_this_finding);
            entries.extend(own.filter(answers_for_it));
        }
        if entries.is_empty() {
            return entries;
        }
        let Some(id) = run.one_of_several(violation) else { return entries };
        let names_the_call = |entry: &usize| {
            let mut faults = suspects.iter().map(|it| &self.catalogue[run.steps[*it].candidate]);
            faults.any(|candidate| known[*entry].holds_under(&candidate.fault))
                && is_named(self.plan(), run.log, id, &known[*entry].target)
        };
        let own = (0..known.len()).filter(for_this_finding).filter(names_the_call);
        match own.collect::<Vec<_>>() {
            own if own.is_empty() => own,
            own => [entries, own].concat(),
        }
    }

    /// What entries would have to name to accept this violation, which none does.
    pub(super) fn sightings(&self, run: &Evidence<'_>, violation: &Violation) -> Vec<Sighting> {
        let reason = violation.reason();
        let Some(step) = run.suspects(violation).pop().map(|index| &run.steps[index]) else {
            return Vec::new();
        };
        let is_for_it = |entry: &usize| self.search.explore.known[*entry].reason == reason;
        let faulted = (!step.known.iter().any(is_for_it)).then(|| step.place.clone());
        let shown =
            run.one_of_several(violation).map(|id| Place::of(self.plan(), run.log.attempt(id)));
        let sighting = |place| Sighting { reason, place, candidate: step.candidate };
        faulted.into_iter().chain(shown).map(sighting).collect()
    }

    /// One entry for each finding and call, with `first`'s before any other's.
    pub(super) fn entries_for(&self, sightings: &[Sighting], first: Reason) -> Vec<Known> {
        let named = |it: &Sighting| (it.reason, self.target_for(it, sightings), it.candidate);
        let mut named: Vec<_> = sightings.iter().map(named).collect();
        named.sort_by_cached_key(|(reason, target, candidate)| {
            (*reason != first, reason.rank(), target.to_string(), *candidate)
        });
        let entry = |alike: &[(Reason, Target, usize)]| {
            let mut faults = Vec::new();
            for (.., candidate) in alike {
                let fault = FaultPattern::Exactly(self.catalogue[*candidate].fault.clone());
                if !faults.contains(&fault) {
                    faults.push(fault);
                }
            }
            let (reason, target, _) = alike[0].clone();
            Known { reason, target, faults: Some(faults), why: WHY.to_owned() }
        };
        named.chunk_by(|a, b| (a.0, &a.1) == (b.0, &b.1)).map(entry).collect()
    }

    /// The exact path, unless its ids change from run to run or are too many to list.
    fn target_for(&self, sighting: &Sighting, all: &[Sighting]) -> Target {
        let Place { exact, any_id } = &*sighting.place;
        let is_made = |log: &Arc<Log>| {
            log.each_attempt().any(|(id, _)| is_named(self.plan(), log, id, exact))
        };
        let mut paths = Vec::new();
        for other in all.iter().map(|it| &it.place).filter(|it| it.any_id == *any_id) {
            if paths.len() <= MOST_EXACT_PATHS && !paths.contains(&other) {
                paths.push(other);
            }
        }
        let is_steady = paths.len() <= MOST_EXACT_PATHS && self.baselines.iter().all(is_made);
        if is_steady { exact } else { any_id }.clone()
    }
}
