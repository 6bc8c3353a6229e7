//! How a replay scales with its recording, and what interception adds to a run's start.

use std::fs;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use chaos_test::prelude::*;

use crate::measure::{LINEAR, Targets, interleaved, seconds};
use crate::programs::{chaos_test, output_of};

const URL: &str = "http://shop.example.com/notes";
const STARTS: usize = 201;

/// Each has an id of its own, so no request matches exactly and all are alike.
fn note(run: u32, number: u32) -> serde_json::Value {
    json!({ "id": format!("{number:08x}-{run:04x}-4def-8123-456789abcdef"), "text": "Call back." })
}

/// Reading the file counts too, so each time it is written anew.
fn replay(file: &Path, calls: u32) -> f64 {
    let line = |number: u32| {
        let (request, response) =
            (json!({ "json": note(0, number) }), json!({ "text": number.to_string() }));
        json!({ "method": "POST", "url": URL, "request": request, "status": 200, "response": response }).to_string() + "\n"
    };
    let lines: String = (0..calls).map(line).collect();
    fs::write(file, format!("{{\"chaos_test_recording\":1}}\n{lines}{{\"end\":true}}\n")).unwrap();
    let workload = async move |chaos: Chaos| {
        let client =
            reqwest::Client::builder().proxy(reqwest::Proxy::all(chaos.proxy_url())?).build()?;
        for number in 0..calls {
            let answer = client.post(URL).json(&note(1, number)).send().await?.text().await?;
            assert_eq!(answer, number.to_string());
        }
        reqwest::Result::Ok(())
    };
    seconds(|| Experiment::new().recording(file).timeout(secs(600)).run(workload).unwrap().assert())
}

pub fn run(targets: &mut Targets) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("traffic.jsonl");
    let [few, many] = interleaved(5, [&mut || replay(&file, 1000), &mut || replay(&file, 10_000)]);
    targets.report(
        many / few <= LINEAR,
        format!("10,000 recorded calls: {many:.2} s, {:.1} times the {few:.2} s of 1,000 (target: {LINEAR})", many / few),
    );

    // From the harness's launch until its workload runs, which prints the time.
    let start = |name: &str, dependency: &str| {
        let workload = r#"workload: { command: [date, "+began=%s%N"] }"#;
        fs::write(folder.path().join(name), format!("{workload}\ndependency: {{ {dependency} }}"))
            .unwrap();
        let launched = UNIX_EPOCH.elapsed().unwrap();
        let output = output_of(chaos_test().args(["run", name]).current_dir(&folder));
        let began = output.split("began=").find_map(|it| it.lines().next()?.trim().parse().ok());
        (Duration::from_nanos(began.unwrap()) - launched).as_secs_f64() * 1000.0
    };
    let [plain, intercepted] = interleaved(
        STARTS,
        [&mut || start("plain.yaml", "type: mock"), &mut || {
            start("host.yaml", "type: mock, host: a.example.com")
        }],
    );
    targets.report(
        intercepted - plain < 5.0,
        format!("until the workload starts: {intercepted:.1} ms with a host and a namespace, {plain:.1} ms without (target: under 5 ms more)"),
    );
}
