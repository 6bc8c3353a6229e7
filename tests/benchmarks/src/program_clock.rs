//! The virtual clock for programs: how close its gaps are, and what it costs and saves.

#[path = "../../interop/tests/clock/clients.rs"]
mod clients;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::measure::{Targets, interleaved, seconds, under_load};
use crate::programs::chaos_test;
use clients::{TOOLS, client};

const RUNS: usize = 300;
const BUSY_THREADS: usize = 4;
const INTEROP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../interop/tests");

/// The report. The program gets a home of its own.
fn run(scenario: &Value) -> Value {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("s.yaml"), scenario.to_string()).unwrap();
    let mut command = chaos_test();
    command.args(["run", "--json", "s.yaml"]).current_dir(&folder).env("HOME", folder.path());
    serde_json::from_slice(&command.output().unwrap().stdout).expect("it has run")
}

fn seconds_to_get(reason: &str, clock: &str, scenario: &Value) -> f64 {
    let mut scenario = scenario.clone();
    scenario["clock"] = clock.into();
    seconds(|| assert_eq!(run(&scenario)["reason_code"], reason))
}

fn workload(name: &str, folder: &Path, timeout: &str) -> Value {
    let arguments = ["${CHAOS_TEST_URL}", timeout, "5", "obey"].map(String::from);
    json!({ "command": ([client(name, folder), arguments.into()].concat()) })
}

/// The URL of a server that thinks for a tenth of a second.
fn slow_upstream() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            thread::spawn(move || {
                BufReader::new(&socket).lines().map_while(Result::ok).find(String::is_empty);
                thread::sleep(Duration::from_millis(100));
                socket
                    .write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
            });
        }
    });
    url
}

/// By how many milliseconds each gap is over, beside its length. None if a timeout fired wrongly.
fn excesses(scenario: &Value) -> Option<[(i64, i64); 3]> {
    let report = run(scenario);
    let [hinted, hung, failed, served] = &report["calls"][0]["attempts"].as_array()?[..] else {
        return None;
    };
    let gap = |from: &Value, to: &Value, due: i64| {
        Some((to["started_ms"].as_i64()? - from["ended_ms"].as_i64()? - due, due))
    };
    // A client starts its timeout before its request arrives, so the hang is measured from the hint.
    let gaps =
        [gap(hinted, hung, 30_000)?, gap(hinted, failed, 60_000)?, gap(failed, served, 20_000)?];
    (report["result"] == "RECOVERED").then_some(gaps)
}

pub fn gaps(targets: &mut Targets) {
    let (folder, upstream) = (tempfile::tempdir().unwrap(), slow_upstream());
    for (label, name) in [("Python", "computing"), ("Node", "node"), ("static Rust", "static")] {
        let on = |occurrence: u32| json!({ "occurrence": occurrence });
        let scenario = json!({
            "clock": "virtual",
            "dependency": { "type": "http", "base_url": upstream },
            "workload": workload(name, folder.path(), "20"),
            "faults": [
                { "type": "http_rate_limit", "retry_after_seconds": 30, "trigger": on(1) },
                { "type": "http_hang", "trigger": on(2) },
                { "type": "http_error", "status_code": 503, "trigger": on(3) },
            ],
        });
        for (busy, jobs) in [(0, 1), (BUSY_THREADS, 4)] {
            let job = || Vec::from_iter((0..RUNS / jobs).map(|_| excesses(&scenario)));
            let runs: Vec<_> = under_load(busy, || {
                thread::scope(|scope| {
                    let jobs: Vec<_> = (0..jobs).map(|_| scope.spawn(job)).collect();
                    jobs.into_iter().flat_map(|job| job.join().unwrap()).collect()
                })
            });
            let wrong = runs.iter().filter(|it| it.is_none()).count();
            let gaps = || runs.iter().flatten().flatten();
            let short = gaps().filter(|(over, _)| *over < 0).count();
            let long = gaps().filter(|(over, due)| *over > due / 50 + 50).count();
            let (least, most) = (gaps().map(|it| it.0).min(), gaps().map(|it| it.0).max());
            targets.report(
                wrong == 0 && short == 0 && (busy > 0 || long == 0),
                format!(
                    "{label} beside {busy} busy threads, {RUNS} runs: {wrong} wrong, {short} gaps short, {long} \
                     too long; over by {} to {} ms",
                    least.unwrap_or(0),
                    most.unwrap_or(0)
                ),
            );
        }
    }
}

