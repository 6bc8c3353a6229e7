//! Compares a run's writes with a baseline's.

mod excuses;
mod kinds;

use std::collections::{HashMap, HashSet};

use excuses::{Excuses, renewals};
use kinds::{hints, is_write, may_repeat};

use super::effects::may_have_landed;
use super::{Checked, no_baseline};
use crate::judge::{Case, Violation, counted, request_label, violation};
use crate::log::{AttemptId, AttemptRecord, Conclusion, Digest, Log, RequestFacts, Token};
use crate::plan::varying::Field;
use crate::plan::{Check, Reason};

/// How many of a route's writes an unknown one is compared with, field by field.
const MOST_COMPARED: usize = 64;

/// One write of the baseline.
struct Write<'a> {
    usual: Vec<(AttemptId, &'a AttemptRecord)>,
    /// The run's attempts at it, on any dependency.
    made: Vec<AttemptId>,
}

pub(super) fn same_writes(case: &Case<'_>) -> Checked {
    let baseline = case.baseline.ok_or_else(no_baseline)?.log;
    let hints = hints([baseline, case.log]);
    let is_write = |attempt: &AttemptRecord| is_write(&attempt.request, &hints);
    let is_harmless = |check: &Check| matches!(check, Check::Harmless(_));
    let (mut writes, mut by_call) = (Vec::<Write<'_>>::new(), HashMap::<Digest, usize>::new());
    let (mut by_request, mut by_route) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
    // A write is the same under other credentials in its query.
    let mut renewed = HashMap::new();
    for (id, attempt) in baseline.each_attempt().filter(|(_, attempt)| is_write(attempt)) {
        if !is_target_in(case, baseline, id, is_harmless) {
            let index =
                *by_call.entry(attempt.request.identity.fingerprint).or_insert(writes.len());
            if index == writes.len() {
                writes.push(Write { usual: Vec::new(), made: Vec::new() });
                by_request.insert(attempt.request.on_any_dependency(), index);
                renewed.insert(attempt.request.identity.loose_fingerprint(), index);
                by_route.entry(route(&attempt.request)).or_default().push(index);
            }
            writes[index].usual.push((id, attempt));
        }
    }
    let (excuses, renewals) = (Excuses::new(case, baseline), renewals(case.log, is_write));
    let (mut found, mut changed) = (Vec::new(), HashSet::new());
    for (id, attempt) in case.log.each_attempt().filter(|(_, attempt)| is_write(attempt)) {
        let request = &attempt.request;
        if case.evidence().is_target(attempt, is_harmless) || request.identity.partial {
            continue;
        }
        let same = by_call
            .get(&request.identity.fingerprint)
            .or(by_request.get(&request.on_any_dependency()))
            .or(renewed.get(&request.identity.loose_fingerprint()));
        if let Some(index) = same {
            writes[*index].made.push(id);
            continue;
        }
        let on_route = by_route.get(&route(request)).into_iter().flatten().take(MOST_COMPARED);
        let differences = on_route.map(|&index| {
            let mut difference =
                request.difference(&writes[index].usual[0].1.request, &case.plan.same_call);
            // These tell the revision of MCP, which a fallback from `server/discover` changes.
            difference.fields.retain(
                |field| !matches!(field, Field::Body(at) if at.starts_with("/params/_meta/")),
            );
            (index, difference)
        });
        match differences.min_by_key(|(_, difference)| difference.fields.len()) {
            Some((index, difference)) if difference.fields.is_empty() => {
                writes[index].made.push(id)
            }
            Some((index, difference))
                if !case.is_optional(id)
                    && !renewals.contains(&id)
                    && !excuses.follows_a_new_reply(attempt) =>
            {
                let message = format!(
                    "{} differs from the same write with no fault, in {difference}",
                    case.request(id)
                );
                let help = "a fault must not change what is written; if these fields may change, leave them out with same_call";
                found.push(violation(Reason::WriteChanged, message, help).at([id], "changed"));
                changed.insert(index);
            }
            _ => {}
        }
    }
    for (index, write) in writes.iter().enumerate() {
        let (first, usual) = write.usual[0];
        let made = || write.made.iter().map(|id| (*id, case.log.attempt(*id)));
        if is_target_in(case, baseline, first, |check| matches!(check, Check::Polls(_))) {
            continue;
        }
        let (expected, effects) = (effects(write.usual.iter().copied()), effects(made()));
        // A PUT to a fresh id makes a second record.
        let paths: HashSet<_> =
            effects.iter().map(|id| &case.log.attempt(*id).request.path).collect();
        let repeats = if may_repeat(&usual.request, &hints) { paths.len() } else { effects.len() };
        let renewed = effects.iter().filter(|id| renewals.contains(id)).count();
        if repeats > expected.len().max(1) + renewed {
            found.push(duplicate(case, effects, expected.len()));
        } else if expected.len() > effects.len() + excuses.reported(&write.made)
            && matches!(case.conclusion, Conclusion::Success { .. })
            && !changed.contains(&index)
            && !excuses.was_left_to_the_model(baseline.attempt(expected[expected.len() - 1]))
            && !is_target_in(case, baseline, first, |check| matches!(check, Check::MayFail(_)))
        {
            let (request, times) =
                (request_label(case.plan, usual), counted(effects.len(), "time", "times"));
            let message = format!(
                "the workload succeeded, but {request} was accepted {times}, against {} with no fault",
                expected.len()
            );
            let help =
                "make the write or report the failure; if it is optional, name it in may_fail";
            found.push(
                violation(Reason::WriteMissing, message, help)
                    .at(write.made.last().copied(), "not made up for"),
            );
        }
    }
    Ok(found)
}

/// Whether it is a write that a fault must not change.
pub(in crate::judge) fn is_a_guarded_write(case: &Case<'_>, id: AttemptId) -> bool {
    let hints = hints([case.baseline.map_or(case.log, |it| it.log), case.log]);
    let is_write = |attempt: &AttemptRecord| is_write(&attempt.request, &hints);
    let attempt = case.log.attempt(id);
    is_write(attempt)
        && !case.evidence().is_target(attempt, |check| matches!(check, Check::Harmless(_)))
        && !case.is_optional(id)
        && !renewals(case.log, is_write).contains(&id)
}

/// Those of the attempts that must not be repeated.
pub(in crate::judge) fn writes_in(log: &Log, ids: &[AttemptId]) -> impl Iterator<Item = AttemptId> {
    let hints = hints([log, log]);
    ids.iter().copied().filter(move |id| {
        let request = &log.attempt(*id).request;
        is_write(request, &hints) && !may_repeat(request, &hints)
    })
}

fn duplicate(case: &Case<'_>, effects: Vec<AttemptId>, usual: usize) -> Violation {
    let (request, times) = (case.request(effects[effects.len() - 1]), effects.len());
    let message =
        format!("the upstream accepted {request} {times} times, against {usual} with no fault");
    let help = "send one Idempotency-Key with every attempt, or do not repeat a write that may have landed; \
                if it changes nothing, name it in harmless";
    let note = format!("repeats #{}", effects[0].number());
    violation(Reason::DuplicateEffect, message, help).kind("writes").at(effects, note)
}

/// The attempts that may have taken effect. Of those that one dependency got with one key, the first.
fn effects<'a>(attempts: impl Iterator<Item = (AttemptId, &'a AttemptRecord)>) -> Vec<AttemptId> {
    let mut keys = HashSet::new();
    let took_effect = |(_, attempt): &(AttemptId, &AttemptRecord)| {
        let request = &attempt.request;
        may_have_landed(attempt)
            && request.idempotency_key.is_none_or(|key| keys.insert((request.dependency, key)))
    };
    attempts.filter(took_effect).map(|(id, _)| id).collect()
}

/// A baseline is logged without the test's checks, so it is matched against them afterwards.
fn is_target_in(case: &Case<'_>, log: &Log, id: AttemptId, is_wanted: fn(&Check) -> bool) -> bool {
    let checks = case.plan.expect.checks.iter().filter(|check| is_wanted(check));
    checks.filter_map(Check::target).any(|target| log.rematch(case.plan, id, target).is_yes())
}

fn route(request: &RequestFacts) -> Token {
    Token::of((
        request.method.as_str(),
        request.fixed_segments(),
        &request.content.tools,
        request.identity.operation(),
    ))
}
