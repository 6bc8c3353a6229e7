use super::Checked;
use crate::judge::{Case, MissingEvidence, Offence, Problem};
use crate::log::{AttemptId, AttemptRecord};
use crate::plan::{Dialect, FaultKind};

pub(super) fn error_page_leaked(case: &Case<'_>) -> Vec<Offence> {
    let is_page = |attempt: &AttemptRecord| {
        case.log.fired_on(attempt).any(|fault| matches!(fault.kind, FaultKind::ErrorPage { .. }))
    };
    let Some((page, served)) = case.log.each_attempt().find(|(_, attempt)| is_page(attempt)) else {
        return Vec::new();
    };
    let leaks = case.log.each_attempt().filter(|(_, attempt)| {
        attempt.request.content.leaks_error_page && attempt.began() > served.began()
    });
    leaks.map(|(id, _)| Problem::ErrorPageLeaked.at([page, id])).collect()
}

pub(super) fn orphaned_tool_call(case: &Case<'_>) -> Vec<Offence> {
    let orphaned = |(id, attempt): (_, &AttemptRecord)| {
        Some(Problem::Orphaned(attempt.request.content.orphan?).at([id]))
    };
    case.log.each_attempt().filter_map(orphaned).collect()
}

fn model_requests<'a>(
    case: &Case<'a>,
) -> Result<Vec<(AttemptId, &'a AttemptRecord)>, MissingEvidence> {
    let to_models = case
        .log
        .each_attempt()
        .filter(|(_, attempt)| matches!(attempt.request.dialect, Dialect::Model(_)));
    Some(to_models.collect::<Vec<_>>())
        .filter(|requests| !requests.is_empty())
        .ok_or(MissingEvidence::ModelRequest)
}

pub(super) fn tokens(case: &Case<'_>, limit: u64) -> Checked {
    let (mut used, mut estimated, mut first_over) = (0u64, false, None);
    let mut unknown = false;
    for (id, attempt) in model_requests(case)? {
        used =
            used.saturating_add(attempt.tokens.unwrap_or(attempt.request.content.estimated_tokens));
        estimated |= attempt.tokens.is_none();
        unknown |= attempt.tokens.is_none() && attempt.request.content.compressed;
        first_over = first_over.or((used > limit).then_some(id));
    }
    if unknown && first_over.is_none() {
        return Err(MissingEvidence::ReadableBody);
    }
    Ok(first_over
        .map(|id| Problem::TooManyTokens { used, limit, estimated }.at([id]))
        .into_iter()
        .collect())
}

pub(super) fn cost(case: &Case<'_>, limit: f64, per_call: f64) -> Checked {
    let requests = model_requests(case)?;
    // Rounded to billionths, or three calls at 0.1 would cost more than 0.3.
    let cost_of = |count: usize| (count as f64 * per_call * 1e9).round() / 1e9;
    let first_over = requests.iter().enumerate().find(|(index, _)| cost_of(index + 1) > limit);
    let problem =
        Problem::TooCostly { requests: requests.len(), cost: cost_of(requests.len()), limit };
    Ok(first_over.map(|(_, (id, _))| problem.at([*id])).into_iter().collect())
}
