//! The memory that `chaos-test run` needs for an agent that sends its whole history on every turn.

use std::{env, fs};

use serde_json::{Value, json};

use crate::measure::{Targets, peak_memory_mib_in};
use crate::programs::{chaos_test, output_of};

const TURNS: usize = 200;
const HISTORY_BYTES: usize = 1_000_000;
const LIMIT_MIB: f64 = 100.0;
/// Set when this program is started again, as the scenario's workload.
const MODEL_URL: &str = "BENCHMARK_MODEL_URL";

pub fn run(targets: &mut Targets) {
    if let Ok(url) = env::var(MODEL_URL) {
        return converse(&url);
    }
    let agent = json!({
        "dependency": { "type": "openai", "replies": [{ "text": "Go on." }] },
        "workload": {
            "command": [env::current_exe().unwrap(), "long_history"],
            "env": { MODEL_URL: "${CHAOS_TEST_URL}" },
        },
        "timeout": "30m",
    });
    // A second scenario reads the harness's peak, so that judging and saving the first count too.
    let probe =
        json!({ "workload": { "command": ["sh", "-c", "cat /proc/$PPID/status >status"] } });
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("agent.yaml"), agent.to_string()).unwrap();
    fs::write(folder.path().join("probe.yaml"), probe.to_string()).unwrap();
    output_of(chaos_test().args(["run", "agent.yaml", "probe.yaml"]).current_dir(&folder));

    let status = fs::read_to_string(folder.path().join("status")).unwrap();
    assert!(status.starts_with("Name:\tchaos-test"), "this is not the harness:\n{status}");
    let peak = peak_memory_mib_in(&status);
    targets.report(
        peak < LIMIT_MIB,
        format!("{TURNS} turns of 1 MB: {peak:.1} MiB at the peak (target: under {LIMIT_MIB})"),
    );
}

fn converse(url: &str) {
    let client = reqwest::blocking::Client::builder().no_proxy().timeout(None).build().unwrap();
    let earlier = json!({ "role": "user", "content": "word ".repeat(1000) });
    let mut messages = vec![earlier; HISTORY_BYTES / 5000];
    for turn in 0..TURNS {
        messages.push(json!({ "role": "user", "content": format!("Turn {turn}") }));
        let request = client.post(format!("{url}/v1/chat/completions"));
        let response = request.json(&json!({ "model": "any", "messages": messages })).send();
        let reply: Value = response.unwrap().error_for_status().unwrap().json().unwrap();
        let message = &reply["choices"][0]["message"];
        assert_eq!(message["content"], "Go on.");
        messages.push(message.clone());
    }
}
