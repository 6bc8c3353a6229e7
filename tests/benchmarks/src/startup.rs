//! How long `chaos-test run` takes as a whole process, when its workload is `true`.

use std::process::Command;

use crate::measure::{Targets, interleaved, milliseconds};
use crate::programs::{chaos_test, output_of};

const RUNS: usize = 201;

pub fn run(targets: &mut Targets) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("true.yaml"), "workload: { command: [\"true\"] }").unwrap();
    let whole_run = || output_of(chaos_test().args(["run", "true.yaml"]).current_dir(&folder));
    let alone = || output_of(&mut Command::new("true"));
    let [ours, bare] =
        interleaved(RUNS, [&mut || milliseconds(whole_run), &mut || milliseconds(alone)]);
    let runs = folder.path().join(".chaos-test/runs").read_dir().unwrap();
    assert_eq!(runs.flatten().filter(|run| run.path().join("report.json").exists()).count(), RUNS);
    targets.report(
        ours < 25.0,
        format!("a run of `true`: {ours:.1} ms, `true` alone {bare:.1} ms (target: under 25 ms)"),
    );
}
