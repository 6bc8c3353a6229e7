//! How two requests, or two outputs, differ, without quoting either.

use std::sync::Arc;

use crate::log::{AttemptId, Conclusion, Log};
use crate::report::Report;

/// The later request that is most like a failed one, and how it differs.
pub(super) fn near_miss(report: &Report, failed: AttemptId) -> Option<String> {
    let ours = &report.log.attempt(failed).request;
    let later = report.log.each_attempt().skip(failed.number());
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
            (
                id,
                parts
                    .into_iter()
                    .filter(|(_, differs)| *differs)
                    .map(|(part, _)| part)
                    .collect::<Vec<_>>(),
            )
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

/// An output may be a whole response body, so only its shape is told.
pub(super) fn output_changed(report: &Report, baselines: &[Arc<Log>]) -> (String, Vec<String>) {
    let output = |log: &'_ Log| match log.workload_end().map(|end| end.conclusion(&report.plan)) {
        Some(Conclusion::Success { output }) => output.to_owned(),
        _ => String::new(),
    };
    let (faulted, usual) =
        (output(&report.log), baselines.first().map(|log| output(log)).unwrap_or_default());
    let common = faulted.chars().zip(usual.chars()).take_while(|(a, b)| a == b).count();
    let detail = format!(
        "it has {} characters against {}, and first differs at character {}; print it to see how",
        faulted.chars().count(),
        usual.chars().count(),
        common + 1
    );
    let help = "a fault may delay the answer or end in an error, but must not change it".to_owned();
    ("the workload's output differs from its output with no fault".to_owned(), vec![help, detail])
}
