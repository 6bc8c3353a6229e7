//! Crowds, garbage and broken peers get a bounded answer and a true log.

use std::net::{Shutdown, TcpListener};

use chaos_test::prelude::*;
use chaos_test_e2e::raw::{Peer, serve, until};
use chaos_test_e2e::{Policy, assert_findings, customer_url};
use futures_util::future::try_join_all;

#[test]
fn a_crowd_loses_no_request_and_each_scheduled_fault_fires_once() {
    // Each request has four descriptors, and the usual limit is 1,024.
    const CROWD: u64 = 100;
    let experiment =
        Experiment::new().worker_threads(2).fault(Fault::http_reset()).schedule(1..=CROWD / 2);
    let report = experiment.run(async |chaos: Chaos| {
        let client = reqwest::Client::new();
        try_join_all(
            (0..CROWD)
                .map(async |id| Policy::attempts(99).get(&client, &customer_url(&chaos, id)).await),
        )
        .await
    });
    let report = report.unwrap();
    report.assert();
    let attempts: Vec<_> =
        report.calls().iter().flat_map(|call| call.attempts().to_vec()).collect();
    let faulted = attempts.iter().filter(|attempt| attempt.fault().is_some()).count();
    assert_eq!(
        [report.calls().len(), faulted, attempts.len() - faulted].map(|count| count as u64),
        [CROWD, CROWD / 2, CROWD]
    );
}

#[test]
fn what_is_no_request_is_refused_and_logged_and_uses_up_no_fault() {
    let session = Experiment::new()
        .fault(Fault::http_error(503))
        .expect(Expect::carries_on())
        .start()
        .unwrap();
    let connect = || Peer::connect(session.addr());
    assert_eq!(connect().send(b"\x16\x03\x01\x00\xff garbage\r\n\r\n").reply().status(), 400);
    assert_eq!(
        connect()
            .send(format!("GET / HTTP/1.1\r\n{}\r\n", "a: b\r\n".repeat(2000)))
            .reply()
            .status(),
        431
    );
    connect().send("GET /half HTTP/1.1\r\nhost");
    let mut endless = connect();
    let line = vec![b'a'; 64 * 1024];
    endless.send("GET / HTTP/1.1\r\nhuge: ");
    assert!(
        (0..1000).any(|_| std::io::Write::write_all(&mut endless.socket(), &line).is_err()),
        "64 MB of header were taken"
    );

    assert_eq!(connect().get("/").reply().status(), 503);
    let report = session.finish(());
    report.assert();
    let calls = report.calls();
    let statuses = calls.iter().flat_map(|call| call.attempts()).map(|attempt| attempt.status());
    assert_eq!(Vec::from_iter(statuses.flatten()), [400, 431, 431, 503]);
}

#[test]
fn an_aborted_upload_is_logged_and_uses_up_no_fault() {
    let session = Experiment::new().fault(Fault::http_error(503)).start().unwrap();
    let mut peer = Peer::connect(session.addr());
    peer.send("PUT /file HTTP/1.1\r\ncontent-length: 100\r\n\r\nonly this")
        .socket()
        .shutdown(Shutdown::Write)
        .unwrap();
    until(|| !session.calls().is_empty());
    let report = session.finish(());
    assert_findings(&report, &[Reason::FaultNotTriggered]);
    assert!(report.to_string().contains("PUT /file  client hung up"), "{report}");
}

#[test]
fn an_upstream_that_dies_mid_reply_breaks_the_clients_reply_and_closes_no_chain() {
    for head in
        ["content-length: 99\r\n\r\nhalf", "transfer-encoding: chunked\r\n\r\n4\r\nhalf\r\n"]
    {
        let upstream = serve(move |mut peer| {
            peer.message();
            peer.send(format!("HTTP/1.1 200 OK\r\n{head}"));
        });
        let session =
            Experiment::new().upstream(upstream).fault(Fault::http_error(503)).start().unwrap();
        let mut peer = Peer::connect(session.addr());
        peer.get("/").reply();
        assert_eq!(
            String::from_utf8(peer.get("/").rest().unwrap()).unwrap(),
            format!("HTTP/1.1 200 OK\r\n{head}")
        );
        let report = session.finish(());
        assert_findings(&report, &[Reason::RecoveryNotObserved]);
        assert!(report.to_string().contains("200 then upstream broke off"), "{report}");
    }
}

#[test]
fn an_unreachable_upstream_is_a_broken_connection_and_a_fault_that_needs_it_is_no_pass() {
    // A port that one of our own connections is bound to refuses, and nobody else can take it.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let holder = Peer::connect(listener.local_addr().unwrap());
    let upstream = format!("http://{}", holder.socket().local_addr().unwrap());
    let session =
        Experiment::new().upstream(upstream).fault(Fault::http_lost_response()).start().unwrap();
    assert_eq!(Peer::connect(session.addr()).get("/").rest().unwrap(), b"");
    let report = session.finish(());
    assert_findings(&report, &[Reason::FaultNotApplicable]);
    assert!(report.to_string().contains("upstream unreachable: connection refused"), "{report}");
}

#[test]
fn a_panic_inside_the_proxy_is_no_pass() {
    let same_call = SameCall::by(|_| -> u8 { panic!("a bug in the key") });
    let report = Experiment::new()
        .same_call(same_call)
        .run(async |chaos: Chaos| drop(reqwest::get(chaos.url()).await));
    assert_findings(&report.unwrap(), &[Reason::InternalError]);
}

#[test]
fn a_retry_whose_body_stalls_is_no_recovery() {
    let upstream = serve(|mut peer| {
        peer.message();
        _ = peer.send("HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\nhalf").rest();
    });
    let report = Experiment::new().upstream(upstream).fault(Fault::http_error(503)).run(
        async |chaos: Chaos| {
            reqwest::get(chaos.url()).await?;
            let mut reply = reqwest::get(chaos.url()).await?;
            reply.chunk().await?;
            _ = tokio::time::timeout(millis(300), reply.bytes()).await;
            anyhow::Ok(())
        },
    );
    assert_findings(&report.unwrap(), &[Reason::RecoveryNotObserved]);
}
