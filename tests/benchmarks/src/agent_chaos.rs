//! A whole `chaos-test run` with a `curl` workload, against Agent Chaos on the same file.

use std::process::Command;

use chaos_test_e2e::raw::{answering, ok};

use crate::measure::{Targets, interleaved, milliseconds};
use crate::programs::{chaos_test, output_of};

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
success: { exit_code: 0 }
"#;

pub fn run(targets: &mut Targets) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("curl.yaml"),
        SCENARIO.replace("UPSTREAM", &answering(|_| ok("{}"))),
    )
    .unwrap();
    let whole_run = |mut command: Command| {
        milliseconds(|| output_of(command.args(["run", "curl.yaml"]).current_dir(&folder)))
    };
    let [ours, theirs] = interleaved(
        11,
        [&mut || whole_run(chaos_test()), &mut || whole_run(Command::new("agentchaos"))],
    );
    let ratio = theirs / ours;
    targets.report(ratio >= 30.0, format!("a run with curl: {ours:.1} ms, Agent Chaos {theirs:.0} ms: {ratio:.0}x faster (target: 30x)"));
}
