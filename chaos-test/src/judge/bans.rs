//! Why a `never_calls` that no request matched may yet have been broken.

use super::finding::{MissingEvidence, missing, unreadable_body};
use super::label::request_label;
use super::unserved_replies;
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
    let in_requests =
        log.each_attempt().find_map(|(id, attempt)| match attempt.watched_by(check) {
            Match::Yes => None,
            Match::Unknown => Some(unreadable_body()),
            Match::No if attempt.was_unreadable() => {
                let what =
                    format!("the proxy could not read #{}, which a server might", id.number());
                let help =
                    "the timeline says what is wrong with that request: send it as valid HTTP";
                let is_covered = target.covers_dependency(attempt.request.dependency_name(plan));
                is_covered.then(|| missing(what, help))
            }
            Match::No => near_miss(plan, log, id, target),
        });
    in_requests.or_else(|| unserved_replies::doubt(plan, log))
}

fn near_miss(plan: &Plan, log: &Log, id: AttemptId, target: &Target) -> Option<MissingEvidence> {
    let attempt = log.attempt(id);
    let request = &attempt.request;
    if matches!(request.dialect, Dialect::Future | Dialect::Tcp) || request.is_over_stdio() {
        return None;
    }
    let near = |written: &Target| {
        let methods = [Some(request.method.as_str()), request.content.method_override.as_deref()];
        let readings = methods.into_iter().flatten();
        let mut readings =
            readings.filter_map(|it| written.as_meant(it, &request.path, &plan.redact));
        readings.find(|it| it != target && log.rematch(plan, id, &request.ban(it)) != Match::No)
    };
    let base_path = request.dependency.and_then(|index| log.base_paths.get(&index));
    // A base path may be a secret, so a target that holds one is not shown.
    let (meant, shown, help) = match near(target) {
        Some(meant) => (
            meant,
            target.to_string(),
            "a target has one method or none, `*` as its only wildcard, and its path as it is decoded",
        ),
        None => (
            target.without_base_path(base_path?).iter().find_map(near)?,
            "a target that starts with the upstream's base path".to_owned(),
            "a target has the path that the client sends to the proxy, which adds the base path",
        ),
    };
    (!is_banned(plan, attempt)).then(|| {
        let sent = request_label(plan, attempt);
        missing(format!("{sent} nearly matches {shown}; to forbid it, write `{meant}`"), help)
    })
}

/// Another entry has its spelling, and so it is a finding already.
fn is_banned(plan: &Plan, attempt: &AttemptRecord) -> bool {
    let mut matched = attempt.watched.iter().filter(|(_, answer)| answer.is_yes());
    matched.any(|(check, _)| matches!(plan.expect.checks.get(*check), Some(Check::NeverCalls(_))))
}
