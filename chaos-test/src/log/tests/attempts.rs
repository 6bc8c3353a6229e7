//! How attempts and workloads end.

use super::*;
use crate::log::{FailureKind, WorkloadEnd};

fn succeeds_when_left(request: Request, head: Option<u16>) -> bool {
    let mut script = Script::new();
    let id = script.begin(request);
    head.into_iter().for_each(|status| script.send_head(id, status));
    script.leave(id).log.attempt(id).succeeded()
}

#[test]
fn a_client_that_stops_reading_a_healthy_response_has_not_failed() {
    let heads = [Some(200), Some(399), Some(400), None];
    assert_eq!(
        heads.map(|head| succeeds_when_left(request("/a"), head)),
        [true, true, false, false]
    );
}

#[test]
fn a_connection_or_grpc_call_is_healthy_only_once_something_has_gone_both_ways() {
    for dialect in [Dialect::Tcp, Dialect::Grpc] {
        assert!(!succeeds_when_left(request("/a").dialect(dialect), Some(200)));
        assert!(succeeds_when_left(request("/a").dialect(dialect).two_way(), None));
    }
}

#[test]
fn leaving_a_response_that_a_fault_holds_is_that_faults_failure() {
    let mut script = Script::new();
    let id = script.begin("/a");
    script.send_head(id, 200);
    script.hold(id, Fault::stream_hang(1));
    let log = &script.leave(id).log;
    assert_eq!(log.attempt(id).failure().unwrap().kind, FailureKind::ClientDisconnected);
    assert_eq!(log.culprit(log.attempt(id)), Some(&Fault::stream_hang(1)));
}

#[test]
fn every_workload_that_ended_by_itself_has_an_exit_code() {
    let text = String::new;
    for (end, code) in [
        (WorkloadEnd::Returned { output: text() }, Some(0)),
        (WorkloadEnd::Failed { error: text() }, Some(1)),
        (WorkloadEnd::Panicked { message: text() }, Some(101)),
        (WorkloadEnd::Exited { code: 3, stdout: text(), stderr: text() }, Some(3)),
        (WorkloadEnd::Signalled { signal: 9 }, Some(-9)),
        (WorkloadEnd::TimedOut, None),
    ] {
        assert_eq!(end.exit_code(), code, "{end:?}");
    }
}
