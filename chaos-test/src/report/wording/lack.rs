//! Why a check could not be judged, and what would give it enough.

use crate::judge::Lack;

pub(super) fn lacking(lack: Lack) -> (String, &'static str) {
    match lack {
        Lack::Failure => ("no call failed".to_owned(), "use a fault that makes a call fail"),
        Lack::Waits { seen, needed } => (
            format!(
                "it needs {needed} waits in one call that the server did not dictate, and saw {seen}"
            ),
            "fail one call five times in a row with no hint, as in http_error(503) with schedule 1..=5",
        ),
        Lack::CallsFailingTogether { seen, needed } => (
            format!("it needs {needed} calls that fail within a second and retry, and saw {seen}"),
            "start ten distinct calls at once, under Schedule::first_attempts(1)",
        ),
        Lack::FailuresInARow { needed } => (
            format!("no dependency failed {needed} times in a row"),
            "make the outage longer, as in Schedule::during",
        ),
        Lack::HeldRequest => (
            "no fault held a request until the client left, or up to the limit".to_owned(),
            "hold one for longer than the limit, as http_hang does",
        ),
        Lack::Precision => (
            "the waits differ by no more than it takes to handle that many requests".to_owned(),
            "use Clock::Virtual, or spread the waits more widely",
        ),
        Lack::MatchingRequest => {
            ("no request matched its target".to_owned(), "compare the target with the timeline")
        }
        Lack::ReadableBody => (
            "a request's body was too large, compressed, unfinished or not quite JSON, so it could not be read"
                .to_owned(),
            "target the request by its path or headers, or send plain JSON",
        ),
        Lack::ModelRequest => (
            "no request went to a known model API".to_owned(),
            "send the model's traffic through the proxy",
        ),
        Lack::SteadyBaseline => (
            "two runs with no fault gave different outputs".to_owned(),
            "leave times, ports and random values out of what the workload returns",
        ),
        Lack::Baseline => (
            "there was no run without faults".to_owned(),
            "use run(), which can repeat the workload",
        ),
    }
}
