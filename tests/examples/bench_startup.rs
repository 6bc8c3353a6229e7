//! How long `chaos-test run` takes as a whole process, when its workload is `true`.
//!
//! `cargo run --release --example bench_startup` measures this build. With a path after `--`, it
//! measures that binary.

use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

const TARGET: Duration = Duration::from_millis(25);
const RUNS: usize = 200;

fn main() -> ExitCode {
    let binary = match std::env::args_os().nth(1) {
        // This program stands in for the binary, which cargo does not build for an example.
        Some(argument) if argument == "run" => return chaos_test::cli_main(),
        Some(path) => PathBuf::from(path).canonicalize().expect("the binary's path"),
        None => std::env::current_exe().expect("this program's path"),
    };
    let folder = tempfile::tempdir().expect("a temporary folder");
    std::fs::write(folder.path().join("true.yaml"), "workload: { command: [\"true\"] }")
        .expect("a scenario");

    let bare = sorted_times(&mut Command::new("true"))[RUNS / 2];
    let times = sorted_times(Command::new(binary).args(["run", "true.yaml"]).current_dir(&folder));
    let runs = folder.path().join(".chaos-test/runs").read_dir().expect("the run folders");
    assert_eq!(runs.flatten().filter(|run| run.path().join("report.json").exists()).count(), RUNS);

    let (median, slow) = (times[RUNS / 2], times[RUNS * 95 / 100]);
    println!("`true` alone     median {bare:.1?}");
    println!(
        "chaos-test run   median {median:.1?} ({:.1} times that), 95th percentile {slow:.1?}, over {RUNS} runs",
        median.div_duration_f64(bare)
    );
    if median < TARGET {
        return ExitCode::SUCCESS;
    }
    eprintln!("missed: the median must be under {TARGET:?}");
    ExitCode::FAILURE
}

fn sorted_times(command: &mut Command) -> [Duration; RUNS] {
    let mut times = [(); RUNS].map(|()| {
        let started = Instant::now();
        let status = command.stdout(Stdio::null()).status().expect("the program starts");
        assert!(status.success(), "{command:?} ended with {status}");
        started.elapsed()
    });
    times.sort_unstable();
    times
}
