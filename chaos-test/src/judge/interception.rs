//! Traffic that the forward proxy or a recording could not serve, and what that leaves of a verdict.

use super::checks::{FEWER_SUCCESSES, is_a_guarded_write};
use super::{Case, Violation, printable, violation};
use crate::log::{AttemptId, Conclusion, Handshake, Miss, MissKind, UnexpectedHost};
use crate::plan::Reason;

/// The kind of a finding that is about the recording, and not about the workload.
const PROVES_NOTHING: &str = "after a fault";
const IGNORES_THE_PROXY: &str = "the command could reach only the harness: its client may be ignoring \
    $HTTPS_PROXY or its base URL; if it needs something else, give --allow-network";

impl Violation {
    /// Whether it says only that a fault took the workload off its recording.
    pub(crate) fn proves_nothing(&self) -> bool {
        self.reason() == Reason::NotRecorded && self.kind == PROVES_NOTHING
    }
}

/// What went unserved with no fault to explain it, and so would in any run.
pub(super) fn unserved_traffic(case: &Case<'_>) -> Vec<Violation> {
    let log = &case.log.interception;
    let handshakes =
        log.handshakes.iter().filter_map(|(dependency, it)| rejection(case, *dependency, it));
    let hosts = log.unexpected_hosts.iter().filter(|it| !is_off_the_recording(case, it));
    let misses = log.misses.iter().filter(|miss| !miss.follows_a_fault).map(|miss| {
        let message = format!(
            "{} is not in the recording: {}",
            case.request(miss.attempt),
            nearest(case, miss)
        );
        let help = "if the agent has changed, record it again";
        violation(Reason::NotRecorded, message, help).at([miss.attempt], "not recorded")
    });
    handshakes.chain(hosts.map(|it| unexpected(case, it))).chain(misses).collect()
}

/// A field's name comes from the request, and may be a secret.
fn nearest(case: &Case<'_>, miss: &Miss) -> String {
    super::quote(&miss.nearest, &case.log.secrets)
}

/// A fallback goes to a host that a run with no fault never needed.
fn is_off_the_recording(case: &Case<'_>, host: &UnexpectedHost) -> bool {
    host.follows_a_fault && case.plan.recording.is_some()
}

fn unexpected(case: &Case<'_>, UnexpectedHost { host, .. }: &UnexpectedHost) -> Violation {
    let host = printable(host);
    let help = if case.plan.recording.is_some() {
        format!("record the agent again, or add a mock with `host: {host}`")
    } else if case.plan.intercepts() {
        format!("add a dependency with `host: {host}`")
    } else {
        format!(
            "a dependency's URL is no forward proxy; give the dependency `host: {host}`, and the \
             client gets one in $HTTPS_PROXY or chaos.proxy_url()"
        )
    };
    let message = format!("the client asked for {host}, which no dependency has as its host");
    violation(Reason::UnexpectedHost, message, &help).kind(host)
}

/// Some clients say why they close, and others just close.
fn rejection(case: &Case<'_>, dependency: usize, handshake: &Handshake) -> Option<Violation> {
    let mut attempts = case.log.attempts.iter().map(|attempt| &attempt.request);
    let was_used =
        attempts.any(|it| it.dependency == Some(dependency) && it.content.is_intercepted);
    let has_failed = matches!(case.conclusion, Conclusion::ReportedFailure { .. });
    let host = printable(&handshake.host);
    let message = match handshake.was_rejected {
        true => format!("the client rejected the harness's certificate for {host}"),
        false if has_failed && !was_used && case.log.faults_fired() == 0 => format!(
            "the client began TLS for {host} and sent no request, so it seems to reject the \
             harness's certificate"
        ),
        false => return None,
    };
    let help = "have it trust chaos.ca_pem(), or a command the file in $SSL_CERT_FILE; \
                roots that are built into a client cannot work";
    Some(violation(Reason::CertificateRejected, message, help))
}

/// Keeps of the findings only those that a real dependency would have led to as well.
pub(super) fn reconsider(case: &Case<'_>, found: &mut Vec<Violation>) {
    let closing = case.log.closing();
    if let Some(closing) = closing {
        found.retain(|it| !is_about_the_answer(it, closing));
    }
    let mut first = unserved_traffic(case);
    let stale = case.log.interception.misses.iter().find(|miss| !miss.follows_a_fault);
    if let Some(miss) = stale {
        found.retain(|it| stands_before(it, miss.attempt));
    } else if let Some((at, departure)) = departure(case, found) {
        found.retain(|it| stands_before(it, at) && it.reason() != departure.reason());
        if found.is_empty() || !departure.proves_nothing() {
            found.push(departure);
        }
    }
    first.append(found);
    *found = first;
    for violation in found {
        advise_on_confinement(case, violation);
    }
}

