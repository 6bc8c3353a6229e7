//! How a later request differs from a failed one, without quoting either.

use super::Case;
use crate::log::{AttemptId, RequestFacts};

/// How many later requests like the failed one are compared with it field by field.
const MOST_COMPARED: usize = 16;

pub(super) struct NearMiss {
    pub(super) id: AttemptId,
    /// It differs only in values that read as ids or times, so it may well be the retry.
    pub(super) only_in_ids: bool,
    pub(super) words: String,
}

/// The later request that is most like a failed one.
pub(super) fn near_miss(case: &Case<'_>, failed: AttemptId) -> Option<NearMiss> {
    let ours = &case.log.attempt(failed).request;
    let later =
        case.log.each_attempt().skip(failed.number()).map(|(id, other)| (id, &other.request));
    let later = later.filter(|(_, other)| other.identity.fingerprint != ours.identity.fingerprint);
    let difference = |theirs| ours.difference(theirs, &case.plan.same_call);
    let is_new =
        |theirs: &RequestFacts| case.baseline.is_none_or(|it| it.attempts(theirs).is_empty());
    let alike =
        later.clone().filter(|(_, theirs)| ours.is_on_the_route_of(theirs) && is_new(theirs));
    let mut alike = alike.take(MOST_COMPARED).map(|(id, theirs)| (id, difference(theirs)));
    if let Some((id, fields)) = alike.find(|(_, fields)| fields.only_in_ids) {
        let words = format!(
            "#{} differs from it only in ids or times ({fields}); if that is the retry, leave them out \
             with same_call, or add matches_baseline, which learns them",
            id.number()
        );
        return Some(NearMiss { id, only_in_ids: true, words });
    }
    let all = later.map(|(id, theirs)| (id, theirs, parts(ours, theirs)));
    let (id, theirs, parts) =
        all.min_by_key(|(.., parts)| (parts.contains(&"path"), parts.len()))?;
    if parts.contains(&"path") && parts[0] != "path" {
        return None;
    }
    let advice = match parts.as_slice() {
        ["query"] | ["body"] | ["query", "body"] => {
            format!(
                " ({}); if it is the retry, leave what changes out with same_call",
                difference(theirs)
            )
        }
        _ => String::new(),
    };
    let unseen = if case.plan.same_call.key.is_some() { "same_call key" } else { "headers" };
    let parts = if parts.is_empty() { unseen.to_owned() } else { parts.join(" and ") };
    let words =
        format!("the nearest later request, #{}, differs in its {parts}{advice}", id.number());
    Some(NearMiss { id, only_in_ids: false, words })
}

fn parts(ours: &RequestFacts, theirs: &RequestFacts) -> Vec<&'static str> {
    let is_spelt_otherwise = ours.path == theirs.path
        && (ours.dependency, &ours.method) == (theirs.dependency, &theirs.method)
        && ours.identity.route != theirs.identity.route;
    let parts = [
        ("dependency", ours.dependency != theirs.dependency),
        ("method", ours.method != theirs.method),
        ("path", ours.path != theirs.path),
        ("operation", ours.identity.operation() != theirs.identity.operation()),
        ("path's escaping", is_spelt_otherwise),
        ("query", ours.identity.query_hash != theirs.identity.query_hash),
        ("body", ours.identity.body_hash != theirs.identity.body_hash),
    ];
    parts.into_iter().filter(|(_, differs)| *differs).map(|(part, _)| part).collect()
}
