//! The SDKs of AWS, gRPC and Google Cloud Storage, unmodified.

#[path = "../explored/offline.rs"]
mod offline;

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use anyhow::ensure;
use chaos_test::Reason::{GaveUp, RecoveryNotObserved, RecoveryObserved, RetriedPermanentError};
use chaos_test::prelude::*;
use chaos_test::wiremock::{Mock, Request, ResponseTemplate, matchers};
use offline::offline;

fn sdk(function: &str) -> Command {
    let root = env!("CARGO_MANIFEST_DIR");
    let mut python = Command::new(format!("{root}/.tools/cloud/bin/python"));
    python.arg(format!("{root}/tests/cloud/sdk.py")).arg(function);
    python
}

/// `call` is a function of `sdk.py`, and its arguments after the URL.
#[track_caller]
fn assert_ends(experiment: Experiment, call: &'static str, expected: Reason) {
    let report = experiment.timeout(secs(300)).run_blocking(move |chaos| {
        let mut words = call.split(' ');
        let output = sdk(words.next().unwrap()).arg(chaos.url()).args(words).output();
        let output = output.expect("the SDKs are missing: run tests/interop/setup/cloud.sh");
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    });
    let report = report.unwrap();
    assert_eq!(report.reason(), expected, "{call}\n{report}");
}

fn under(fault: Fault) -> Experiment {
    Experiment::new().fault(fault).expect(Expect::ends_safely())
}

#[test]
fn botocore() {
    offline(|| {
        let throttled = Fault::http_error(400).body(r#"{"__type":"ThrottlingException"}"#);
        assert_ends(under(throttled), "describe", RecoveryObserved);
        assert_ends(under(Fault::http_error(400)), "describe", GaveUp);
        assert_ends(under(Fault::http_error(400)), "describe_twice", RetriedPermanentError);
        assert_ends(under(Fault::http_error(501)), "delete_then_describe", RecoveryNotObserved);
        let once = Expect::recovers().at_most_once("POST /");
        assert_ends(under(Fault::http_lost_response()).expect(once), "run_task", RecoveryObserved);
    });
}

#[test]
fn grpcio() {
    offline(|| {
        let mut server =
            sdk("grpc_serve").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let unavailable = || Fault::grpc_status(tonic::Code::Unavailable);
        for (fault, call, expected) in [
            (Fault::http_lost_response(), "grpc_call UNAVAILABLE", RecoveryObserved),
            (
                Fault::grpc_status(tonic::Code::Internal).retryable(true),
                "grpc_call INTERNAL",
                RecoveryObserved,
            ),
            (
                Fault::http_error(429).retry_after(secs(1)),
                "grpc_call UNAVAILABLE",
                RecoveryObserved,
            ),
            (
                Fault::http_error(503).retry_after(secs(1)),
                "grpc_call UNAVAILABLE",
                RecoveryObserved,
            ),
            (unavailable().retry_after(secs(1)), "grpc_call UNAVAILABLE", RecoveryObserved),
            (unavailable().retryable(false), "grpc_call UNAVAILABLE", GaveUp),
            (Fault::http_rate_limit(secs(1)), "grpc_call RESOURCE_EXHAUSTED", RecoveryObserved),
            (Fault::http_rate_limit(secs(1)), "grpc_call UNAVAILABLE", GaveUp),
            (
                Fault::grpc_status(tonic::Code::NotFound),
                "grpc_call NOT_FOUND",
                RetriedPermanentError,
            ),
        ] {
            assert_ends(under(fault).upstream(format!("http://127.0.0.1:{port}")), call, expected);
        }
        drop(server.stdin.take());
        server.wait().unwrap();
    });
}

/// A bucket with one object of 600,000 bytes.
fn bucket() -> Mock {
    const SIZE: usize = 600_000;
    Mock::given(matchers::any()).respond_with(|request: &Request| {
        if !request.url.path().starts_with("/download") {
            return ResponseTemplate::new(200).set_body_json(json!({ "name": "report" }));
        }
        let range = request.headers.get("range").map(|range| range.to_str().unwrap());
        let first: usize =
            range.map_or(0, |it| it["bytes=".len()..].trim_end_matches('-').parse().unwrap());
        ResponseTemplate::new(if range.is_some() { 206 } else { 200 })
            .insert_header("x-goog-generation", "7")
            .insert_header("content-range", format!("bytes {first}-{}/{SIZE}", SIZE - 1))
            .set_body_bytes(vec![b'x'; SIZE - first])
    })
}

/// The faults follow the kinds in Google's retry conformance cases for its storage clients.
#[test]
fn google_cloud_storage() {
    offline(|| {
        let (error, reset) = (Fault::http_error, Fault::http_reset);
        let check = |stages: &[Fault], call, target, expected| {
            let experiment = under(Fault::cascade(stages.to_vec())).mock(bucket()).target(target);
            assert_ends(experiment, call, expected);
        };
        for (call, target) in [("download 600000", "/download/*"), ("upload", "/upload/*")] {
            check(&[error(503), error(503)], call, target, RecoveryObserved);
            check(&[reset(), error(503)], call, target, RecoveryObserved);
            check(&[error(400)], call, target, GaveUp);
            check(&[error(503), error(401)], call, target, GaveUp);
        }
        let broken = Fault::http_truncated_body;
        for stages in [[broken(1), broken(1)], [broken(262_144), error(503)]] {
            check(&stages, "download 600000", "/download/*", RecoveryObserved);
        }
    });
}
