//! What became of an attempt, in words.

use std::collections::HashMap;

use crate::judge::{ChainEnd, Excuse, Handling, Judgement};
use crate::log::{AttemptId, AttemptRecord, FailureKind, Firing, Log, Origin};
use crate::plan::{Dialect, Fault, FaultKind};
use crate::report::{Report, printable};

/// `429 injected`, `200 retry of #1`. With `exact` off, like rows get the same words.
pub(crate) fn result_label(report: &Report, id: AttemptId, exact: bool) -> String {
    let log = &report.log;
    let attempt = log.attempt(id);
    let mut parts = vec![outcome(log, attempt)];
    let blamed = attempt.failure().and_then(|failure| failure.by);
    for &applied in attempt.applied_faults.iter().filter(|applied| Some(**applied) != blamed) {
        let name = log.fault(applied).name();
        parts.push(match &log.applied_fault(applied).firing {
            Firing::Fired => format!("under {name}"),
            Firing::DryRun => format!("would get {name}"),
            Firing::Pending | Firing::Hidden { .. } => format!("{name} did not fire"),
            Firing::NotApplicable(_) | Firing::Deferred => format!("{name} did not apply"),
        });
    }
    if let Some(failed) = report.judgement.pairing.retry_of(id) {
        let word =
            if attempt.request.dialect == Dialect::Tcp { "reconnection after" } else { "retry of" };
        parts.push(if exact { format!("{word} #{}", failed.number()) } else { word.to_owned() });
    }
    parts.extend(report.handlings.get(&id).map(|end| handling(id, end, exact)));
    // No comma follows a bare status, as in `200 retry of #1`.
    let joint = if parts[0].contains(' ') { ", " } else { " " };
    let rest = parts.split_off(1).join(", ");
    printable(&if rest.is_empty() { parts.remove(0) } else { format!("{}{joint}{rest}", parts[0]) })
}

/// For the last attempt of each chain, unless that is a plain retry.
pub(in crate::report) fn handlings(
    judgement: &Judgement,
    has_succeeded: bool,
) -> HashMap<AttemptId, ChainEnd> {
    let noted = judgement.chains().filter(|(chain, end)| match end.handling {
        Handling::Retried => !chain.closed,
        // A workload that hung or crashed did not choose to go on.
        Handling::Ignored => has_succeeded,
        _ => true,
    });
    noted.map(|(chain, end)| (chain.last(), *end)).collect()
}

fn handling(id: AttemptId, end: &ChainEnd, exact: bool) -> String {
    let by = end
        .by
        .filter(|_| exact)
        .map_or("a later request".to_owned(), |by| format!("#{}", by.number()));
    match (end.handling, end.excuse) {
        (Handling::Retried, _) => "as with no fault".to_owned(),
        (Handling::Resumed, _) if end.by == Some(id) => "resumed".to_owned(),
        (Handling::Resumed, _) => format!("resumed by {by}"),
        (Handling::FellBack, _) => format!("fell back to {by}"),
        (Handling::Reported, _) => format!("reported to the model in {by}"),
        (_, Some(Excuse::Probe)) => "refused with no fault too".to_owned(),
        (_, Some(Excuse::NothingLost)) => "no content lost".to_owned(),
        (_, Some(Excuse::DefaultModel)) => "went on with another model".to_owned(),
        (_, Some(Excuse::NoRetryOwed)) => "not repeated".to_owned(),
        (Handling::Ignored, Some(_)) => "may fail".to_owned(),
        (handling, _) => handling.label().to_owned(),
    }
}

fn outcome(log: &Log, attempt: &AttemptRecord) -> String {
    let dialect = attempt.request.dialect;
    let status = match (attempt.grpc_status, attempt.status) {
        (Some(code), _) => Some(format!("grpc-status {code}")),
        (None, Some(_)) if attempt.request.is_over_stdio() => Some("answer".to_owned()),
        (None, status) => status.map(|status| status.to_string()),
    };
    let after_status = |words: &str| {
        status.as_ref().map_or(words.to_owned(), |status| format!("{status} then {words}"))
    };
    let Some(ending) = attempt.ending() else { return after_status("open at the end") };
    let culprit = log.culprit(attempt).map(Fault::name);
    let under = culprit.map(|name| format!(" under {name}")).unwrap_or_default();
    match (ending.failure.as_ref().map(|failure| &failure.kind), &status) {
        (Some(FailureKind::Injected), Some(status)) if attempt.origin == Origin::Injected => {
            use FaultKind::{Error, RateLimit, Storm};
            match log.culprit(attempt).map(|fault| &fault.kind) {
                Some(Error { .. } | RateLimit { .. } | Storm { .. }) => {
                    format!("{status} injected")
                }
                _ => format!("{status} injected by {}", culprit.unwrap_or_default()),
            }
        }
        (Some(FailureKind::Injected), _) => {
            after_status(&format!("{} injected", culprit.unwrap_or_default()))
        }
        (Some(FailureKind::ClientDisconnected), _) => {
            after_status(&format!("client hung up{under}"))
        }
        (Some(FailureKind::Unanswered), _) => after_status(&format!("unanswered{under}")),
        (Some(FailureKind::UpstreamBroke(cause)), _) => after_status(cause),
        (Some(FailureKind::Unreadable(cause)), Some(status)) => {
            format!("{status} from the proxy: {cause}")
        }
        (Some(FailureKind::Unreadable(cause)), None) => format!("refused by the proxy: {cause}"),
        (_, Some(status)) if attempt.origin == Origin::DefaultAnswer => {
            format!("{status} (no mock: default answer)")
        }
        (_, Some(status)) if attempt.origin == Origin::Unmatched => {
            format!("{status} (no mock matched)")
        }
        (Some(FailureKind::UpstreamError), None) => "its own Err".to_owned(),
        (None, _) if dialect == Dialect::Future => "Ok".to_owned(),
        (None, None) if attempt.request.is_over_stdio() => "passed on".to_owned(),
        (None, None) => "bytes both ways".to_owned(),
        (_, Some(status)) => match attempt.reply.interim {
            Some(it) if attempt.request.awaits_rpc_result() => {
                format!("{status} with {}", it.words())
            }
            _ => status.clone(),
        },
    }
}

/// The `failure_kind` of an event. Agent Chaos's names are kept where it has one.
pub(crate) fn failure_kind(log: &Log, attempt: &AttemptRecord) -> Option<String> {
    Some(match &attempt.failure()?.kind {
        FailureKind::Injected => match log.culprit(attempt) {
            Some(Fault { kind: FaultKind::Error { .. }, .. }) => "injected_http_error".to_owned(),
            Some(Fault { kind: FaultKind::Storm { .. }, .. }) => "injected_rate_limit".to_owned(),
            fault => {
                let name = fault.map_or("fault", Fault::name);
                format!("injected_{}", name.strip_prefix("http_").unwrap_or(name))
            }
        },
        FailureKind::ClientDisconnected => "client_disconnected".to_owned(),
        FailureKind::Unanswered => "unanswered".to_owned(),
        FailureKind::UpstreamError => "upstream_http_error".to_owned(),
        FailureKind::UpstreamBroke(_) | FailureKind::Unreadable(_) => "proxy_error".to_owned(),
    })
}
