//! Checks on MCP sessions.

use std::collections::HashMap;
use std::time::Duration;

use super::Checked;
use crate::judge::{Case, missing, violation};
use crate::log::{AttemptId, AttemptRecord, Log};
use crate::plan::{Reason, Timing};
use crate::tolerances::TIME_TO_HEAR_OF_A_404;

pub(super) fn fresh_sessions(case: &Case<'_>) -> Checked {
    let session =
        |it: &AttemptRecord| Some((it.request.dependency, it.request.content.mcp_session?));
    // A notification, or the session's own GET or DELETE, is owed no answer that anyone reads.
    let calls = || case.log.each_attempt().filter(|(_, it)| it.request.content.has_rpc_id);
    let mut gone = HashMap::new();
    for (id, attempt) in calls().filter(|(_, attempt)| attempt.status == Some(404)) {
        if let Some((session, ended)) = session(attempt).zip(attempt.ended()) {
            gone.entry(session).or_insert((id, ended));
        }
    }
    if gone.is_empty() {
        return Err(missing("no MCP session got a 404", "use mcp_session_expired"));
    }
    let logs = [case.log].into_iter().chain(case.baseline.map(|baseline| baseline.log));
    let has_company = logs.into_iter().any(has_calls_side_by_side);
    let lag =
        if case.plan.timing() != Timing::Paused { TIME_TO_HEAR_OF_A_404 } else { Duration::ZERO };
    let reuse = |(id, attempt): (AttemptId, &AttemptRecord)| {
        let (first, ended) = *gone.get(&session(attempt)?)?;
        let retried = case.pairing.retry_of(id).map(|failed| case.log.attempt(failed));
        // Another caller may have set off before it could know.
        let must_know = !has_company
            || attempt.began().at > ended.at + lag
            || retried.is_some_and(|it| it.status == Some(404) && session(it) == session(attempt))
                && !case.pairing.doubtful;
        (attempt.began() > ended && must_know).then(|| {
            let message = format!("{} carried the id of a session that was gone", case.request(id));
            let help = "after a 404, forget the session's id and initialize again";
            let note = format!("its session ended at #{}", first.number());
            violation(Reason::DeadSessionReused, message, help).at([first, id], note)
        })
    };
    Ok(calls().filter_map(reuse).collect())
}

fn has_calls_side_by_side(log: &Log) -> bool {
    let calls: Vec<_> = log.attempts.iter().filter(|it| it.request.content.has_rpc_id).collect();
    calls.windows(2).any(|pair| pair[1].began_before_the_end_of(pair[0]))
}
