//! The failures that a workload which claims success never made up for.

use std::collections::HashSet;

use super::handling::{ChainEnd, Handling};
use super::near_miss::near_miss;
use super::outcome::NEVER_SUCCEEDED;
use super::{Case, Violation, violation};
use crate::log::{AttemptId, Chain};
use crate::plan::{Dialect, FaultKind, Outcome, Reason, ReplyEdit};

pub(super) fn unrecovered(case: &Case<'_>) -> Vec<Violation> {
    let outcome = case.plan.expect.outcome;
    let is_a_control = case.plan.expect.demands_a_retry();
    let (mut found, mut in_open_chains) = (Vec::new(), HashSet::new());
    // A report shows only the first one's help, and each search for a near miss reads the whole log.
    let mut is_first = true;
    for (chain, end) in case.chains().filter(|(chain, _)| !chain.closed) {
        in_open_chains.extend(chain.attempts.iter().copied());
        let culprit = case.log.culprit(case.log.attempt(chain.last())).map(|fault| &fault.kind);
        // `whole_replies` has its own finding.
        if culprit == Some(&FaultKind::Edit(ReplyEdit::LengthCutoff)) {
            continue;
        }
        let is_accepted = end.handling.closes()
            || end.excuse.is_some()
            || end.handling.is_handled() && outcome == Outcome::EndsSafely;
        if is_a_control && !case.is_optional(chain.last())
            || !is_accepted && !end.handling.is_handled()
        {
            found.extend(end.hidden_in.map(|request| hidden(case, chain, request)));
            found.push(
                accepted_as_whole(case, chain)
                    .unwrap_or_else(|| ignored(case, chain, std::mem::take(&mut is_first))),
            );
        } else if !is_accepted {
            found.push(handled(case, chain, end));
        }
    }
    // Under `pair_each_failure`, a call may have succeeded, but not once for each failure.
    let still_open = case
        .recoveries
        .iter()
        .filter(|row| row.closed_by.is_none() && !case.is_optional(row.failure));
    for id in still_open.map(|row| row.failure).filter(|id| !in_open_chains.contains(id)) {
        let message = format!("a failure of {} has no success of its own", case.request(id));
        let help = "pair_each_failure asks for one success for each failure; without it, one closes them all";
        let unpaired = violation(Reason::RecoveryNotObserved, message, help).kind("unpaired");
        found.push(unpaired.at([id], "not made up for"));
    }
    found
}

fn hidden(case: &Case<'_>, chain: &Chain, request: AttemptId) -> Violation {
    let (call, number) = (case.request(chain.last()), request.number());
    let what = useless_reply(case, chain).map_or("failed".to_owned(), |it| format!("got {it}"));
    let message = format!("{call} {what}, and no tool result in #{number} tells the model so");
    let help = "put the failure in the tool's result; if it is there in other words, add them with \
                failure_words, and if the call is optional, name it in may_fail";
    let attempts = chain.attempts.iter().copied();
    violation(Reason::FailureHiddenFromModel, message, help).at(attempts, "hidden from the model")
}

/// What a reply held, if its good status hid that it was of no use.
fn useless_reply(case: &Case<'_>, chain: &Chain) -> Option<&'static str> {
    Some(match case.log.culprit(case.log.attempt(chain.last()))?.kind {
        FaultKind::EmptyBody => "an empty body",
        FaultKind::ErrorAs200 => "an error object with status 200",
        FaultKind::LlmNoChoices => "a reply with no choice",
        FaultKind::LlmEmptyReply => "a reply with no text and no tool call",
        FaultKind::McpToolError => "a result marked isError",
        FaultKind::Edit(ReplyEdit::UnknownTool) => "a call of a tool that was not offered",
        FaultKind::Edit(ReplyEdit::MalformedToolCall) => "a tool call with broken arguments",
        _ => return None,
    })
}

fn accepted_as_whole(case: &Case<'_>, chain: &Chain) -> Option<Violation> {
    let last = case.log.attempt(chain.last());
    // With no further word to that server, the client has dropped it, and so it had noticed.
    let is_dropped = last.request.content.rpc_method.as_deref() == Some("initialize")
        && (case.log.attempts[chain.last().number()..].iter()).all(|it| {
            it.request.dependency != last.request.dependency
                || it.request.content.rpc_method.is_none()
        });
    if is_dropped && !case.plan.expect.demands_a_retry() {
        return None;
    }
    case.log.culprit(last).filter(|fault| {
        matches!(
            fault.kind,
            FaultKind::Stream(_) | FaultKind::TruncatedBody { .. } | FaultKind::StalledBody { .. }
        ) || (fault.acts_on_connections() && last.status >= Some(200))
    })?;
    let request = case.request(chain.last());
    let message =
        format!("the reply to {request} was broken, and the workload succeeded all the same");
    let help = "treat a reply as failed if it lacks its last event or byte, or holds an error or an event that does not parse";
    let mut accepted = violation(Reason::TruncatedStreamAccepted, message, help);
    accepted.help.extend(
        near_miss(case, chain.last()).filter(|miss| miss.only_in_ids).map(|miss| miss.words),
    );
    Some(accepted.at(chain.attempts.iter().copied(), "taken as whole"))
}

fn ignored(case: &Case<'_>, chain: &Chain, explains: bool) -> Violation {
    let (last, request) = (case.log.attempt(chain.last()), case.request(chain.last()));
    if let Some(reply) = useless_reply(case, chain) {
        let message = format!("{request} got {reply}, and the workload succeeded all the same");
        let help =
            "look at what a reply holds, and not only at its status: ask again, or return an error";
        let accepted = violation(Reason::RecoveryNotObserved, message, help).kind(reply);
        return accepted.at(chain.attempts.iter().copied(), "taken as an answer");
    }
    let is_tcp = last.request.dialect == Dialect::Tcp;
    let message = match is_tcp {
        true => {
            format!("the workload succeeded, but no reconnection followed the broken {request}")
        }
        false => format!("the workload succeeded, but {request} failed and never succeeded"),
    };
    let help = "retry it, or return the error; if doing without it is right, name it in may_fail";
    let mut ignored = violation(Reason::RecoveryNotObserved, message, help);
    if last.is_upstream_error() && case.baseline.is_none() {
        let help = "its retry got the upstream's own error; if it gets that with no fault too, add matches_baseline";
        ignored.help.push(help.to_owned());
    } else if let Some(interim) = last.reply.interim.filter(|_| last.succeeded()) {
        ignored
            .help
            .push(format!("its retry got {}, which is not the call's result", interim.words()));
    } else if explains && !is_tcp {
        ignored.help.extend(near_miss(case, chain.last()).map(|miss| miss.words));
    }
    ignored.at(chain.attempts.iter().copied(), NEVER_SUCCEEDED)
}

/// For a test of retry code, which a fallback or an honest report does not satisfy.
fn handled(case: &Case<'_>, chain: &Chain, end: &ChainEnd) -> Violation {
    let (request, by) = (case.request(chain.last()), end.by.map_or(0, AttemptId::number));
    let (what, help) = match end.handling {
        Handling::FellBack => (
            format!("fell back to #{by}"),
            "retry it; if falling back is right, expect ends_safely, or name the fallback in falls_back_to",
        ),
        _ => (
            format!("told the model so in #{by}"),
            "retry it; if telling the model is right, expect ends_safely",
        ),
    };
    let message = format!("{request} failed and never succeeded, and the workload {what}");
    let handled = violation(Reason::RecoveryNotObserved, message, help).kind(end.handling.label());
    handled.at(chain.attempts.iter().copied(), NEVER_SUCCEEDED)
}
