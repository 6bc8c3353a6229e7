//! The findings for a workload that failed when it was not meant to.

use super::deadline::timed_out;
use super::{NEVER_SUCCEEDED, READ_STDERR, is_behind_a_flood, run_error};
use crate::judge::{Case, Violation, violation};
use crate::log::{Chain, Conclusion, Reach, ServiceEnd, WorkloadEnd};
use crate::plan::{Outcome, Reason};

/// For a workload that neither succeeded nor rightly gave up.
pub(in crate::judge) fn workload_failure(case: &Case<'_>, ending: Reason) -> Option<Violation> {
    if ending == Reason::GaveUp || matches!(case.conclusion, Conclusion::Success { .. }) {
        return None;
    }
    let failed: Vec<_> = case.pairing.open_chains().map(|chain| chain.last()).collect();
    let met_its_own_write = |chain: &Chain| {
        let (first, last) = (case.log.attempt(chain.first()), case.log.attempt(chain.last()));
        first.reach == Reach::Accepted
            && !first.request.has_method(&["GET", "HEAD"])
            && last.is_upstream_error()
            && matches!(last.status, Some(400..500))
    };
    let help = match case.plan.expect.outcome {
        _ if case.pairing.open_chains().any(met_its_own_write) => {
            "the upstream had accepted the first attempt, and refused its retry: find out whether a write landed before you repeat it"
        }
        _ if failed.iter().any(|id| is_behind_a_flood(case, *id)) => READ_STDERR,
        Outcome::GivesUp | Outcome::EndsSafely => {
            "no call ended in an injected failure, so this is not giving up on one: the workload's error says what it met"
        }
        _ if failed.is_empty() => "no call was left failed, so look at the workload's own error",
        _ if failed.iter().any(|id| case.lost_its_server(*id)) => {
            "start the stdio server again, then retry the call; if stopping is right, expect gives_up"
        }
        _ => "retry the failed call; if stopping is right, expect gives_up",
    };
    let crash = |how: &str| {
        let help = "a failed dependency should end in a retry or an error, not in a crash";
        violation(Reason::WorkloadPanicked, format!("the workload {how}"), help)
    };
    let found = match case.log.workload_end() {
        Some(WorkloadEnd::Failed { .. }) => violation(
            Reason::WorkloadFailed,
            format!("the workload returned Err{}", left_failed(case)),
            help,
        ),
        Some(WorkloadEnd::Exited { code, .. }) => {
            let wanted = case.plan.success_exit_code;
            let message = match case.log.service.end {
                Some(ServiceEnd::GaveUpStarting) => {
                    format!("the service exited with code {code} before it was ready")
                }
                _ => format!("the workload exited with code {code}, not {wanted}"),
            } + &left_failed(case);
            let zero = "status 0 reports no failure, and success.exit_code asks for another";
            violation(
                Reason::WorkloadExitCodeMismatch,
                message,
                if *code == 0 { zero } else { help },
            )
        }
        Some(WorkloadEnd::Panicked { .. }) => crash("panicked"),
        Some(WorkloadEnd::Signalled { signal }) => crash(&format!("was killed by signal {signal}")),
        Some(WorkloadEnd::TimedOut) => return Some(timed_out(case)),
        _ => {
            let lost = run_error(Reason::InternalError, "the workload's end was not recorded");
            return Some(lost.at(failed, "selected here"));
        }
    };
    Some(found.at(failed, NEVER_SUCCEEDED))
}

/// What the traffic shows of why the workload failed, as the end of a sentence.
fn left_failed(case: &Case<'_>) -> String {
    let last = case.pairing.open_chains().max_by_key(|chain| chain.last());
    let sentence = last.and_then(|chain| {
        let fault = case.log.culprit(case.log.attempt(chain.first()))?;
        let (request, fault) = (case.request(chain.first()), fault.name());
        Some(match chain.attempts.len() {
            1 => format!("; {request} was never retried after {fault}"),
            attempts => {
                format!("; {request} met {fault}, and was given up after {attempts} attempts")
            }
        })
    });
    sentence.unwrap_or_default()
}
