//! 100 against 1,000 scenario files, under `cargo test` and under nextest.

use std::fs;

use tempfile::TempDir;

use crate::measure::{LINEAR, Targets, interleaved, seconds};
use crate::programs::{cargo, output_of};

const SCENARIO: &str =
    "workload: lookup\nclock: virtual\nfault: { type: http_error, status_code: 503 }\n";

fn folder_of(count: u32) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for n in 0..count {
        fs::write(folder.path().join(format!("{n}.yaml")), SCENARIO).unwrap();
    }
    folder
}

pub fn run(targets: &mut Targets) {
    let [few, many] = [100, 1000].map(|count| (count, folder_of(count)));
    for runner in ["test", "nextest run"] {
        let whole_suite = |(count, folder): &(u32, TempDir)| {
            let mut command = cargo();
            command.args(runner.split(' ')).args(["--test", "folder", "--color", "never"]);
            command.current_dir(env!("CARGO_MANIFEST_DIR")).env("BENCHMARK_FOLDER", folder.path());
            seconds(|| assert!(output_of(&mut command).contains(&format!(" {count} passed"))))
        };
        // The first run builds the suite.
        whole_suite(&few);
        let [small, large] =
            interleaved(3, [&mut || whole_suite(&few), &mut || whole_suite(&many)]);
        let ratio = large / small;
        targets.report(
            ratio <= LINEAR,
            format!("cargo {runner}: 100 files {small:.2} s, 1,000 {large:.2} s: {ratio:.1}x (target: at most {LINEAR}x)"),
        );
    }
}
