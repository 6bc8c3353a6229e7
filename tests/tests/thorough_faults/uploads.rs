//! Answers that come before a request's body has ended, or before it has begun.

use chaos_test::prelude::*;
use chaos_test_e2e::raw::Peer;
use chaos_test_e2e::{Policy, assert_findings};

use crate::CLOCKS;
use crate::wire::{CUSTOMER, assert_silent, each_way, send, shop};

/// Announces ten bytes, and sends none.
fn begin(chaos: &Chaos, headers: &str) -> Peer {
    let mut peer = Peer::connect(chaos.addr());
    peer.send(format!("PUT /blob HTTP/1.1\r\nhost: test\r\ncontent-length: 10\r\n{headers}\r\n"));
    peer
}

const EXPECT: &str = "expect: 100-continue\r\n";

#[test]
fn an_error_comes_in_the_middle_of_an_upload() {
    let runs = each_way(Fault::http_error(503).after_upload(4), shop, |chaos| {
        let mut peer = begin(chaos, "");
        assert_silent(peer.send("012"));
        let reply = peer.send("3").reply();
        assert_eq!((reply.status(), reply.header("connection")), (503, Some("close")));
        assert_eq!(peer.send("456789").rest().unwrap(), b"");
        assert_eq!(begin(chaos, "").send("0123456789").reply().text(), CUSTOMER);
    });
    runs.recover().reach(1);
}

#[test]
fn an_upload_that_is_no_longer_goes_through() {
    let runs = each_way(Fault::http_error(503).after_upload(10), shop, |chaos| {
        assert_eq!(send(chaos, "PUT /blob", "0123456789").reply().text(), CUSTOMER);
    });
    runs.cannot_apply("no longer than `after_upload`").reach(1);
}

#[test]
fn a_large_upload_is_retried_only_after_a_transient_error() {
    let insistent = Policy { retries_permanent_errors: true, timeout: None, ..Policy::SOUND };
    for clock in CLOCKS {
        for (status, findings) in [(503, &[][..]), (413, &[Reason::RetriedPermanentError])] {
            let fault = Fault::http_error(status).after_upload(100_000);
            let report =
                Experiment::new().clock(clock).fault(fault).run(async move |chaos: Chaos| {
                    insistent
                        .send(|| reqwest::Client::new().put(chaos.url()).body(vec![7; 6 << 20]))
                        .await
                });
            assert_findings(&report.unwrap(), findings);
        }
    }
}

#[test]
fn a_fault_that_answers_comes_before_any_100() {
    for (fault, status) in [
        (Fault::http_error(503), 503),
        (Fault::http_error(503).after_upload(0), 503),
        (Fault::http_rate_limit(secs(0)), 429),
        (Fault::http_error_page(502), 502),
    ] {
        let runs = each_way(fault, shop, move |chaos| {
            assert_eq!(begin(chaos, EXPECT).reply().status(), status);
            let mut retry = begin(chaos, EXPECT);
            assert_eq!(retry.head().unwrap().status(), 100);
            assert_eq!(retry.send("0123456789").reply().text(), CUSTOMER);
        });
        runs.recover().reach(1);
    }
}

#[test]
fn a_rule_that_needs_the_body_asks_for_it() {
    let by_call = Rule::new(Fault::http_error(503)).schedule(Schedule::first_attempts(1));
    for rule in [by_call, Fault::http_error(503).after_upload(4).into()] {
        let runs = each_way(rule, shop, |chaos| {
            let mut peer = begin(chaos, EXPECT);
            assert_eq!(peer.head().unwrap().status(), 100);
            assert_eq!(peer.send("0123456789").reply().status(), 503);
        });
        runs.end(Reason::RecoveryNotObserved, "503 injected").reach(0);
    }
}
