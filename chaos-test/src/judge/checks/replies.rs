//! Checks on what a workload makes of a reply that is well formed and of no use.

use super::{Checked, model_requests};
use crate::judge::handling::Conversations;
use crate::judge::{Case, missing, violation};
use crate::log::{AttemptId, AttemptRecord, Conclusion};
use crate::plan::{FaultKind, Reason, ReplyEdit};

pub(super) fn whole_replies(case: &Case<'_>) -> Checked {
    let is_cut_off = |(id, attempt): &(AttemptId, &AttemptRecord)| {
        // A request for a single token is cut off with no fault too, and means to be.
        let mut usual = case.baseline.into_iter().flat_map(|it| it.attempts(&attempt.request));
        let was_received = case.log.culprit(attempt).map_or(attempt.reply.is_cut_off, |fault| {
            fault.kind == FaultKind::Edit(ReplyEdit::LengthCutoff)
        });
        was_received && !case.is_optional(*id) && !usual.any(|usual| usual.reply.is_cut_off)
    };
    let cut_off: Vec<_> = model_requests(case)?.into_iter().filter(is_cut_off).collect();
    if cut_off.is_empty() || !matches!(case.conclusion, Conclusion::Success { .. }) {
        return Ok(Vec::new());
    }
    let conversations = Conversations::new(case.evidence());
    let accepted = cut_off.into_iter().filter(|(id, _)| conversations.asks_for_more(*id).is_none());
    let describe = |(id, _)| {
        let request = case.request(id);
        let message = format!(
            "the reply to {request} ended at the token limit, and the workload succeeded on it"
        );
        let help = "look at why a reply stopped: ask for the rest, ask again, or return an error";
        violation(Reason::CutOffReplyAccepted, message, help).at([id], "taken as whole")
    };
    Ok(accepted.map(describe).collect())
}

/// The proxy logs such a reply as a failure, which is then judged as any other.
pub(super) fn handles_tool_errors(case: &Case<'_>) -> Checked {
    let mut culprits = case.log.attempts.iter().filter_map(|attempt| case.log.culprit(attempt));
    match culprits.any(|fault| fault.kind == FaultKind::McpToolError || fault.spoils_a_tool_call())
    {
        true => Ok(Vec::new()),
        false => Err(missing(
            "no fault made a tool or a tool call fail",
            "use mcp_tool_error, llm_unknown_tool or llm_malformed_tool_call",
        )),
    }
}
