//! Is the virtual clock exact, and how much faster than real time is it?
//!
//! Each case runs idle, then with one busy thread for each core. No run may have a wrong gap or a
//! false timeout, and the plain case, idle, must be 3,000 times faster than real time.

use std::time::{Duration, Instant};

use bytes::Bytes;
use chaos_test::prelude::*;
use chaos_test_e2e::{Policy, customer_url, virtually};
use futures_util::future::try_join_all;
use wiremock::matchers::any;
use wiremock::{Mock, ResponseTemplate};

use crate::measure::{Targets, cores, under_load};

const RUNS: usize = 1000;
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
    fn measure(&self) -> (usize, Duration) {
        let reply = Bytes::from(format!("\"{}\"", "x".repeat(self.reply_bytes - 2)));
        let timed = |_| {
            let started = Instant::now();
            (self.is_exact(&reply), started.elapsed())
        };
        let (exact, mut times): (Vec<_>, Vec<_>) = (0..RUNS).map(timed).unzip();
        times.sort_unstable();
        (exact.into_iter().filter(|exact| *exact).count(), times[RUNS / 2])
    }
}

pub fn run(targets: &mut Targets) {
    let throttled = || Fault::http_error(429);
    let cases = [
        Case::new("four 429s", throttled()),
        Case { workers: 16, ..Case::new("16 workers", throttled()) },
        Case { reply_bytes: 8_000_000, ..Case::new("8 MB body", throttled()) },
        Case::new("four resets", Fault::http_reset()),
        Case { failure_takes: TIMEOUT, ..Case::new("four hangs", Fault::http_hang()) },
    ];
    for (machine, busy_threads) in [("idle", 0), ("loaded", cores())] {
        for (index, case) in cases.iter().enumerate() {
            let (exact, median) = under_load(busy_threads, || case.measure());
            let speedup = case.virtual_time().div_duration_f64(median);
            let must_be_fast = index == 0 && busy_threads == 0;
            targets.report(
                exact == RUNS && (speedup >= TARGET_SPEEDUP || !must_be_fast),
                format!(
                    "{}, {machine}: {exact} of {RUNS} exact, {median:.1?}: {speedup:.0}x real time",
                    case.name
                ),
            );
        }
    }
}
