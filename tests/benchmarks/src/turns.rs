//! What one run of an exploration costs as an agent's turns grow, with ids to learn and writes to
//! compare. The agent sends only its latest turns, or its own bytes would grow with their square.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use chaos_test::prelude::*;
use chaos_test_e2e::{Policy, virtually};

use crate::measure::Targets;

const KEPT_MESSAGES: usize = 10;
const RUNS: u64 = 12;
const LIMIT: f64 = 13.0;

async fn agent(chaos: Chaos, turns: u64) -> anyhow::Result<()> {
    let (client, mut messages) = (reqwest::Client::new(), Vec::new());
    let post =
        async |url: String, body| Policy::attempts(1).send(|| client.post(&url).json(&body)).await;
    for turn in 0..turns {
        let id = format!("msg_{:016x}", RandomState::new().hash_one(turn));
        let task = json!({ "role": "user", "content": format!("Step {turn}") });
        let recent = &messages[messages.len().saturating_sub(KEPT_MESSAGES)..];
        let history = [&[task], recent].concat();
        let request = json!({ "model": "m", "messages": history });
        post(chaos.url_of("llm") + "/v1/chat/completions", request).await?;
        let saved = post(chaos.url_of("shop") + "/notes", json!({ "id": id, "turn": turn })).await;
        let result = if saved.is_ok() { format!("Saved {id}") } else { "It failed".to_owned() };
        let call = json!({ "id": id, "function": { "name": "save", "arguments": "{}" } });
        messages.push(json!({ "role": "assistant", "tool_calls": [call] }));
        messages.push(json!({ "role": "tool", "tool_call_id": id, "content": result }));
    }
    let request = json!({ "model": "m", "messages": messages[messages.len() - KEPT_MESSAGES..] });
    post(chaos.url_of("llm") + "/v1/chat/completions", request).await.map(drop)
}

/// Baselines and learning are included.
fn cost_of_a_run(turns: u64) -> Duration {
    let (runs, started) = (Arc::new(AtomicU32::new(0)), Instant::now());
    let counter = Arc::clone(&runs);
    let report = virtually()
        .dependency(Dependency::new("llm").mock(llm::openai([Reply::tool_call("save", json!({}))])))
        .dependency(Dependency::new("shop"))
        .target("POST /notes")
        .expect(Expect::ends_safely().same_writes())
        .explore(Explore::standard().faults([Fault::http_error(503)]).max_runs(RUNS))
        .run(move |chaos| {
            counter.fetch_add(1, Relaxed);
            agent(chaos, turns)
        })
        .expect("the plan is valid");
    report.assert();
    assert!(
        report.to_string().contains("were left out: part of /id"),
        "nothing was learnt:\n{report}"
    );
    started.elapsed() / runs.load(Relaxed)
}

pub fn run(targets: &mut Targets) {
    let least = |turns| (0..3).map(|_| cost_of_a_run(turns)).min().unwrap();
    let (short, long) = (least(20), least(200));
    let ratio = long.div_duration_f64(short);
    let line = format!("a run of 200 turns takes {long:.0?}, and one of 20 {short:.0?}");
    targets.report(ratio <= LIMIT, format!("{line}: {ratio:.1}× (target: at most {LIMIT}×)"));
}
