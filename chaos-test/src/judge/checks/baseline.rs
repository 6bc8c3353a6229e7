//! Checks that compare a run with the runs that had no fault.

use std::collections::HashSet;

use super::{Checked, no_baseline};
use crate::judge::redact::without_secrets;
use crate::judge::{Case, Excuse, Violation, counted, missing, printable, violation};
use crate::plan::{Check, Dialect, Reason};

/// The kind of the findings of [`fewer_successes`].
pub(in crate::judge) const FEWER_SUCCESSES: &str = "baseline";
/// How many characters of two outputs are shown, before the first difference and from it on.
const CONTEXT: (usize, usize) = (30, 90);

pub(super) fn matches_baseline(case: &Case<'_>) -> Checked {
    let Some(faulted) = case.log.comparable_output(case.plan) else { return Ok(Vec::new()) };
    let (first, others) = case.baselines.split_first().ok_or_else(no_baseline)?;
    // A fallback may well give another answer, and so may a model that was told of a failure.
    let may_differ = case.chain_ends.iter().any(|end| {
        end.excuse == Some(Excuse::MayFail)
            || (end.handling.is_handled() || end.adds_a_turn)
                && case.plan.expect.baseline_is_implied
    });
    let expected = first.comparable_output(case.plan);
    if may_differ || expected.as_ref() == Some(&faulted) {
        return Ok(Vec::new());
    }
    if others.iter().any(|other| other.comparable_output(case.plan) != expected) {
        let help = "leave times, ports and random values out of what the workload returns";
        return Err(missing("two runs with no fault gave different outputs", help));
    }
    let mut changed = violation(
        Reason::OutputChanged,
        "the workload's output differs from its output with no fault",
        "a fault may delay the answer or end in an error, but must not change it",
    );
    // An output may be a whole response body, so a report holds only its measures.
    let usual = expected.unwrap_or_default();
    let same = faulted.chars().zip(usual.chars()).take_while(|(a, b)| a == b).count();
    let (length, usual_length) = (faulted.chars().count(), usual.chars().count());
    changed.help.push(format!(
        "it has {length} characters against {usual_length}, and first differs at character {}",
        same + 1
    ));
    let secrets = [&case.log.secrets[..], &first.secrets, &case.log.command_secrets].concat();
    changed.excerpt = excerpts([&usual, &faulted], &secrets);
    Ok(vec![changed])
}

/// Secrets are blanked first, since a cut through one would keep it from being recognised.
fn excerpts(outputs: [&str; 2], secrets: &[String]) -> Vec<(&'static str, String)> {
    let [usual, faulted] = outputs.map(|output| without_secrets(output, secrets));
    let same = faulted.chars().zip(usual.chars()).take_while(|(a, b)| a == b).count();
    let start = same.saturating_sub(CONTEXT.0);
    let excerpt = |text: String| {
        let shown: String = text.chars().skip(start).take(same - start + CONTEXT.1).collect();
        let dots = |is_cut| if is_cut { "..." } else { "" };
        let goes_on = text.chars().count() > same + CONTEXT.1;
        format!("{}{}{}", dots(start > 0), printable(&shown), dots(goes_on))
    };
    vec![("no fault", excerpt(usual)), ("this run", excerpt(faulted))]
}

/// A poll or an identical call can look like a retry, but then the call succeeds less often.
pub(in crate::judge) fn fewer_successes(case: &Case<'_>) -> Vec<Violation> {
    let Some(baseline) = case.baseline else { return Vec::new() };
    let is_exempt = |check: &Check| matches!(check, Check::Polls(_) | Check::MayFail(_));
    let left_open: HashSet<_> = case.pairing.open_chains().map(|chain| chain.first()).collect();
    let shortfall = |call: &Vec<_>| {
        let attempts = || call.iter().map(|id| (*id, case.log.attempt(*id)));
        let (failed, attempt) = attempts().find(|(_, attempt)| attempt.failed_by_fault())?;
        // Each of several calls that share a fingerprint has its share of the successes.
        let baseline =
            baseline.successes(&attempt.request) / attempt.request.identity.twins().max(1);
        let faulted = attempts().filter(|(_, attempt)| attempt.succeeded()).count();
        let comparable = attempt.request.dialect != Dialect::Tcp
            && !left_open.contains(&failed)
            && !case.evidence().is_target(attempt, is_exempt);
        (comparable && faulted < baseline).then(|| {
            let (request, times) = (case.request(failed), counted(faulted, "time", "times"));
            let message = format!("{request} succeeded {times}, against {baseline} with no fault");
            let help =
                "a poll or a twin call was taken for the retry, or else one of those is missing: \
                 make up for the failure with a request of its own; if the call may succeed less often, name it in polls";
            violation(Reason::RecoveryNotObserved, message, help)
                .kind(FEWER_SUCCESSES)
                .at([failed], "not made up for")
        })
    };
    case.pairing.calls.iter().filter_map(shortfall).collect()
}
