//! A size, a count or a combination that is out of range is an error that names it.

use chaos_test::prelude::*;
use chaos_test_e2e::lookup;

#[test]
fn each_error_names_its_key_and_what_is_allowed() {
    let fault = |fault| Experiment::new().fault(fault);
    let expect = |expect| Experiment::new().expect(expect);
    let early = || fault(Fault::http_error(503).after_upload(1));
    let experiments = [
        fault(Fault::http_oversized_body(0)),
        fault(Fault::http_oversized_body((1 << 30) + 1)),
        fault(Fault::http_error(503).after_upload((256 << 20) + 1)),
        early().target(Target::any().json("/id", 7)),
        early().schedule(Schedule::first_attempts(1)),
        fault(Fault::http_reset().after_upload(1)),
        fault(Fault::http_wrong_range().overlap(0)),
        fault(Fault::http_held_response().delay(std::time::Duration::MAX)),
        fault(Fault::http_held_response()).target(Target::call("search")),
        fault(Fault::websocket_close(999)),
        fault(Fault::websocket_close(1004)),
        fault(Fault::websocket_close(2000)),
        fault(Fault::websocket_close(5000)),
        fault(Fault::http_hang().after_messages(1)),
        fault(Fault::tcp_connect_hang()).target("/a"),
        fault(Fault::cascade([Fault::tcp_connect_hang()])),
        fault(Fault::workload_killed().retryable(false)),
        expect(Expect::survives().max_turns(0)),
        expect(Expect::survives().max_wait(secs(0))),
        expect(Expect::survives().max_open_connections(0)),
    ];
    let errors =
        experiments.map(|it| it.run(lookup).map(|report| report.reason()).unwrap_err().to_string());
    insta::assert_snapshot!(errors.join("\n"));
}
