//! How a suite scales with its folder, and how soon a file that passes a limit is refused.

use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use chaos_test::prelude::*;
use tempfile::TempDir;

const FOLDER: &str = "BENCH_FOLDER";
const SCENARIO: &str =
    "workload: idle\nfault: { type: http_error, status_code: 503, schedule: [1, 2] }\n";

fn main() -> ExitCode {
    if let Some(folder) = std::env::var_os(FOLDER) {
        return chaos_test::Suite::new(folder).workload_blocking("idle", |_: Chaos| ()).run();
    }
    let (small, large) = (folder_of(500, SCENARIO), folder_of(5_000, SCENARIO));
    let mut met = true;
    for (flags, most) in [("--list", 15.0), ("--list --exact 7", 2.0)] {
        let [few, many] = [&small, &large].map(|folder| fastest(folder.path(), flags, "7: test"));
        let ratio = many.div_duration_f64(few);
        println!(
            "{flags}: 500 files {few:.1?}, 5,000 files {many:.1?}, ratio {ratio:.1} (at most {most})"
        );
        met &= ratio <= most;
    }
    for (name, text) in too_much() {
        let took = fastest(folder_of(1, &text).path(), "", "the limit of");
        println!("{name}: refused in {took:.1?} (at most 1s)");
        met &= took <= secs(1);
    }
    if met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn too_much() -> [(&'static str, String); 6] {
    let level = |n: u32| format!("x-{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    [
        ("size", "#".repeat(50 << 20)),
        ("nesting", format!("params: {}", "[".repeat(1_000_000))),
        ("aliases", format!("x-0: &a0 a\n{}", (1..40).map(level).collect::<String>())),
        ("values on one line", format!("params: [{}]", "a,".repeat(500_000))),
        ("keys", (0..30_000).map(|n| format!("key_{n}: some longer value\n")).collect()),
        (
            "matrix cells",
            format!(
                "matrix:\n{}",
                (0..99).map(|n| format!("  params.{n}: [1, 2]\n")).collect::<String>()
            ),
        ),
    ]
}

fn folder_of(count: u32, text: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    (0..count).for_each(|n| fs::write(folder.path().join(format!("{n}.yaml")), text).unwrap());
    folder
}

fn fastest(folder: &Path, flags: &str, says: &str) -> Duration {
    let once = |_| {
        let (mut suite, started) = (Command::new(std::env::current_exe().unwrap()), Instant::now());
        let output = suite.args(flags.split_whitespace()).env(FOLDER, folder).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains(says), "{output:?}");
        started.elapsed()
    };
    (0..5).map(once).min().unwrap()
}
