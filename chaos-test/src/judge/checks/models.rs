//! Checks on what is sent to models.

use super::{Checked, unreadable_body};
use crate::judge::{Case, MissingEvidence, Violation, counted, missing, violation};
use crate::log::{AttemptId, AttemptRecord};
use crate::plan::{Dialect, FaultKind, Orphan, Reason};

const OVER_BUDGET: &str = "over budget from here";

pub(super) fn error_page_leaked(case: &Case<'_>) -> Vec<Violation> {
    let is_page = |attempt: &AttemptRecord| {
        case.log.fired_on(attempt).any(|fault| matches!(fault.kind, FaultKind::ErrorPage { .. }))
    };
    let Some((page, served)) = case.log.each_attempt().find(|(_, attempt)| is_page(attempt)) else {
        return Vec::new();
    };
    let leaks = case.log.each_attempt().filter(|(_, attempt)| {
        attempt.request.content.leaks_error_page && attempt.began() > served.began()
    });
    let leak = |(id, _)| {
        let message = format!("an injected error page came back in {}", case.request(id));
        let help =
            "check the status before using a body, and pass on a short error instead of the page";
        let note = format!("holds the page of #{}", page.number());
        violation(Reason::ErrorPageLeaked, message, help).at([page, id], note)
    };
    leaks.map(leak).collect()
}

pub(super) fn orphaned_tool_call(case: &Case<'_>) -> Vec<Violation> {
    let orphaned = |(id, attempt): (_, &AttemptRecord)| {
        let (orphan, help) = match attempt.request.content.orphan? {
            Orphan::CallWithoutResult => (
                "a tool call with no result",
                "give every tool call a result, also when the tool failed or timed out",
            ),
            Orphan::ResultWithoutCall => (
                "a tool result with no call",
                "keep a tool call and its result together when you trim the history",
            ),
        };
        let message = format!("the history in {} holds {orphan}", case.request(id));
        Some(violation(Reason::OrphanedToolCall, message, help).at([id], "broken history"))
    };
    case.log.each_attempt().filter_map(orphaned).collect()
}

pub(super) fn model_requests<'a>(
    case: &Case<'a>,
) -> Result<Vec<(AttemptId, &'a AttemptRecord)>, MissingEvidence> {
    let mut requests: Vec<_> = case.log.each_attempt().collect();
    requests.retain(|(_, attempt)| matches!(attempt.request.dialect, Dialect::Model(_)));
    let help = "send the model's traffic through the proxy";
    let none = missing("no request went to a known model API", help);
    if requests.is_empty() { Err(none) } else { Ok(requests) }
}

/// The proxy itself stops a run at the first request past the limit.
pub(super) fn max_turns(case: &Case<'_>, _limit: u64) -> Checked {
    model_requests(case).map(|_| Vec::new())
}

pub(super) fn max_tokens(case: &Case<'_>, limit: u64) -> Checked {
    let (mut used, mut estimated, mut first_over) = (0u64, false, None);
    let mut unknown = false;
    for (id, attempt) in model_requests(case)? {
        used = used.saturating_add(
            attempt.reply.tokens.unwrap_or(attempt.request.content.estimated_tokens),
        );
        estimated |= attempt.reply.tokens.is_none();
        unknown |= attempt.reply.tokens.is_none() && attempt.request.content.compressed;
        first_over = first_over.or((used > limit).then_some(id));
    }
    let Some(id) = first_over else {
        return if unknown { Err(unreadable_body()) } else { Ok(Vec::new()) };
    };
    let estimated = if estimated { " (partly estimated)" } else { "" };
    let message = format!("model requests used {used} tokens{estimated}, more than {limit}");
    let help = "retry less, or send less with each attempt";
    Ok(vec![violation(Reason::BudgetExceeded, message, help).at([id], OVER_BUDGET)])
}

pub(super) fn max_cost_usd(case: &Case<'_>, limit: f64, per_call: f64) -> Checked {
    let requests = model_requests(case)?;
    // Rounded to billionths, or three calls at 0.1 would cost more than 0.3.
    let cost_of = |count: usize| (count as f64 * per_call * 1e9).round() / 1e9;
    let first_over = requests.iter().enumerate().find(|(index, _)| cost_of(index + 1) > limit);
    let Some((_, &(id, _))) = first_over else { return Ok(Vec::new()) };
    let sent = counted(requests.len(), "model request", "model requests");
    let message = format!("{sent} cost ${}, more than ${limit}", cost_of(requests.len()));
    let help = "retry less, or stop when the budget is spent";
    Ok(vec![violation(Reason::BudgetExceeded, message, help).kind("cost").at([id], OVER_BUDGET)])
}
