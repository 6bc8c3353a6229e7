//! An MCP server may accept a retry and give its result only to a later request.
//!
//! That request is the protocol's next step and no retry, so it joins no chain, and no check on
//! waits or attempts sees it.

use crate::log::{AttemptId, AttemptRecord, Log, RequestFacts};

/// Whether the call got its result, in the reply to `retry` or in one that went on from that.
pub(super) fn has_result(log: &Log, call: &RequestFacts, retry: AttemptId) -> bool {
    let is_whole = |attempt: &AttemptRecord| attempt.succeeded() && attempt.reply.interim.is_none();
    let attempt = log.attempt(retry);
    if attempt.reply.interim.is_none() || !attempt.succeeded() || !call.awaits_rpc_result() {
        return attempt.succeeded();
    }
    let places = |attempt: &AttemptRecord| {
        let content = &attempt.request.content;
        let session = content.mcp_session;
        [attempt.reply.last_event_id, content.resumes_from].map(|event| Some((session, event?)))
    };
    let mut resumable = Vec::from(places(attempt));
    log.attempts[retry.0 + 1..].iter().any(|later| {
        let (request, [_, resumed]) = (&later.request, places(later));
        let goes_on = request.dependency == call.dependency
            && (request.identity.fingerprint == call.identity.fingerprint
                || call.content.rpc_call.is_some_and(|it| request.content.rpc_call == Some(it))
                || resumed.is_some() && resumable.contains(&resumed));
        if goes_on {
            resumable.extend(places(later));
        }
        goes_on && is_whole(later)
    })
}
