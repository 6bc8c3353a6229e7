//! One fault at one attempt of one call.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::Explorer;
use super::candidate::{Candidate, Reach, Span};
use super::place::{Place, by_head, fingerprint, is_named};
use crate::log::{AttemptId, AttemptRecord, Digest, Log};
use crate::plan::{Dialect, Plan, Rule, Schedule, Target};

/// A call, a route or a dependency, known by identity and not by arrival order.
#[derive(Debug)]
pub(super) struct CallSite {
    pub(super) identity: Digest,
    pub(super) target: Target,
    /// Groups failures, since calls on one route most likely come from the same code.
    pub(super) route: String,
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub(super) site: Arc<CallSite>,
    /// The attempt that it would hit, in the run in which it was found.
    pub(super) attempt: AttemptId,
    /// An index into the catalogue.
    pub(super) candidate: usize,
    /// The site's first match that gets the fault.
    pub(super) from: u64,
    /// How many matches get it. None for all the rest.
    pub(super) count: Option<u64>,
    pub(super) place: Arc<Place>,
    /// The `known` entries that name its call and its fault, by index.
    pub(super) known: Vec<usize>,
    /// The same for `must_survive`.
    pub(super) must_survive: Vec<usize>,
}

impl Step {
    /// The same in every process, so that shards agree.
    pub(super) fn key(&self) -> u64 {
        let site = self.site.identity.0[..8].iter().fold(0, |key, byte| key << 8 | *byte as u64);
        site ^ ((self.candidate as u64) << 32) ^ self.from
    }

    /// Its schedule in a rule whose `from`th match is this step's first.
    pub(super) fn schedule_from(&self, from: u64) -> Schedule {
        match self.count {
            Some(1) => Schedule::nth(from),
            Some(count) => (from..from + count).into(),
            None => (from..).into(),
        }
    }
}

impl Explorer<'_> {
    pub(super) fn rule(&self, step: &Step) -> Rule {
        let Candidate { fault, span, .. } = &self.catalogue[step.candidate];
        let schedule = match span {
            Span::During(time) => Schedule::during(Duration::ZERO..*time),
            _ => step.schedule_from(step.from),
        };
        Rule::new(fault.clone()).target(step.site.target.clone()).schedule(schedule)
    }

    /// Every step that could be taken in a run like this one.
    pub(super) fn steps(&self, log: &Log) -> Vec<Step> {
        let (plan, explore) = (self.plan(), &self.search.explore);
        let mut in_scope = self.in_scope(log).peekable();
        // For each site, how many attempts each candidate has counted there.
        let mut matches: Vec<Vec<u64>> = Vec::new();
        let mut rows: HashMap<Digest, usize> = HashMap::new();
        let mut steps = Vec::new();
        for (id, attempt) in log.each_attempt() {
            let is_in_scope = in_scope.next_if_eq(&id).is_some();
            let call = CallSite::of_call(plan, attempt);
            let route = CallSite::of_route(plan, attempt, &call);
            let dependency = CallSite::of_dependency(plan, attempt);
            let place = Place::of(plan, attempt);
            let names_it = |target| is_named(plan, log, id, target);
            let known = indices(&explore.known, |entry| names_it(&entry.target));
            let demands = indices(&explore.must_survive, |entry| names_it(&entry.target));
            let [call, route, dependency] = [call, route, dependency].map(|site| {
                let next = rows.len();
                (*rows.entry(site.identity).or_insert(next), site)
            });
            matches.resize(rows.len(), vec![0; self.catalogue.len()]);
            for (index, candidate) in self.catalogue.iter().enumerate() {
                let (row, site) = match candidate.reach() {
                    Reach::Call => &call,
                    Reach::Route => &route,
                    Reach::Dependency => &dependency,
                };
                let from = &mut matches[*row][index];
                *from += u64::from(candidate.counts(attempt));
                let Candidate { fault, span, .. } = candidate;
                // A span of time starts at its rule's first match.
                let can_start = *from == 1 || !matches!(span, Span::During(_));
                if is_in_scope && can_start && candidate.suits(log, id) {
                    let (mut known, mut must_survive) = (known.clone(), demands.clone());
                    known.retain(|entry| explore.known[*entry].holds_under(fault));
                    must_survive.retain(|entry| {
                        explore.must_survive[*entry].demands(fault, *span != Span::Once)
                    });
                    steps.push(Step {
                        site: site.clone(),
                        attempt: id,
                        candidate: index,
                        from: *from,
                        count: (*span != Span::Outage).then_some(1),
                        place: place.clone(),
                        known,
                        must_survive,
                    });
                }
            }
        }
        steps
    }
}

fn indices<'a, T>(entries: &'a [T], is_wanted: impl Fn(&'a T) -> bool) -> Vec<usize> {
    (0..entries.len()).filter(|index| is_wanted(&entries[*index])).collect()
}

impl CallSite {
    fn of_call(plan: &Plan, attempt: &AttemptRecord) -> Arc<Self> {
        let request = &attempt.request;
        let target = match request.dialect {
            Dialect::Future => Target::call(&*request.path),
            _ => Target::any().fingerprint(fingerprint(attempt)),
        };
        let path = request.fixed_segments();
        let (dependency, tools) = (request.dependency_name(plan), &request.content.tools);
        let route = format!("{dependency} {} {path:?} {tools:?}", request.method);
        Arc::new(Self { identity: request.identity.fingerprint, target, route })
    }

    fn of_route(plan: &Plan, attempt: &AttemptRecord, call: &Self) -> Arc<Self> {
        let target = by_head(plan, attempt);
        Arc::new(Self {
            identity: Digest::of(target.to_string()),
            target,
            route: call.route.clone(),
        })
    }

    fn of_dependency(plan: &Plan, attempt: &AttemptRecord) -> Arc<Self> {
        let name = attempt.request.dependency_name(plan);
        let target = match plan.dependencies.len() {
            1 => Target::any(),
            _ => Target::any().dependency(name),
        };
        Arc::new(Self { identity: Digest::of(name), target, route: name.to_owned() })
    }
}
