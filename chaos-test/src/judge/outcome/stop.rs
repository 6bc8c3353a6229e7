//! The findings for a run that the harness stopped at one of its limits.

use super::{CONNECT_TIMEOUT, READ_STDERR, is_a_hung_connect, is_behind_a_flood};
use crate::judge::{Case, Violation, counted, violation};
use crate::log::Stop;
use crate::plan::{Brief, Reason};

/// The violation for which the harness ended the run.
pub(in crate::judge) fn stop(case: &Case<'_>) -> Option<Violation> {
    Some(match case.log.stop? {
        Stop::RequestBudget => {
            let budget = counted(case.plan.max_requests, "request", "requests");
            let message = format!("the run passed its budget of {budget}");
            let help = "look for a loop with no end, or raise max_requests";
            violation(Reason::RequestBudgetExceeded, message, help).endless()
        }
        Stop::Attempts(id) => {
            let (request, cap) = (case.request(id), case.plan.attempt_cap().unwrap_or_default());
            let message =
                format!("{request} was attempted more than {cap} times, so the run was stopped");
            let help = "limit the attempts; a client that is meant to go on longer needs a higher max_attempts";
            violation(Reason::TooManyAttempts, message, help).endless().at([id], "stopped here")
        }
        Stop::Turns(id, cap) => {
            let requests = counted(cap, "model request", "model requests");
            let message = format!("the workload made more than {requests}, so the run was stopped");
            let help = "limit the turns of the agent's loop, and end with an error at that limit";
            violation(Reason::UnboundedLoop, message, help).at([id], "stopped here")
        }
        Stop::Hang(id) => {
            let (request, cap) =
                (case.request(id), Brief(case.plan.hang_cap().unwrap_or_default()));
            let (what, help) = match is_a_hung_connect(case, id) {
                true => ("a connect that never completed".to_owned(), CONNECT_TIMEOUT),
                false if is_behind_a_flood(case, id) => (request, READ_STDERR),
                false => (request, "give the whole request a deadline, its body included"),
            };
            let message =
                format!("the client waited on {what} for more than {cap}, so the run was stopped");
            violation(Reason::NoTimeout, message, help).at([id], format!("held for {cap}"))
        }
    })
}
