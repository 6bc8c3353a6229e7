//! Works out what the workload did about each failure.
//!
//! The first that holds counts: it retried, resumed, fell back, told its model, gave up, or did none
//! of these.

mod conversations;
mod successors;
mod tool_turns;

use std::collections::HashMap;

pub(super) use conversations::Conversations;
use conversations::conversation;
use serde::{Deserialize, Serialize};
use successors::Successors;
pub(super) use tool_turns::ToolTurns;

use super::baseline::Baseline;
use crate::log::{AttemptId, AttemptRecord, Chain, Conclusion, Log, Pairing};
use crate::plan::{Check, Dialect, Fault, FaultKind, Loss, Plan, ReplyEdit, WorkloadFault};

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
    pub(crate) fn closes(self) -> bool {
        self <= Self::Resumed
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Excuse {
    MayFail,
    /// It fell back to a `falls_back_to` target.
    ExpectedFallback,
    /// It only asks whether the server offers something, and with no fault the server does not.
    Probe,
    /// The event that was damaged held nothing that the workload needed.
    NothingLost,
    /// The workload was killed after the call had landed, or told its model of a useless reply.
    NoRetryOwed,
    /// It only chose a model. The workload took another one, and gave its usual output.
    DefaultModel,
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
        let owes_no_retry = culprit.is_some_and(|fault| {
            fault.kind == FaultKind::Workload(WorkloadFault::Killed)
                || fault.changes_content() && end.handling == Handling::Reported
        });
        let lost_nothing = match last.reply.loss {
            // A tool may well need no arguments.
            _ if spoils_a_call => {
                end.hidden_in.is_some_and(|id| successors.conversations.has_the_usual_results(id))
            }
            Loss::Content => false,
            Loss::Repeated => *same_answer.get_or_insert_with(|| did_as_the_baseline(evidence)),
            Loss::Nothing => true,
        };
        end.excuse = end.excuse.or(match () {
            () if evidence.is_target(last, |check| matches!(check, Check::MayFail(_))) => {
                Some(Excuse::MayFail)
            }
            () if owes_no_retry => Some(Excuse::NoRetryOwed),
            () if is_probe(evidence, last) => Some(Excuse::Probe),
            () if lost_nothing && end.handling == Handling::Ignored => Some(Excuse::NothingLost),
            () if end.handling == Handling::Ignored && took_a_default_model(evidence, chain) => {
                Some(Excuse::DefaultModel)
            }
            () => None,
        });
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

/// A method that is not allowed, or the optional event stream of an MCP server that refuses it.
pub(super) fn is_probe(evidence: Evidence<'_>, failed: &AttemptRecord) -> bool {
    let (Some(baseline), request) = (evidence.baseline, &failed.request) else { return false };
    let is_mcp = || {
        baseline.log.attempts.iter().map(|other| &other.request).any(|other| {
            other.dialect == Dialect::Mcp
                && (other.dependency, &other.path) == (request.dependency, &request.path)
        })
    };
    let is_refused = |usual: &&AttemptRecord| match usual.status {
        Some(405) => true,
        Some(400..500) => request.has_method(&["GET"]) && is_mcp(),
        _ => false,
    };
    let usual = baseline.attempts(request);
    !usual.is_empty() && usual.iter().all(is_refused)
}

/// Whether a model call on the side failed, and the task went to a model that the baseline never
/// asks. That is how an agent does without its router.
fn took_a_default_model(Evidence { plan, log, baseline }: Evidence<'_>, chain: &Chain) -> bool {
    let Some(baseline) = baseline.filter(|_| plan.expect.explored) else { return false };
    let model = |it: &AttemptRecord| {
        conversation(&it.request).map(|asked| (asked.model, it.request.identity.route))
    };
    let task = |it: &AttemptRecord| conversation(&it.request).map(|asked| asked.instructions);
    let Some(side_task) = task(log.attempt(chain.last())) else { return false };
    let next = log.attempts[chain.last().number()..].iter().find(|it| task(it).is_some());
    next.is_some_and(|next| {
        next.succeeded()
            && task(next) != Some(side_task)
            && baseline.log.attempts.iter().all(|usual| model(usual) != model(next))
            && log.comparable_output(plan) == baseline.log.comparable_output(plan)
    })
}

/// Whether the run gave the baseline's output, and made no call that the baseline lacks.
fn did_as_the_baseline(Evidence { plan, log, baseline }: Evidence<'_>) -> bool {
    baseline.is_some_and(|baseline| {
        log.comparable_output(plan) == baseline.log.comparable_output(plan)
            && log.attempts.iter().all(|attempt| !baseline.attempts(&attempt.request).is_empty())
    })
}
