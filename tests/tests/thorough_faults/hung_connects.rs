//! `tcp_connect_hang`, which only Linux can carry out.
#![cfg(target_os = "linux")]

use std::io::ErrorKind;
use std::net::TcpStream;

use chaos_test::prelude::*;
use chaos_test_e2e::raw::{answering, ok, until};
use chaos_test_e2e::{Policy, lookup, virtually};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::wire::{CUSTOMER, fetch, requests_to, shop};
use crate::{CLOCKS, assert_ends};

/// Leaves a connect once the proxy has logged it, which shows that it had not completed.
async fn abandon_a_connect(chaos: &Chaos) {
    let logged = async {
        while chaos.calls().is_empty() {
            tokio::time::sleep(millis(5)).await;
        }
    };
    tokio::select! {
        biased;
        connected = tokio::net::TcpStream::connect(chaos.addr()) => panic!("{connected:?}"),
        () = logged => {}
    }
}

#[test]
fn the_first_connect_never_completes_and_the_next_one_does() {
    let server = answering(|_| ok(CUSTOMER));
    for clock in CLOCKS {
        for experiment in [
            Experiment::new().mock(shop()),
            Experiment::new().upstream(&server),
            Experiment::new().upstream(server.replace("http", "tcp")),
        ] {
            let experiment = experiment.clock(clock).fault(Fault::tcp_connect_hang());
            let report = experiment.run(async |chaos: Chaos| {
                abandon_a_connect(&chaos).await;
                let mut socket = tokio::net::TcpStream::connect(chaos.addr()).await?;
                socket.write_all(b"GET /customer HTTP/1.1\r\nhost: test\r\n\r\n").await?;
                let mut reply = Vec::new();
                while !reply.ends_with(CUSTOMER.as_bytes()) {
                    reply.push(socket.read_u8().await?);
                }
                std::io::Result::Ok(())
            });
            assert_ends(&report.unwrap(), Reason::RecoveryObserved, "");
        }
    }
}

#[test]
fn a_later_connect_hangs_and_reaches_no_upstream() {
    let server = Experiment::new().start().unwrap();
    let experiment = Experiment::new().upstream(server.url()).fault(Fault::tcp_connect_hang());
    let session = experiment.schedule(2..).expect(Expect::gives_up()).start().unwrap();
    assert_eq!(fetch(&session, "GET /a").status(), 200);
    until(|| {
        let error = TcpStream::connect_timeout(&session.addr(), millis(200)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TimedOut);
        session.calls().len() > 1
    });
    session.finish(Err::<(), _>("no connection")).assert();
    assert_eq!(requests_to(server), 1);
}

fn hanging() -> Experiment {
    virtually().fault(Fault::tcp_connect_hang())
}

#[test]
fn a_connect_timeout_or_a_deadline_recovers() {
    hanging().expect(Expect::recovers()).run(lookup).unwrap().assert();
    let report = hanging().schedule(1..=3).expect(Expect::recovers()).run(async |chaos: Chaos| {
        let client = reqwest::Client::builder().connect_timeout(secs(3)).build()?;
        Policy { timeout: None, ..Policy::SOUND }.get(&client, &chaos.url()).await
    });
    let report = report.unwrap();
    report.assert();
    assert_eq!(chaos_test_e2e::statuses(&report), [0, 0, 0, 200]);
}

#[test]
fn a_client_with_no_connect_timeout_is_told_so() {
    let waits = || Policy { timeout: None, ..Policy::SOUND }.workload();
    let real = Experiment::new().fault(Fault::tcp_connect_hang()).timeout(secs(2));
    for (experiment, reason) in [(hanging(), Reason::NoTimeout), (real, Reason::WorkloadTimedOut)] {
        let report = experiment.run(waits()).unwrap();
        assert_ends(&report, reason, "a connect that never completed");
        assert_ends(&report, reason, "give the client a connect timeout");
    }
}

#[test]
fn a_call_that_is_dropped_after_its_connect_is_not_recovered() {
    let report = hanging().run(async |chaos: Chaos| abandon_a_connect(&chaos).await);
    assert_ends(&report.unwrap(), Reason::RecoveryNotObserved, "tcp_connect_hang");
}
