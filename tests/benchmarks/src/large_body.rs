//! Sends 200 MB each way through an `upstream`, and fails if the process ever holds 64 MiB.
//!
//! The client, the proxy and the upstream share the process, so the figure is an upper bound.

use std::io::{self, Read};

use chaos_test::prelude::*;
use chaos_test_e2e::raw::{Peer, serve};

use crate::measure::{Targets, peak_memory_mib};

const BYTES: u64 = 200_000_000;
const LIMIT_MIB: f64 = 64.0;

fn send(peer: &mut Peer, first_line: &str) {
    peer.send(format!("{first_line}\r\ncontent-length: {BYTES}\r\n\r\n"));
    io::copy(&mut io::repeat(b'x').take(BYTES), &mut peer.socket()).unwrap();
}

fn receive(peer: &mut Peer) {
    assert_eq!(peer.head().unwrap().content_length(), BYTES);
    assert_eq!(io::copy(&mut peer.reader().take(BYTES), &mut io::sink()).unwrap(), BYTES);
}

pub fn run(targets: &mut Targets) {
    let upstream = serve(|mut peer| {
        receive(&mut peer);
        send(&mut peer, "HTTP/1.1 200 OK");
    });
    let report =
        Experiment::new().upstream(upstream).timeout(secs(600)).run_blocking(|chaos: Chaos| {
            let mut peer = Peer::connect(chaos.addr());
            send(&mut peer, "PUT / HTTP/1.1");
            receive(&mut peer);
        });
    report.expect("the plan is valid").assert();
    let peak = peak_memory_mib();
    targets.report(
        peak < LIMIT_MIB,
        format!("200 MB each way: {peak:.1} MiB at the peak (target: under {LIMIT_MIB})"),
    );
}
