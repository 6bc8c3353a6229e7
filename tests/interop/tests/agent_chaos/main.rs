//! The scenarios of Agent Chaos's source distribution, unchanged, get its verdicts and exit statuses.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;

const RECOVERED: (i32, &str, &str) = (0, "RECOVERED", "RECOVERY_OBSERVED");
const NOT_RECOVERED: (i32, &str, &str) = (1, "FAILED", "RECOVERY_NOT_OBSERVED");

macro_rules! scenarios {
    ($($name:ident: $expected:expr,)*) => {
        const SCENARIOS: &[(&str, (i32, &str, &str))] = &[$((stringify!($name), $expected)),*];
        $(#[test]
        fn $name() {
            check(stringify!($name), $expected);
        })*
    };
}

scenarios! {
    api_429_failure: NOT_RECOVERED,
    api_429_recovery: RECOVERED,
    api_503_failure: (1, "FAILED", "WORKLOAD_EXIT_CODE_MISMATCH"),
    api_503_probability_incomplete: (1, "FAILED", "TRIGGER_WINDOW_INCOMPLETE"),
    api_503_probability_recovery: RECOVERED,
    api_503_recovery: RECOVERED,
    api_503_schedule_incomplete: (1, "FAILED", "FAULT_SCHEDULE_INCOMPLETE"),
    api_503_schedule_recovery: RECOVERED,
    api_latency_recovery: RECOVERED,
    http_disconnect_failure: NOT_RECOVERED,
    http_disconnect_recovery: RECOVERED,
    http_malformed_json_failure: NOT_RECOVERED,
    http_malformed_json_recovery: RECOVERED,
    no_fault: (0, "PASSED", "BASELINE_SUCCEEDED"),
}

fn installed(part: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(".tools/agent-chaos").join(part);
    assert!(path.exists(), "{} is missing: run tests/interop/setup/agent-chaos.sh", path.display());
    path
}

fn chaos_test(arguments: &[&str], folder: &Path) -> Output {
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let path = [installed("venv/bin")].into_iter().chain(std::env::split_paths(&inherited));
    let mut command = Command::new(env!("CARGO_BIN_EXE_chaos-test-interop"));
    command.args(arguments).current_dir(folder).env("PATH", std::env::join_paths(path).unwrap());
    command.output().unwrap()
}

fn check(name: &str, (status, result, reason): (i32, &str, &str)) {
    let folder = tempfile::tempdir().unwrap();
    let scenario = installed(&format!("source/examples/scenarios/{name}.yaml"));
    let ran = chaos_test(&["run", scenario.to_str().unwrap(), "--output-dir", "."], folder.path());
    let printed = String::from_utf8_lossy(&ran.stdout) + String::from_utf8_lossy(&ran.stderr);
    assert_eq!(ran.status.code(), Some(status), "{printed}");

    let run = folder.path().read_dir().unwrap().next().unwrap().unwrap().path();
    let read = |path: &Path| std::fs::read(path).unwrap();
    let report: Value = serde_json::from_slice(&read(&run.join("report.json"))).unwrap();
    assert_eq!([&report["result"], &report["reason_code"]], [result, reason], "{printed}");
    assert_eq!(read(&run.join("scenario.yaml")), read(&scenario));
    assert!(run.join("dependency.stderr.log").is_file());

    let inspected = chaos_test(&["inspect", "."], &run);
    assert!(inspected.status.success(), "{}", String::from_utf8_lossy(&inspected.stderr));
    assert!(String::from_utf8_lossy(&inspected.stdout).contains(&format!("Reason: {reason}\n")));
}

/// Two pairs of them start their dependency on the same fixed port.
#[test]
fn the_whole_folder_runs_in_parallel() {
    let folder = tempfile::tempdir().unwrap();
    let scenarios = installed("source/examples/scenarios");
    let arguments = ["run", scenarios.to_str().unwrap(), "--jobs", "2", "--json"];
    let ran = chaos_test(&arguments, folder.path());
    assert_eq!(ran.status.code(), Some(1), "{}", String::from_utf8_lossy(&ran.stderr));

    let lines = String::from_utf8(ran.stdout).unwrap();
    let mut found: Vec<_> =
        (lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()))
            .map(|line| format!("{} {}", line["test"], line["reason_code"]))
            .collect();
    found.sort();
    let expected = SCENARIOS.iter().map(|(name, (_, _, reason))| format!("{name:?} {reason:?}"));
    assert_eq!(found, expected.collect::<Vec<_>>());
}
