//! The changed and missing writes that follow from telling the model of a failure.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::judge::Case;
use crate::judge::handling::{Handling, ToolTurns};
use crate::log::{AttemptId, AttemptRecord, Log};

#[derive(Default)]
pub(super) struct Excuses {
    reported: HashSet<AttemptId>,
    /// From here on the model said something else: the tick in the run, and that in the baseline.
    new_reply: Option<(u64, u64)>,
    /// The spans of the baseline that the run skipped, since its tools stopped at a failure.
    skipped: Vec<Range<u64>>,
}

impl Excuses {
    pub(super) fn new(case: &Case<'_>, baseline: &Log) -> Self {
        let reported: Vec<_> =
            case.chains().filter(|(_, end)| end.handling == Handling::Reported).collect();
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
            let told = usual.get(&turns.failed_throughout(end.by?)?)?;
            Some(usually_began(chain.last())?..told.began().tick)
        });
        Self {
            new_reply,
            skipped: skipped.collect(),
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
    }
}
