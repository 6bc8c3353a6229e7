//! A body that is too large to be kept is dealt with as a small one is.

use std::io::Write;

use chaos_test::prelude::*;
use chaos_test_e2e::raw::{Peer, until};

const SIZE: usize = 4 * 1024 * 1024 + 512 * 1024;

#[test]
fn an_exploration_faults_each_of_two_large_bodies_that_start_alike() {
    let upload = |chaos: Chaos| {
        for last in [1, 2] {
            let mut peer = Peer::connect(chaos.addr());
            peer.send(format!("PUT /f HTTP/1.1\r\ncontent-length: {}\r\n\r\n", SIZE + 1));
            let status = peer.send(vec![0; SIZE]).send([last]).reply().status();
            anyhow::ensure!(status == 200);
        }
        Ok(())
    };
    let explore = Explore::standard().faults([Fault::http_error(503)]);
    let report = Experiment::new().explore(explore).run_blocking(upload).unwrap();
    report.assert();
    let found = report.exploration().unwrap();
    assert_eq!((found.gave_up(), found.not_applied()), (2, 0));
}

/// The client leaves in mid-upload, and the log must have that before the workload ends.
#[test]
fn a_hang_up_behind_a_stalled_upload_is_seen() {
    let mut faults = vec![Fault::http_latency(secs(600)), Fault::http_hang()];
    if cfg!(target_os = "linux") {
        let stalls = [Fault::tcp_bandwidth(0), Fault::tcp_latency(secs(600))];
        faults.extend(stalls.map(|fault| fault.stream(Direction::Upstream)));
    }
    for fault in faults {
        let is_read = fault == Fault::http_hang() || fault == Fault::http_latency(secs(600));
        let expect = Expect::gives_up().hangs_up_within(secs(300));
        let session = Experiment::new().fault(fault).expect(expect).start().unwrap();
        let mut peer = Peer::connect(session.addr());
        peer.send("PUT /f HTTP/1.1\r\ncontent-length: 999999999\r\n\r\n");
        if is_read {
            peer.send(vec![0; SIZE]);
        } else {
            peer.socket().set_write_timeout(Some(millis(200))).unwrap();
            while peer.socket().write_all(&[0; 65_536]).is_ok() {}
        }
        drop(peer);
        until(|| session.calls().iter().any(|call| call.attempts()[0].ended().is_some()));
        let report = session.finish(Err::<(), _>("timed out"));
        report.assert();
        assert!(report.to_string().contains("client hung up under"), "{report}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_stalled_upload_is_logged_before_its_retry_on_the_virtual_clock() {
    let stall = Fault::tcp_bandwidth(0).stream(Direction::Upstream);
    let report = chaos_test_e2e::virtually().fault(stall).run(async |chaos: Chaos| {
        let client = reqwest::Client::new();
        let put = || client.put(chaos.url()).body(vec![0; 256 * 1024]).timeout(secs(30)).send();
        anyhow::ensure!(put().await.is_err());
        tokio::time::sleep(secs(10)).await;
        anyhow::ensure!(chaos.calls().len() == 1, "the first attempt is not in the log");
        anyhow::Ok(put().await?.status())
    });
    assert_eq!(report.unwrap().reason(), Reason::RecoveryObserved);
}
