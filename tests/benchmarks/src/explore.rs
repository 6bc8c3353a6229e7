//! Explores the example agent, which makes five calls, at depth 2 until 10,000 runs are done.
//!
//! It must explore clean at 100 runs a second, with flat memory and nothing left open.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use chaos_test::prelude::*;
use chaos_test::wiremock::{Mock, ResponseTemplate, matchers};
use chaos_test_e2e::virtually;
use support_agent::Agent;

use crate::measure::{Targets, cores, peak_memory_mib, without_leaks};

const WANTED: u64 = 10_000;
const WARM_UP: u64 = 500;

static RUNS: AtomicU64 = AtomicU64::new(0);
static WARM_MEMORY: OnceLock<f64> = OnceLock::new();

fn explore(explore: Explore) -> Report {
    let model = llm::openai([
        Reply::tool_call("find_customer", json!({ "id": 7 })),
        Reply::tool_call("refund", json!({ "customer": 7, "cents": 500 })),
        Reply::text("I have refunded 5 € to you, Zoë."),
    ]);
    let answer = || ResponseTemplate::new(200).set_body_json(json!({ "id": 7 }));
    let report = virtually()
        .dependency(Dependency::new("llm").mock(model))
        .dependency(
            Dependency::new("shop")
                .mock_with(move || Mock::given(matchers::any()).respond_with(answer())),
        )
        .expect(Expect::ends_safely().min_attempts(2).max_attempts(4).at_most_once("/refunds"))
        .explore(explore)
        .run(async |chaos: Chaos| {
            if RUNS.fetch_add(1, Relaxed) == WARM_UP {
                WARM_MEMORY.get_or_init(peak_memory_mib);
            }
            Agent::new(chaos.url_of("llm"), chaos.url_of("shop"))
                .answer("My mug came chipped.")
                .await
        })
        .expect("the plan is valid");
    report.assert();
    report
}

pub fn run(targets: &mut Targets) {
    let (jobs, mut runs) = (cores() as u64, 0);
    let took = without_leaks(targets, || {
        let started = Instant::now();
        while runs < WANTED {
            let report = explore(Explore::standard().depth(2).max_runs(WANTED - runs).jobs(jobs));
            runs += report.exploration().expect("it explored").runs();
        }
        started.elapsed()
    });
    let (rate, memory) = (runs as f64 / took.as_secs_f64(), peak_memory_mib());
    let warm = *WARM_MEMORY.get().unwrap_or(&memory);
    targets.report(
        rate >= 100.0,
        format!("{runs} runs on {jobs} jobs, {rate:.0} a second (target: 100)"),
    );
    targets.report(
        memory <= warm * 1.2,
        format!("peak memory {warm:.1} MiB after {WARM_UP} runs, {memory:.1} MiB at the end"),
    );
}