/// The command is kept off the network.
fn with_a_model(command: &[&str]) -> Value {
    let env = json!({ "OPENAI_BASE_URL": "${CHAOS_TEST_URL}/v1", "OPENAI_API_KEY": "unused" });
    json!({
        "dependency": { "type": "openai", "replies": [{ "text": "Done." }] },
        "workload": { "command": command, "env": env },
        "allow_network": false,
    })
}

pub fn speed(targets: &mut Targets) {
    const HEALTHY: &str = "BASELINE_SUCCEEDED";
    let folder = tempfile::tempdir().unwrap();
    let plain = |name| json!({ "workload": workload(name, folder.path(), "0") });
    let sdk = with_a_model(&[
        &format!("{TOOLS}/agents/bin/python"),
        &format!("{INTEROP}/no_file/agent.py"),
    ]);
    let mut codex = with_a_model(&[
        "sh",
        &format!("{INTEROP}/explored/codex.sh"),
        &format!("{TOOLS}/explored/node_modules/.bin/codex"),
    ]);

    let programs = [
        ("the Python SDK", &sdk, 15),
        ("Node", &plain("node"), 51),
        ("static Rust", &plain("static"), 201),
        ("Codex", &codex, 15),
    ];
    for (label, scenario, rounds) in programs {
        let on = |clock| seconds_to_get(HEALTHY, clock, scenario) * 1000.0;
        let [real, traced] = interleaved(rounds, [&mut || on("real"), &mut || on("virtual")]);
        targets.report(
            traced / real <= 1.15,
            format!("a healthy run of {label}: {traced:.1} ms, {:.2} times the real clock's {real:.1} ms (target: 1.15)", traced / real),
        );
    }

    let (mut explored, mut runs) = (sdk.clone(), 0);
    explored["clock"] = "virtual".into();
    explored["explore"] = json!({ "set": "thorough" });
    let healthy = || interleaved(7, [&mut || seconds_to_get(HEALTHY, "real", &sdk)])[0];
    let counter = folder.path().join("runs");
    let counted =
        ["sh", "-c", r#"echo >> "$0"; exec "$@""#, counter.to_str().unwrap()].map(Value::from);
    explored["workload"]["command"].as_array_mut().unwrap().splice(..0, counted);
    let before = healthy();
    let whole = seconds(|| {
        assert!(run(&explored)["exploration"].to_string().contains("http_hang"));
        runs = fs::read(&counter).unwrap().len();
    });
    let ratio = whole / (runs as f64 * (before + healthy()) / 2.0);
    targets.report(
        ratio <= 1.3,
        format!("exploring the Python SDK, hangs included: {whole:.0} s, {ratio:.2} times the healthy time of its {runs} runs (target: 1.3)"),
    );

    let mut hang = plain("node");
    hang["fault"] = json!({ "type": "http_hang" });
    let [hour] = interleaved(5, [&mut || seconds_to_get("NO_TIMEOUT", "virtual", &hang)]);
    targets.report(
        hour < 2.0,
        format!(
            "an hour's hang of Node, which ticks twice a second: {hour:.2} s (target: under 2)"
        ),
    );

    codex["fault"] = json!({ "type": "http_error", "status_code": 503, "trigger": "always" });
    codex["expect"] = json!({ "outcome": "gives_up" });
    let on = |clock| seconds_to_get("GAVE_UP", clock, &codex);
    let [real, traced] = interleaved(3, [&mut || on("real"), &mut || on("virtual")]);
    targets.report(
        real / traced >= 10.0,
        format!("Codex's outage: {traced:.2} s, {:.1} times as fast as the real clock's {real:.1} s (target: 10)", real / traced),
    );
}
