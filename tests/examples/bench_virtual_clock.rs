//! Is the virtual clock exact, and how much faster than real time is it?
//!
//! `cargo run --example bench_virtual_clock [RUNS]` runs each case idle, then with one busy thread
//! for each core. It fails if any run has a wrong gap or a false timeout, or if the plain case,
//! idle, is under 3,000 times faster than real time.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use bytes::Bytes;
use chaos_test::prelude::*;
use chaos_test_e2e::measure::{cores, under_load};
use chaos_test_e2e::{Policy, customer_url, virtually};
use futures_util::future::try_join_all;
use wiremock::matchers::any;
use wiremock::{Mock, ResponseTemplate};

const GAPS: [Duration; 4] = [secs(4), secs(8), secs(16), secs(32)];
const TIMEOUT: Duration = secs(5);
const POLICY: Policy = Policy {
    attempts: 5,
    wait: |waits| GAPS[waits as usize],
    timeout: Some(TIMEOUT),
    ..Policy::SOUND
};
const TARGET_SPEEDUP: f64 = 3000.0;

struct Case {
    name: &'static str,
    fault: Fault,
    workers: u64,
    reply_bytes: usize,
    /// The virtual time that each failed attempt takes.
    failure_takes: Duration,
}

impl Case {
    fn new(name: &'static str, fault: Fault) -> Self {
        Self { name, fault, workers: 1, reply_bytes: 2, failure_takes: Duration::ZERO }
    }

    fn virtual_time(&self) -> Duration {
        GAPS.iter().sum::<Duration>() + self.failure_takes * 4
    }

    fn is_exact(&self, reply: &Bytes) -> bool {
        let template = ResponseTemplate::new(200).set_body_bytes(reply.to_vec());
        let experiment = virtually().mock(Mock::given(any()).respond_with(template));
        let workers = self.workers;
        let report =
            experiment.fault(self.fault.clone()).schedule(Schedule::first_attempts(4)).run(
                async move |chaos: Chaos| {
                    let client = reqwest::Client::new();
                    try_join_all((0..workers).map(async |id| {
                        POLICY.get(&client, &customer_url(&chaos, id)).await.map(drop)
                    }))
                    .await
                },
            );
        let report = report.expect("the plan is valid");
        let exact = |call: &Call| {
            call.gaps() == GAPS && call.attempts()[4].ended() == Some(self.virtual_time())
        };
        let calls = report.calls();
        let good = report.verdict() == Verdict::Recovered
            && calls.len() as u64 == workers
            && calls.iter().all(exact);
        if !good {
            eprintln!("{report}");
        }
        good
    }

    /// The number of exact runs, and the median real time of one.
    fn measure(&self, runs: usize) -> (usize, Duration) {
        let reply = Bytes::from(format!("\"{}\"", "x".repeat(self.reply_bytes - 2)));
        let timed = |_| {
            let started = Instant::now();
            (self.is_exact(&reply), started.elapsed())
        };
        let (exact, mut times): (Vec<_>, Vec<_>) = (0..runs).map(timed).unzip();
        times.sort_unstable();
        (exact.into_iter().filter(|exact| *exact).count(), times[runs / 2])
    }
}

fn main() -> ExitCode {
    let runs = std::env::args().nth(1).map_or(1000, |runs| runs.parse().expect("RUNS is a number"));
    let throttled = || Fault::http_error(429);
    let cases = [
        Case::new("four 429s", throttled()),
        Case { workers: 16, ..Case::new("16 workers", throttled()) },
        Case { reply_bytes: 8_000_000, ..Case::new("8 MB body", throttled()) },
        Case::new("four resets", Fault::http_reset()),
        Case { failure_takes: TIMEOUT, ..Case::new("four hangs", Fault::http_hang()) },
    ];
    let mut met = true;
    println!("{:12} {:7} {:>11} {:>9} {:>8}", "case", "machine", "exact", "median", "speedup");
    for (machine, busy_threads) in [("idle", 0), ("loaded", cores())] {
        for (index, case) in cases.iter().enumerate() {
            let (exact, median) = under_load(busy_threads, || case.measure(runs));
            let speedup = case.virtual_time().div_duration_f64(median);
            println!(
                "{:12} {machine:7} {:>11} {median:>9.1?} {speedup:>7.0}x",
                case.name,
                format!("{exact}/{runs}")
            );
            met &= exact == runs && (index > 0 || busy_threads > 0 || speedup >= TARGET_SPEEDUP);
        }
    }
    if met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
