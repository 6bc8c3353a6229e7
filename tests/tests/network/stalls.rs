//! A wait is timed whichever way a connection is stalled, and whether or not the request was read.

use std::time::Duration;

use chaos_test::prelude::*;
use chaos_test_e2e::{assert_findings, virtually};

use crate::support::{client, stalls};

/// Posts that many bytes, and tries once more after `patience`.
fn waiting(experiment: Experiment, http2: bool, size: usize, patience: Duration) -> Report {
    let workload = async move |chaos: Chaos| {
        let post = || client(http2).post(chaos.url()).body(vec![b'x'; size]).send();
        if tokio::time::timeout(patience, post()).await.is_err() {
            post().await?;
        }
        anyhow::Ok(())
    };
    experiment.run(workload).unwrap()
}

#[test]
fn hangs_up_within_holds_under_every_stall() {
    for fault in stalls() {
        for (http2, size) in [(false, 0), (false, 100_000), (true, 10)] {
            let expect = Expect::recovers().hangs_up_within(secs(2));
            let stalled = || virtually().fault(fault.clone()).expect(expect.clone());
            waiting(stalled(), http2, size, secs(2)).assert();
            let late = waiting(stalled(), http2, size, secs(3));
            assert_eq!(late.reason(), Reason::NoTimeout, "{fault:?} {http2} {size}\n{late}");
        }
    }
}

#[test]
fn a_client_with_no_timeout_is_stopped_though_its_request_never_got_through() {
    let fault = || Fault::tcp_bandwidth(0).stream(Direction::Upstream);
    let limited = Experiment::new().expect(Expect::recovers().hangs_up_within(millis(50)));
    for experiment in [limited, virtually()] {
        let report = waiting(experiment.fault(fault()), false, 10, secs(100_000));
        assert_findings(&report, &[Reason::NoTimeout]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_upload_that_fills_the_socket_is_timed_too() {
    let fault = Fault::tcp_bandwidth(0).stream(Direction::Upstream);
    let expect = Expect::recovers().hangs_up_within(secs(2));
    let stalled = || virtually().fault(fault.clone()).expect(expect.clone());
    waiting(stalled(), false, 16 << 20, secs(2)).assert();
    assert_findings(&waiting(stalled(), false, 16 << 20, secs(3)), &[Reason::NoTimeout]);
}
