//! A whole `chaos-test run` with a `curl` workload, against Agent Chaos on the same file.
//!
//! For a release build. `agentchaos` and `curl` must be on the PATH.

use std::process::{Command, ExitCode, Stdio};

use chaos_test_e2e::measure::{Targets, interleaved, seconds};
use chaos_test_e2e::raw::{answering, ok};

const SCENARIO: &str = r#"
schema_version: 1
name: curl
dependency: { type: http, base_url: "UPSTREAM" }
workload:
  command: [sh, -c, 'exec curl -s "$AGENTCHAOS_PROXY_URL/a" "$AGENTCHAOS_PROXY_URL/a"']
fault:
  type: http_error
  status_code: 503
  target: { method: GET, path: /a }
  trigger: { occurrence: 1 }
"#;

fn main() -> ExitCode {
    // This program stands in for the binary, which cargo does not build for an example.
    if std::env::args().nth(1).as_deref() == Some("run") {
        return chaos_test::cli_main();
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("curl.yaml"),
        SCENARIO.replace("UPSTREAM", &answering(|_| ok("{}"))),
    )
    .unwrap();
    let milliseconds = |mut command: Command| {
        command.args(["run", "curl.yaml"]).current_dir(&folder).stdout(Stdio::null());
        1000.0 * seconds(|| assert!(command.status().unwrap().success(), "{command:?}"))
    };
    let [ours, theirs] = interleaved(
        11,
        [&mut || milliseconds(Command::new(std::env::current_exe().unwrap())), &mut || {
            milliseconds(Command::new("agentchaos"))
        }],
    );
    let (mut targets, ratio) = (Targets::default(), theirs / ours);
    targets.report(ratio >= 30.0, format!("a run with curl: {ours:.1} ms, Agent Chaos {theirs:.0} ms: {ratio:.0}x faster (target: 30x)"));
    targets.exit_code()
}
