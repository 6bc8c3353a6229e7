//! How two requests differ, without quoting either.

use crate::log::{AttemptId, Log};

/// The later request that is most like a failed one, and how it differs.
pub(super) fn near_miss(log: &Log, failed: AttemptId) -> Option<String> {
    let ours = &log.attempt(failed).request;
    let later = log.each_attempt().skip(failed.number());
    let (id, differences) = later
        .filter(|(_, other)| other.request.identity.fingerprint != ours.identity.fingerprint)
        .map(|(id, other)| {
            let theirs = &other.request;
            let parts = [
                ("dependency", ours.dependency != theirs.dependency),
                ("method", ours.method != theirs.method),
                ("path", ours.path != theirs.path),
                (
                    "path's escaping",
                    ours.path == theirs.path
                        && (ours.dependency, &ours.method) == (theirs.dependency, &theirs.method)
                        && ours.identity.route != theirs.identity.route,
                ),
                ("query", ours.identity.query_hash != theirs.identity.query_hash),
                ("body", ours.identity.body_hash != theirs.identity.body_hash),
            ];
            let differing = parts.into_iter().filter(|(_, differs)| *differs);
            (id, differing.map(|(part, _)| part).collect::<Vec<_>>())
        })
        .min_by_key(|(_, parts)| (parts.contains(&"path"), parts.len()))?;
    let parts =
        if differences.is_empty() { "same_call key".to_owned() } else { differences.join(" and ") };
    let advice = match differences.as_slice() {
        ["query"] | ["body"] | ["query", "body"] => {
            "; if it is the retry, leave what changes out with same_call"
        }
        _ => "",
    };
    Some(format!("the nearest later request, #{}, differs in its {parts}{advice}", id.number()))
}
