//! Works out what the workload did about each failure.
//!
//! The first that holds counts: it retried, resumed, fell back, told its model, gave up, or did none
//! of these.

mod conversations;
mod excuse;
mod successors;
mod tool_turns;

use std::collections::HashMap;

pub(super) use conversations::Conversations;
pub(crate) use excuse::Excuse;
pub(super) use excuse::is_probe;
use excuse::{did_as_the_baseline, excuse};
use serde::{Deserialize, Serialize};
use successors::Successors;
pub(super) use tool_turns::ToolTurns;

use super::baseline::Baseline;
use crate::log::{AttemptId, AttemptRecord, Chain, Conclusion, Log, Pairing};
use crate::plan::{Check, Fault, FaultKind, Loss, Plan, ReplyEdit};

/// What the workload did about a failure, from the fullest recovery to none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Handling {
    Retried,
    Resumed,
    FellBack,
    Reported,
    GaveUp,
    Ignored,
}

impl Handling {
    /// The call got its answer in the end.
    pub(crate) fn closes(self) -> bool {
        matches!(self, Self::Retried | Self::Resumed)
    }

    /// A later request got the call's answer, or another in its place.
    pub(super) fn has_a_successor(self) -> bool {
        self.closes() || self == Self::FellBack
    }

    /// The call never succeeded, and the workload dealt with that.
    pub(crate) fn is_handled(self) -> bool {
        matches!(self, Self::FellBack | Self::Reported)
    }

    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Retried => "retried",
            Self::Resumed => "resumed",
            Self::FellBack => "fell back",
            Self::Reported => "reported",
            Self::GaveUp => "gave up",
            Self::Ignored => "ignored",
        }
    }
}

/// What became of one chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ChainEnd {
    pub(crate) handling: Handling,
    /// The request that retried it, resumed it, took its place or told the model of it.
    pub(crate) by: Option<AttemptId>,
    /// Why the workload may succeed although the call did not.
    pub(crate) excuse: Option<Excuse>,
    /// The model request that should have told of it.
    pub(crate) hidden_in: Option<AttemptId>,
    /// Its attempts, and those of the requests that were meant to take its place.
    pub(crate) attempts: usize,
    /// It was resumed in a turn of its own, after which the model may well say other things.
    pub(crate) adds_a_turn: bool,
}

/// What is known before any chain is judged.
#[derive(Clone, Copy)]
pub(super) struct Evidence<'a> {
    pub(super) plan: &'a Plan,
    pub(super) log: &'a Log,
    pub(super) baseline: Option<&'a Baseline<'a>>,
}

impl Evidence<'_> {
    /// Whether the attempt matches the target of a check that `is_wanted` picks.
    pub(super) fn is_target(&self, attempt: &AttemptRecord, is_wanted: fn(&Check) -> bool) -> bool {
        let mut checks = self.plan.expect.checks.iter().enumerate();
        checks.any(|(index, check)| is_wanted(check) && attempt.watched_by(index).is_yes())
    }
}

/// One for each chain.
pub(super) fn chain_ends(evidence: Evidence<'_>, pairing: &Pairing) -> Vec<ChainEnd> {
    let Evidence { plan, log, .. } = evidence;
    let gave_up = matches!(log.conclusion(plan), Conclusion::ReportedFailure { .. });
    let end_of = |chain: &Chain| {
        let (handling, by) = match closing_retry(evidence, chain) {
            Some((handling, by)) => (handling, Some(by)),
            None => (if gave_up { Handling::GaveUp } else { Handling::Ignored }, None),
        };
        let attempts = chain.attempts.len();
        ChainEnd { handling, by, excuse: None, hidden_in: None, attempts, adds_a_turn: false }
    };
    let mut ends: Vec<_> = pairing.chains.iter().map(end_of).collect();
    if ends.iter().all(|end| end.by.is_some()) {
        return ends;
    }
    let (mut successors, mut turns) = (Successors::new(evidence), ToolTurns::new(evidence));
    // From the last, since what takes a call's place may itself break and be resumed.
    let mut resumed = HashMap::new();
    for (chain, end) in
        pairing.chains.iter().zip(&mut ends).rev().filter(|(_, end)| end.by.is_none())
    {
        let culprit = log.culprit(log.attempt(chain.last()));
        if culprit.is_some_and(|fault| fault.kind == FaultKind::Edit(ReplyEdit::LengthCutoff)) {
            end.by = successors.conversations.asks_for_more(chain.last());
            end.handling = end.by.map_or(end.handling, |_| Handling::Resumed);
        } else {
            successors.follow(chain, &resumed, end);
        }
        end.adds_a_turn =
            end.handling == Handling::Resumed && culprit.is_some_and(Fault::ends_a_turn);
        resumed.extend(end.by.filter(|_| end.handling.closes()).map(|by| (chain.last(), by)));
    }
    // A stand-in that failed too was not the first try.
    let index_of = |first| pairing.chains.binary_search_by_key(&first, Chain::first).ok();
    for (own, earlier) in
        successors.stand_ins.iter().rev().filter_map(|it| index_of(it.0).zip(index_of(it.1)))
    {
        ends[own].attempts = ends[own].attempts.max(ends[earlier].attempts);
    }
    let mut same_answer = None;
    for (chain, end) in
        pairing.chains.iter().zip(&mut ends).filter(|(_, end)| !end.handling.closes())
    {
        let last = log.attempt(chain.last());
        let culprit = log.culprit(last);
        let spoils_a_call = culprit.is_some_and(Fault::spoils_a_tool_call);
        match end.by {
            None if spoils_a_call => turns.follow_a_spoilt_call(last, end),
            None => turns.follow(log.attempt(chain.first()), last, end),
            Some(_) => {}
        }
        let lost_nothing = match last.reply.loss {
            // A tool may well need no arguments.
            _ if spoils_a_call => {
                end.hidden_in.is_some_and(|id| successors.conversations.has_the_usual_results(id))
            }
            Loss::Content => false,
            Loss::Repeated => *same_answer.get_or_insert_with(|| did_as_the_baseline(evidence)),
            Loss::Nothing => true,
        };
        end.excuse = end.excuse.or(excuse(evidence, chain, end.handling, lost_nothing));
    }
    ends
}

fn closing_retry(evidence: Evidence<'_>, chain: &Chain) -> Option<(Handling, AttemptId)> {
    let attempt = |id: &AttemptId| evidence.log.attempt(*id);
    if chain.closed {
        let [first, last] = [chain.first(), chain.last()].map(|id| &attempt(&id).request.content);
        let continues = (first.resumes_from, first.range) != (last.resumes_from, last.range);
        return Some((if continues { Handling::Resumed } else { Handling::Retried }, chain.last()));
    }
    let baseline = evidence.baseline?;
    let mut retries = chain.attempts.iter().rev().take_while(|id| !attempt(id).failed_by_fault());
    retries.find(|id| baseline.has_the_same_error(attempt(id))).map(|id| (Handling::Retried, *id))
}
