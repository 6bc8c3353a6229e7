//! The changed and missing writes that follow from telling the model of a failure, and the
//! repeated ones that renew credentials.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::judge::Case;
use crate::judge::handling::{Handling, ToolTurns};
use crate::log::{AttemptId, AttemptRecord, Log};
use crate::plan::Fault;

#[derive(Default)]
pub(super) struct Excuses {
    reported: HashSet<AttemptId>,
    /// From here on the model said something else: the tick in the run, and that in the baseline.
    new_reply: Option<(u64, u64)>,
    /// The spans of the baseline that the run skipped, since its tools stopped at a failure.
    skipped: Vec<Range<u64>>,
    /// A write to one of these dependencies may have been refused unseen.
    shut_ports: Vec<usize>,
    /// The spans of the baseline for which the run told the model of a failure.
    told: Vec<Range<u64>>,
}

impl Excuses {
    pub(super) fn new(case: &Case<'_>, baseline: &Log) -> Self {
        let reported: Vec<_> = case
            .chains()
            .filter(|(_, end)| end.handling == Handling::Reported || end.adds_a_turn)
            .collect();
        let Some(first) = reported.iter().filter_map(|(_, end)| end.by).min() else {
            return Self::default();
        };
        let history =
            |attempt: &AttemptRecord| Some(attempt.request.content.conversation.as_ref()?.history);
        let answered = baseline.attempts.iter().filter(|attempt| attempt.succeeded());
        let usual: HashMap<_, _> =
            answered.filter_map(|attempt| Some((history(attempt)?, attempt))).collect();
        let usually_began =
            |id| Some(case.baseline?.attempts(&case.log.attempt(id).request).first()?.began().tick);
        let replies = case.log.attempts[first.0..].iter().filter(|attempt| attempt.succeeded());
        let new_reply = replies
            .filter_map(|attempt| Some((attempt, usual.get(&history(attempt)?))))
            .find_map(|(attempt, usual)| {
                let since = usual.map(|it| it.began().tick).or(usually_began(reported[0].0.last()));
                let differs = usual.is_none_or(|usual| usual.reply.said != attempt.reply.said);
                differs.then_some((attempt.began().tick, since.unwrap_or(0)))
            });
        let turns = ToolTurns::new(case.evidence());
        let skipped = reported.iter().filter_map(|(chain, end)| {
            let asked = usually_began(chain.last())?;
            // The model's own reply lacked calls, so any that it usually makes may be missing.
            let failed = case.log.attempt(chain.last());
            if case.log.culprit(failed).is_some_and(Fault::ends_a_turn) {
                let mut later = baseline.attempts.iter().filter(|it| it.began().tick > asked);
                let next = later.find(|attempt| history(attempt).is_some());
                return Some(asked..next.map_or(u64::MAX, |next| next.began().tick));
            }
            Some(asked..usual.get(&turns.failed_throughout(end.by?)?)?.began().tick)
        });
        Self {
            new_reply,
            skipped: skipped.collect(),
            shut_ports: case.shut_ports().collect(),
            told: turns.failed_among(baseline),
            reported: reported.iter().map(|(chain, _)| chain.last()).collect(),
        }
    }

    pub(super) fn reported(&self, attempts: &[AttemptId]) -> usize {
        attempts.iter().filter(|id| self.reported.contains(id)).count()
    }

    pub(super) fn follows_a_new_reply(&self, write: &AttemptRecord) -> bool {
        self.new_reply.is_some_and(|(since, _)| write.began().tick > since)
    }

    /// For a write of the baseline.
    pub(super) fn was_left_to_the_model(&self, usual: &AttemptRecord) -> bool {
        let tick = usual.began().tick;
        self.new_reply.is_some_and(|(_, since)| tick > since)
            || self.skipped.iter().any(|span| span.contains(&tick))
            || usual.request.dependency.is_some_and(|it| self.shut_ports.contains(&it))
                && self.told.iter().any(|span| span.contains(&tick))
    }
}

/// The first write after each refusal of credentials. A login is one, and must be made again.
pub(super) fn renewals(log: &Log, is_write: impl Fn(&AttemptRecord) -> bool) -> HashSet<AttemptId> {
    let (mut renewals, mut refused) = (HashSet::new(), Vec::new());
    for (id, attempt) in log.each_attempt() {
        let call = attempt.request.identity.loose_fingerprint();
        if attempt.failed_by_fault() && attempt.was_unauthorised() {
            refused.push(call);
        } else if let Some(retried) = refused.iter().position(|refused| *refused == call) {
            refused.remove(retried);
        } else if is_write(attempt) && refused.pop().is_some() {
            renewals.insert(id);
        }
    }
    renewals
}
