//! Explores the example agent, which makes five calls, at depth 2.
//!
//! This file is also built against the first release, so it uses nothing newer.

use chaos_test::prelude::*;
use chaos_test::wiremock::{Mock, ResponseTemplate, matchers};
use support_agent::Agent;

/// Gives the number of runs. `on_run` is called at the start of each.
pub fn explore(max_runs: u64, jobs: u64, on_run: fn()) -> u64 {
    let model = llm::openai([
        Reply::tool_call("find_customer", json!({ "id": 7 })),
        Reply::tool_call("refund", json!({ "customer": 7, "cents": 500 })),
        Reply::text("I have refunded 5 € to you, Zoë."),
    ]);
    let answer = || ResponseTemplate::new(200).set_body_json(json!({ "id": 7 }));
    let report = Experiment::new()
        .clock(Clock::Virtual)
        .dependency(Dependency::new("llm").mock(model))
        .dependency(
            Dependency::new("shop")
                .mock_with(move || Mock::given(matchers::any()).respond_with(answer())),
        )
        .expect(Expect::ends_safely().min_attempts(2).max_attempts(4).at_most_once("/refunds"))
        .explore(Explore::standard().depth(2).max_runs(max_runs).jobs(jobs))
        .run(async move |chaos: Chaos| {
            on_run();
            Agent::new(chaos.url_of("llm"), chaos.url_of("shop"))
                .answer("My mug came chipped.")
                .await
        })
        .expect("the plan is valid");
    report.assert();
    report.exploration().expect("it explored").runs()
}
