//! Checks that compare a run with the runs that had no fault.

use std::collections::{HashMap, HashSet};

use super::Checked;
use crate::judge::{Case, Violation, counted, missing, violation};
use crate::log::{Conclusion, Digest, Log};
use crate::plan::{Dialect, Reason};

fn output<'a>(case: &Case<'_>, log: &'a Log) -> Option<&'a str> {
    match log.workload_end()?.conclusion(case.plan) {
        Conclusion::Success { output } => Some(output),
        _ => None,
    }
}

pub(super) fn matches_baseline(case: &Case<'_>) -> Checked {
    let Conclusion::Success { output: faulted } = case.conclusion else { return Ok(Vec::new()) };
    let Some((first, others)) = case.baselines.split_first() else {
        return Err(missing(
            "there was no run without faults",
            "use run(), which can repeat the workload",
        ));
    };
    let expected = output(case, first);
    if expected == Some(faulted) {
        return Ok(Vec::new());
    }
    if others.iter().any(|other| output(case, other) != expected) {
        let help = "leave times, ports and random values out of what the workload returns";
        return Err(missing("two runs with no fault gave different outputs", help));
    }
    let mut changed = violation(
        Reason::OutputChanged,
        "the workload's output differs from its output with no fault",
        "a fault may delay the answer or end in an error, but must not change it",
    );
    // An output may be a whole response body, so it is not quoted.
    let usual = expected.unwrap_or_default();
    changed.help.push(format!(
        "it has {} characters against {}, and first differs at character {}; print it to see how",
        faulted.chars().count(),
        usual.chars().count(),
        faulted.chars().zip(usual.chars()).take_while(|(a, b)| a == b).count() + 1
    ));
    Ok(vec![changed])
}

/// A poll or an identical call can look like a retry, but then the call succeeds less often.
pub(in crate::judge) fn fewer_successes(case: &Case<'_>) -> Vec<Violation> {
    let Some(baseline) = case.baselines.first() else { return Vec::new() };
    let mut usual: HashMap<Digest, usize> = HashMap::new();
    for attempt in baseline.attempts.iter().filter(|attempt| attempt.succeeded()) {
        *usual.entry(attempt.request.identity.fingerprint).or_default() += 1;
    }
    let left_open: HashSet<_> = case.pairing.open_chains().map(|chain| chain.first()).collect();
    let shortfall = |call: &Vec<_>| {
        let attempts = || call.iter().map(|id| (*id, case.log.attempt(*id)));
        let (failed, attempt) = attempts().find(|(_, attempt)| attempt.failed_by_fault())?;
        let baseline = *usual.get(&attempt.request.identity.fingerprint)?;
        let faulted = attempts().filter(|(_, attempt)| attempt.succeeded()).count();
        let comparable = attempt.request.dialect != Dialect::Tcp && !left_open.contains(&failed);
        (comparable && faulted < baseline).then(|| {
            let (request, times) = (case.request(failed), counted(faulted, "time", "times"));
            let message = format!("{request} succeeded {times}, against {baseline} with no fault");
            let help =
                "what looks like a retry is a poll or a twin call: retry the one that failed";
            violation(Reason::RecoveryNotObserved, message, help)
                .kind("baseline")
                .at([failed], "not made up for")
        })
    };
    case.pairing.calls.iter().filter_map(shortfall).collect()
}
