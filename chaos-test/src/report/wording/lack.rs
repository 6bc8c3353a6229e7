//! Why a check could not be judged, and what would give it enough.

use crate::judge::MissingEvidence;

pub(super) fn lacking(lack: MissingEvidence) -> (String, &'static str) {
    match lack {
        MissingEvidence::Failure => ("no call failed".to_owned(), "use a fault that makes a call fail"),
        MissingEvidence::Waits { seen, needed } => (
            format!(
                "it needs {needed} waits in one call that the server did not dictate, and saw {seen}"
            ),
            "fail one call five times in a row with no hint, as in http_error(503) with schedule 1..=5",
        ),
        MissingEvidence::CallsFailingTogether { seen, needed } => (
            format!("it needs {needed} calls that fail within a second and retry, and saw {seen}"),
            "start ten distinct calls at once, under Schedule::first_attempts(1)",
        ),
        MissingEvidence::FailuresInARow { needed } => (
            format!("no dependency failed {needed} times in a row"),
            "make the outage longer, as in Schedule::during",
        ),
        MissingEvidence::HeldRequest => (
            "no fault held a request until the client left, or up to the limit".to_owned(),
            "hold one for longer than the limit, as http_hang does",
        ),
        MissingEvidence::Precision => (
            "the waits differ by no more than it takes to handle that many requests".to_owned(),
            "use Clock::Virtual, or spread the waits more widely",
        ),
        MissingEvidence::MatchingRequest => {
            ("no request matched its target".to_owned(), "compare the target with the timeline")
        }
        MissingEvidence::ReadableBody => (
            "a request's body was too large, compressed, unfinished or not quite JSON, so it could not be read"
                .to_owned(),
            "target the request by its path or headers, or send plain JSON",
        ),
        MissingEvidence::ModelRequest => (
            "no request went to a known model API".to_owned(),
            "send the model's traffic through the proxy",
        ),
        MissingEvidence::SteadyBaseline => (
            "two runs with no fault gave different outputs".to_owned(),
            "leave times, ports and random values out of what the workload returns",
        ),
        MissingEvidence::Baseline => (
            "there was no run without faults".to_owned(),
            "use run(), which can repeat the workload",
        ),
    }
}
