//! Verdicts on the real clock beside four busy threads, where waits stretch and callers drift apart.

use std::hash::{BuildHasher, RandomState};
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use chaos_test::prelude::*;
use chaos_test_e2e::raw::Peer;

use crate::measure::{Targets, under_load};

const RUNS: u64 = 500;
const BUSY_THREADS: usize = 4;
/// The runs mostly sleep, so several go at once.
const JOBS: usize = 16;

/// The wait after that many earlier waits.
type Wait = fn(u32) -> Duration;

fn call(address: SocketAddr, path: &str, attempts: u32, wait: Wait) -> Result<(), &'static str> {
    for attempt in 0..attempts {
        if Peer::connect(address).get(path).reply().status() == 200 {
            return Ok(());
        }
        thread::sleep(if attempt + 1 < attempts { wait(attempt) } else { Duration::ZERO });
    }
    Err("gave up")
}

struct Client {
    workers: usize,
    /// Whether the workers all make one call.
    identical: bool,
    attempts: u32,
    wait: Wait,
}

fn passes(experiment: impl Fn() -> Experiment + Sync, client: Client) -> u64 {
    let Client { workers, identical, attempts, wait } = client;
    let workload = move |chaos: Chaos| {
        let address = chaos.addr();
        let start = |worker| {
            let path = format!("/{}", if identical { 0 } else { worker });
            thread::spawn(move || call(address, &path, attempts, wait))
        };
        let ends: Vec<_> = Vec::from_iter((0..workers).map(start))
            .into_iter()
            .map(|it| it.join().unwrap())
            .collect();
        ends.into_iter().collect::<Result<(), _>>()
    };
    let (started, passed) = (AtomicU64::new(0), AtomicU64::new(0));
    thread::scope(|scope| {
        for _ in 0..JOBS {
            scope.spawn(|| {
                while started.fetch_add(1, Relaxed) < RUNS {
                    let report = experiment().run_blocking(workload).expect("the plan is valid");
                    passed.fetch_add(report.expectation_met().into(), Relaxed);
                }
            });
        }
    });
    passed.into_inner()
}

pub fn run(targets: &mut Targets) {
    let failing = |schedule: Schedule, expect: Expect| {
        Experiment::new().fault(Fault::http_error(503)).schedule(schedule).expect(expect)
    };
    let backoff = || failing(Schedule::first(6), Expect::recovers().backoff());
    let jitter = || failing(Schedule::first_attempts(1), Expect::recovers().jitter());
    let limited =
        || failing(Schedule::first(4), Expect::ends_safely().max_attempts(2).matches_baseline());
    let throttled = || {
        let experiment =
            Experiment::new().fault(Fault::http_rate_limit(millis(200)).hint(RetryHint::Millis));
        experiment.schedule(1..=2).expect(Expect::recovers().matches_baseline())
    };
    let one = |wait| Client { workers: 1, identical: false, attempts: 7, wait };
    let herd = |wait| Client { workers: 20, identical: false, attempts: 2, wait };
    let alike =
        |workers, attempts| Client { workers, identical: true, attempts, wait: |_| millis(200) };
    under_load(BUSY_THREADS, || {
        let mut report = |name, passed, wanted: std::ops::RangeInclusive<u64>| {
            let line = format!("{name}: {passed} of {RUNS} passed (target: {wanted:?})");
            targets.report(wanted.contains(&passed), line);
        };
        let nearly_all = || RUNS * 99 / 100..=RUNS;
        report("backoff, a constant wait", passes(backoff, one(|_| millis(100))), 0..=0);
        report("backoff, no wait", passes(backoff, one(|_| Duration::ZERO)), 0..=0);
        report(
            "backoff, doubling",
            passes(backoff, one(|waits| millis(50 << waits))),
            nearly_all(),
        );
        report("jitter, none", passes(jitter, herd(|_| millis(500))), 0..=0);
        let random = |_| millis(RandomState::new().hash_one(0) % 2000);
        report("jitter, full", passes(jitter, herd(random)), nearly_all());
        report("4 identical callers, max_attempts", passes(limited, alike(4, 2)), RUNS..=RUNS);
        report("8 identical callers, Retry-After", passes(throttled, alike(8, 5)), RUNS..=RUNS);
    });
}
