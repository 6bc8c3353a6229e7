//! Why a workload may succeed although one of its calls never did.

use super::conversations::conversation;
use super::{Evidence, Handling};
use crate::log::{AttemptRecord, Chain};
use crate::plan::{Check, Dialect, FaultKind, WorkloadFault};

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

/// For a chain that did not close. `lost_nothing` says that the fault took nothing from the reply
/// that the workload needed.
pub(super) fn excuse(
    evidence: Evidence<'_>,
    chain: &Chain,
    handling: Handling,
    lost_nothing: bool,
) -> Option<Excuse> {
    let last = evidence.log.attempt(chain.last());
    let owes_no_retry = evidence.log.culprit(last).is_some_and(|fault| {
        fault.kind == FaultKind::Workload(WorkloadFault::Killed)
            || fault.changes_content() && handling == Handling::Reported
    });
    if evidence.is_target(last, |check| matches!(check, Check::MayFail(_))) {
        Some(Excuse::MayFail)
    } else if owes_no_retry {
        Some(Excuse::NoRetryOwed)
    } else if is_probe(evidence, last) {
        Some(Excuse::Probe)
    } else if handling != Handling::Ignored {
        None
    } else if lost_nothing {
        Some(Excuse::NothingLost)
    } else {
        took_a_default_model(evidence, chain).then_some(Excuse::DefaultModel)
    }
}

/// A method that is not allowed, or the optional event stream of an MCP server that refuses it.
pub(in crate::judge) fn is_probe(evidence: Evidence<'_>, failed: &AttemptRecord) -> bool {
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
pub(super) fn did_as_the_baseline(Evidence { plan, log, baseline }: Evidence<'_>) -> bool {
    baseline.is_some_and(|baseline| {
        log.comparable_output(plan) == baseline.log.comparable_output(plan)
            && log.attempts.iter().all(|attempt| !baseline.attempts(&attempt.request).is_empty())
    })
}
