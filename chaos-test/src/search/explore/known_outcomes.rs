//! What became of each `known` entry over the whole exploration.

use super::step::Step;
use super::trial::Trial;
use crate::plan::Known;
use crate::report::exploration::rows::{KnownRow, KnownStatus};
use crate::report::printable;

#[derive(Default)]
pub(super) struct KnownOutcomes(Vec<KnownOutcome>);

/// Singles first, and then so that the order in which runs end plays no part.
type PlanOrder = (usize, usize, Vec<u64>);

struct KnownOutcome {
    known: Known,
    /// The runs of this shard in which it accepted a finding.
    plans: u64,
    /// The finding's words in the first such plan, with that plan's place in the order.
    example: Option<(PlanOrder, String)>,
    /// It accepted a finding, if only in another shard's plan.
    occurred: bool,
    /// One of this shard's plans put a fault that it names at a call that it names.
    tried: bool,
    /// A plan that could have shown the finding was not run, or failed in another way.
    in_doubt: bool,
}

impl KnownOutcomes {
    pub(super) fn new(known: &[Known]) -> Self {
        let untried = |known: &Known| {
            let (plans, example, occurred, tried, in_doubt) = Default::default();
            KnownOutcome { known: known.clone(), plans, example, occurred, tried, in_doubt }
        };
        Self(known.iter().map(untried).collect())
    }

    pub(super) fn record(&mut self, steps: &[Step], trial: &Trial, is_own: bool) {
        if trial.cause().is_some() {
            self.doubt(steps);
        }
        for (index, outcome) in self.0.iter_mut().enumerate() {
            let is_covered = steps.iter().any(|step| step.known.contains(&index));
            outcome.tried |= is_own && is_covered && trial.applied();
            let Some(accepted) = trial.accepted.iter().find(|it| it.entry == index) else {
                continue;
            };
            outcome.occurred = true;
            outcome.plans += u64::from(is_own);
            let order = (steps.len(), steps[0].candidate, steps.iter().map(Step::key).collect());
            if outcome.example.as_ref().is_none_or(|(least, _)| order < *least) {
                let message = &trial.judgement.violations[accepted.violation].message;
                outcome.example = Some((order, printable(message)));
            }
        }
    }

    /// Notes a plan that says nothing of whether its known findings still occur.
    pub(super) fn doubt<'a>(&mut self, steps: impl IntoIterator<Item = &'a Step>) {
        for index in self.concerned(steps) {
            self.0[index].in_doubt = true;
        }
    }

    pub(super) fn doubt_all(&mut self) {
        self.0.iter_mut().for_each(|outcome| outcome.in_doubt = true);
    }

    /// Whether this plan could still show a finding that would otherwise count as gone.
    pub(super) fn awaits(&self, steps: &[Step]) -> bool {
        self.concerned(steps).into_iter().any(|index| self.0[index].status() == KnownStatus::Gone)
    }

    /// An entry may name the call at which a finding shows, and another the call that is faulted.
    fn concerned<'a>(&self, steps: impl IntoIterator<Item = &'a Step>) -> Vec<usize> {
        let entries = steps.into_iter().flat_map(|step| &step.known);
        let reasons: Vec<_> = entries.map(|index| self.0[*index].known.reason).collect();
        (0..self.0.len()).filter(|index| reasons.contains(&self.0[*index].known.reason)).collect()
    }

    pub(super) fn rows(&self) -> Vec<KnownRow> {
        let row = |outcome: &KnownOutcome| KnownRow {
            finding: outcome.known.reason,
            target: outcome.known.target.to_string(),
            faults: outcome.known.faults.iter().flatten().map(ToString::to_string).collect(),
            why: outcome.known.why.clone(),
            status: outcome.status(),
            plans: outcome.plans,
            message: outcome.example.as_ref().map(|(_, message)| message.clone()),
        };
        self.0.iter().map(row).collect()
    }
}

impl KnownOutcome {
    fn status(&self) -> KnownStatus {
        match self {
            Self { occurred: true, .. } => KnownStatus::Occurs,
            Self { tried: false, .. } => KnownStatus::NotTried,
            Self { in_doubt: true, .. } => KnownStatus::NotSeen,
            _ => KnownStatus::Gone,
        }
    }
}
