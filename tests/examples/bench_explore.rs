//! Explores the example agent, which makes five calls, at depth 2 until 10,000 runs are done.
//!
//! It must explore clean at 100 runs a second, with flat memory and nothing left open. Linux only.

use std::process::ExitCode;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use chaos_test::prelude::*;
use chaos_test::wiremock::{Mock, ResponseTemplate, matchers};
use chaos_test_e2e::measure::{Targets, cores, handles, peak_memory_mib};
use chaos_test_e2e::virtually;
use support_agent::Agent;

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

fn main() -> ExitCode {
    let wanted = std::env::args().nth(1).map_or(10_000, |runs| runs.parse().expect("a number"));
    let jobs = cores() as u64;
    // The first runtime opens tokio's signal sockets, which last as long as the process.
    drop(tokio::runtime::Builder::new_current_thread().enable_all().build());
    let (before, started) = (handles(), Instant::now());
    let mut runs = 0;
    while runs < wanted {
        let report = explore(Explore::standard().depth(2).max_runs(wanted - runs).jobs(jobs));
        let found = report.exploration().expect("it explored");
        println!("{} plans clean, {} left out", found.runs(), found.left_out());
        runs += found.runs();
    }
    let rate = runs as f64 / started.elapsed().as_secs_f64();
    // A runtime's last threads end a moment after its run.
    let settling = Instant::now();
    while handles() != before && settling.elapsed() < secs(2) {
        std::thread::sleep(millis(10));
    }
    let (after, memory) = (handles(), peak_memory_mib());
    let warm = *WARM_MEMORY.get().unwrap_or(&memory);
    let mut targets = Targets::default();
    targets.report(rate >= 100.0, format!("{runs} runs on {jobs} jobs, {rate:.0} a second"));
    targets.report(
        memory <= warm * 1.2,
        format!("peak memory {warm:.1} MiB after {WARM_UP} runs, {memory:.1} MiB at the end"),
    );
    // Every socket and port is a descriptor.
    let held = format!("threads and descriptors: {before:?} before, {after:?} after");
    targets.report(after == before, held);
    targets.exit_code()
}
