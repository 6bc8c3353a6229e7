//! 10,000 against 100,000 requests in one run, half of them faulted, judging included.
//!
//! Each run is a process of its own, so that its memory is its own.

use std::process::Command;

use chaos_test::prelude::*;
use chaos_test_e2e::raw::{Peer, answering, ok};

use crate::measure::{LINEAR, Targets, interleaved, peak_memory_mib, seconds};
use crate::programs::output_of;

/// Prints the seconds that the run took, and the peak memory in MiB.
fn one_run(requests: u64, distinct: bool) {
    let experiment = Experiment::new().upstream(answering(|_| ok("{}"))).timeout(secs(600));
    let expect =
        Expect::recovers().max_attempts(2).max_in_flight(1).max_retry_rate(requests, secs(1));
    let experiment = experiment.fault(Fault::http_error(503)).schedule(Schedule::every(2));
    let experiment = experiment.expect(expect).max_requests(u64::MAX);
    let workload = move |chaos: Chaos| {
        let mut peer = Peer::connect(chaos.addr());
        for request in 1..=requests + 1 {
            peer.get(&format!("/customer/{}", if distinct { request / 2 } else { 7 })).reply();
        }
    };
    let took = seconds(|| experiment.run_blocking(workload).unwrap().assert());
    println!("{took} {}", peak_memory_mib());
}

fn in_a_child(requests: u64, calls: &str) -> (f64, f64) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    let text = output_of(command.args(["scaling", &requests.to_string(), calls]));
    let (took, memory) = text.trim().split_once(' ').unwrap();
    (took.parse().unwrap(), memory.parse().unwrap())
}

pub fn run(targets: &mut Targets) {
    if let [_, _, requests, calls] = &std::env::args().collect::<Vec<_>>()[..] {
        return one_run(requests.parse().unwrap(), calls == "distinct calls");
    }
    for calls in ["one call", "distinct calls"] {
        let (mut small_mib, mut large_mib) = (0.0, 0.0);
        let timed = |requests, memory: &mut f64| {
            let (took, peak) = in_a_child(requests, calls);
            *memory = peak;
            took
        };
        let [small, large] = interleaved(
            3,
            [&mut || timed(10_000, &mut small_mib), &mut || timed(100_000, &mut large_mib)],
        );
        let (ratio, bytes) = (large / small, (large_mib - small_mib) * 1024.0 * 1024.0 / 90_000.0);
        targets.report(ratio <= LINEAR, format!("{calls}: 10,000 requests {small:.2} s, 100,000 {large:.2} s: {ratio:.1}x (target: at most {LINEAR}x)"));
        targets.report(
            bytes <= 1024.0,
            format!("{calls}: {bytes:.0} bytes a request at the peak (target: at most 1,024)"),
        );
    }
}