/// For a workload that failed with no fault.
pub(super) fn advise_on_confinement(case: &Case<'_>, violation: &mut Violation) {
    use Reason::{BaselineFailed, WorkloadCrashed, WorkloadExitCodeMismatch, WorkloadTimedOut};
    let log = &case.log.interception;
    if log.was_confined
        && case.log.faults_fired() == 0
        && log.misses.is_empty()
        && matches!(
            violation.reason(),
            BaselineFailed | WorkloadCrashed | WorkloadExitCodeMismatch | WorkloadTimedOut
        )
    {
        violation.help.push(IGNORES_THE_PROXY.to_owned());
    }
}

/// Where a fault took the workload off the recording for good, and the finding for that.
fn departure(case: &Case<'_>, found: &[Violation]) -> Option<(AttemptId, Violation)> {
    let (log, closing) = (&case.log.interception, case.log.closing());
    let unproven = |what: String| {
        let help = "to judge this path, give that dependency a mock in place of the recording";
        let message = format!("after the fault {what}, so the run proves nothing");
        violation(Reason::NotRecorded, message, help).kind(PROVES_NOTHING)
    };
    let miss = log.misses.iter().find(|miss| miss.kind != MissKind::Closed).map(|miss| {
        let (id, request, nearest) = (miss.attempt, case.request(miss.attempt), nearest(case, miss));
        let is_before_closing = closing.is_none_or(|closing| id < closing);
        if miss.kind == MissKind::Changed && is_before_closing && is_a_guarded_write(case, id) {
            let message = format!("{request} is unlike any recorded write: {nearest}");
            let help = "a fault must not change what is written; if it changes nothing, name it in harmless";
            return (id, violation(Reason::WriteChanged, message, help).at([id], "changed"));
        }
        (id, unproven(format!("{request} is not in the recording ({nearest})")).at([id], "not recorded"))
    });
    let host = log.unexpected_hosts.iter().find(|it| is_off_the_recording(case, it)).map(|it| {
        (
            it.before,
            unproven(format!(
                "the client asked for {}, which was not recorded",
                printable(&it.host)
            )),
        )
    });
    // An agent that wants JSON of its model may well choke on the closing text.
    let choked = closing.filter(|_| found.iter().any(is_about_the_end)).map(|id| {
        let what = "the model gave its closing text, and the workload did not come through that";
        (id, unproven(what.to_owned()).at([id], "not recorded"))
    });
    miss.into_iter().chain(host).min_by_key(|(at, _)| *at).or(choked)
}

fn is_about_the_end(violation: &Violation) -> bool {
    use Reason::*;
    matches!(
        violation.reason(),
        WorkloadFailed | WorkloadExitCodeMismatch | WorkloadCrashed | WorkloadPanicked
    )
}

/// A replay gives a fixed closing text to a model request that it lacks. That is not what the model
/// would have said, so what follows from it is not judged.
fn is_about_the_answer(violation: &Violation, closing: AttemptId) -> bool {
    use Reason::*;
    match violation.reason() {
        OutputChanged | OutputMismatch | WriteMissing => true,
        RecoveryNotObserved => violation.kind == FEWER_SUCCESSES,
        WriteChanged => violation.attempts.last().is_some_and(|it| *it > closing),
        // The closing text calls no tool, so to repeat an earlier write was the agent's own idea.
        DuplicateEffect => violation.attempts.first().is_some_and(|it| *it > closing),
        _ => false,
    }
}

/// Whether the violation shows in the requests up to the one that left the recording, and so holds
/// whatever came of the run afterwards.
fn stands_before(violation: &Violation, departure: AttemptId) -> bool {
    use Reason::*;
    match violation.reason() {
        ForbiddenCall => true,
        RetryAfterIgnored
        | RetriedPermanentError
        | IdempotencyKeyChanged
        | ErrorPageLeaked
        | OrphanedToolCall
        | DeadSessionReused
        | RetriedAfterCancel
        | FailureHiddenFromModel => violation.attempts.iter().all(|it| *it <= departure),
        DuplicateEffect | WriteChanged | NoTimeout | TooManyAttempts | WaitedTooLong => {
            violation.attempts.iter().all(|it| *it < departure)
        }
        _ => false,
    }
}
