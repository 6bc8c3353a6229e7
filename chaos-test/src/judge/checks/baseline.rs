use std::collections::HashMap;

use super::Checked;
use crate::judge::{Case, MissingEvidence, Offence, Problem};
use crate::log::{Conclusion, Digest, Log};
use crate::plan::Dialect;

fn output<'a>(case: &Case<'_>, log: &'a Log) -> Option<&'a str> {
    match log.workload_end()?.conclusion(case.plan) {
        Conclusion::Success { output } => Some(output),
        _ => None,
    }
}

pub(super) fn same_output(case: &Case<'_>) -> Checked {
    let Conclusion::Success { output: faulted } = case.conclusion else { return Ok(Vec::new()) };
    let (first, others) = case.baselines.split_first().ok_or(MissingEvidence::Baseline)?;
    let expected = output(case, first);
    if expected == Some(faulted) {
        Ok(Vec::new())
    } else if others.iter().any(|other| output(case, other) != expected) {
        Err(MissingEvidence::SteadyBaseline)
    } else {
        Ok(vec![Problem::OutputChanged.into()])
    }
}

/// A poll or a twin call can pass for a retry, but it cannot make up the number of successes.
pub(in crate::judge) fn fewer_successes(case: &Case<'_>) -> Vec<Offence> {
    let Some(baseline) = case.baselines.first() else { return Vec::new() };
    let mut usual: HashMap<Digest, usize> = HashMap::new();
    for attempt in baseline.attempts.iter().filter(|attempt| attempt.succeeded()) {
        *usual.entry(attempt.request.identity.fingerprint).or_default() += 1;
    }
    let left_open: std::collections::HashSet<_> =
        case.pairing.open_chains().map(|chain| chain.first()).collect();
    let shortfall = |call: &Vec<_>| {
        let attempts = || call.iter().map(|id| (*id, case.log.attempt(*id)));
        let (failed, attempt) = attempts().find(|(_, attempt)| attempt.failed_by_fault())?;
        let baseline = *usual.get(&attempt.request.identity.fingerprint)?;
        let faulted = attempts().filter(|(_, attempt)| attempt.succeeded()).count();
        let comparable = attempt.request.dialect != Dialect::Tcp && !left_open.contains(&failed);
        (comparable && faulted < baseline)
            .then(|| Problem::FewerSuccesses { baseline, faulted }.at([failed]))
    };
    case.pairing.calls.iter().filter_map(shortfall).collect()
}
