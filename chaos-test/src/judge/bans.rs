//! Why a `never_calls` that no request matched may yet have been broken.

use super::finding::{MissingEvidence, missing, unreadable_body};
use super::label::request_label;
use crate::log::{AttemptId, AttemptRecord, Log};
use crate::plan::{Check, Dialect, Match, Plan, Target};

/// The first doubt about any of the plan's bans.
pub(crate) fn doubt_about_bans(plan: &Plan, log: &Log) -> Option<MissingEvidence> {
    plan.expect.checks.iter().enumerate().find_map(|(index, check)| match check {
        Check::NeverCalls(target) => doubt(plan, log, index, target),
        _ => None,
    })
}

/// `check` is the index under which the log holds each request's match against the target.
pub(super) fn doubt(
    plan: &Plan,
    log: &Log,
    check: usize,
    target: &Target,
) -> Option<MissingEvidence> {
    log.each_attempt().find_map(|(id, attempt)| match attempt.watched_by(check) {
        Match::Yes => None,
        Match::Unknown => Some(unreadable_body()),
        Match::No if attempt.was_unreadable() => {
            let what = format!("the proxy could not read #{}, which a server might", id.number());
            let help = "the timeline says what is wrong with that request: send it as valid HTTP";
            let is_covered = target.covers_dependency(attempt.request.dependency_name(plan));
            is_covered.then(|| missing(what, help))
        }
        Match::No => near_miss(plan, log, id, target),
    })
}

fn near_miss(plan: &Plan, log: &Log, id: AttemptId, target: &Target) -> Option<MissingEvidence> {
    let attempt = log.attempt(id);
    let request = &attempt.request;
    if matches!(request.dialect, Dialect::Future | Dialect::Tcp) {
        return None;
    }
    let meant = target.as_meant(request.method.as_str(), &request.path, &plan.redact)?;
    let is_near = meant != *target && log.rematch(plan, id, &meant) != Match::No;
    (is_near && !is_banned(plan, attempt)).then(|| {
        let sent = request_label(plan, attempt);
        missing(
            format!("{sent} nearly matches {target}; to forbid it, write `{meant}`"),
            "a target has one method or none, `*` as its only wildcard, and its path as it is decoded",
        )
    })
}

/// Another entry has its spelling, and so it is a finding already.
fn is_banned(plan: &Plan, attempt: &AttemptRecord) -> bool {
    let mut matched = attempt.watched.iter().filter(|(_, answer)| answer.is_yes());
    matched.any(|(check, _)| matches!(plan.expect.checks.get(*check), Some(Check::NeverCalls(_))))
}
