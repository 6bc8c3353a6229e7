//! The memory that `chaos-test inspect` needs for the report of a long run, against its size.

use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use serde_json::json;

use crate::measure::{Targets, peak_memory_mib_in};
use crate::programs::{chaos_test, output_of};

/// They make a report of about 38 MB.
const CALLS: usize = 65_000;
const LIMIT: f64 = 3.0;
/// Set when this program is started again, as the scenario's workload.
const SHOP_URL: &str = "BENCHMARK_SHOP_URL";

pub fn run(targets: &mut Targets) {
    if let Ok(url) = env::var(SHOP_URL) {
        return fetch_items(&url);
    }
    let scenario = json!({
        "workload": {
            "command": [env::current_exe().unwrap(), "inspect"],
            "env": { SHOP_URL: "${CHAOS_TEST_URL}" },
        },
        "fault": { "type": "http_error", "status_code": 503, "schedule": { "every": 100 } },
        "timeout": "30m",
    });
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("long.yaml"), scenario.to_string()).unwrap();
    output_of(chaos_test().args(["run", "long.yaml", "--output-dir", "runs"]).current_dir(&folder));
    let run = folder.path().join("runs").read_dir().unwrap().next().unwrap().unwrap().path();
    let bytes = run.join("report.json").metadata().unwrap().len() as f64;

    for (output, flags) in [("a summary", &[][..]), ("a page", &["--html", "page.html"])] {
        let peak = peak_memory_mib_of(
            chaos_test().arg("inspect").arg(&run).args(flags).current_dir(&folder),
        );
        let (megabytes, ratio) = (bytes / 1e6, peak * 1024.0 * 1024.0 / bytes);
        targets.report(
            ratio <= LIMIT,
            format!("{output} of a {megabytes:.1} MB report: {peak:.1} MiB at the peak, {ratio:.1}x its size (target: at most {LIMIT}x)"),
        );
    }
}

/// Linux keeps the peak only while the process lives, so it is read every millisecond until then.
fn peak_memory_mib_of(command: &mut Command) -> f64 {
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let (path, mut peak) = (format!("/proc/{}/status", child.id()), None);
    while let Some(status) = fs::read_to_string(&path).ok().filter(|it| it.contains("VmHWM:")) {
        peak = Some(peak_memory_mib_in(&status));
        thread::sleep(Duration::from_millis(1));
    }
    assert!(child.wait().unwrap().success(), "{command:?} failed");
    peak.expect("it lived long enough to be measured")
}

fn fetch_items(url: &str) {
    let client = reqwest::blocking::Client::builder().no_proxy().timeout(None).build().unwrap();
    for item in 0..CALLS {
        let fetch =
            || client.get(format!("{url}/items/{item}")).send()?.error_for_status()?.bytes();
        fetch().or_else(|_| fetch()).unwrap();
    }
}
