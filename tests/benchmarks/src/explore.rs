//! The speed of an exploration against the first release's, and its memory over 10,000 runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::example_agent::explore;
use crate::measure::{Targets, cores, interleaved, peak_memory_mib, seconds, without_leaks};
use crate::programs::{cargo, output_of};

const FIRST_RELEASE: &str = "55a30f2";
const TIMED_RUNS: u64 = 1000;
const WANTED: u64 = 10_000;
const WARM_UP: u64 = 500;

/// Builds a program that explores with the library at `source`. Both share their other crates.
fn explorer(name: &str, source: &str) -> PathBuf {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let peers = std::env::current_exe().unwrap().with_file_name("../benchmark-peers");
    let (project, target) = (peers.join(name), peers.join("target"));
    let manifest = format!(
        "[workspace]\n[package]\nname = {name:?}\nedition = \"2024\"\n[dependencies]\n\
         chaos-test = {{ {source} }}\nsupport-agent = {{ path = {:?} }}\n\
         [profile.dev]\ndebug = false\n",
        here.join("../../examples"),
    );
    let main = format!(
        "#[path = {:?}] mod agent;\nfn main() {{ assert_eq!(agent::explore({TIMED_RUNS}, {}, || ()), {TIMED_RUNS}); }}",
        here.join("src/example_agent.rs"),
        cores(),
    );
    fs::create_dir_all(project.join("src")).unwrap();
    fs::write(project.join("Cargo.toml"), manifest).unwrap();
    fs::write(project.join("src/main.rs"), main).unwrap();
    output_of(cargo().args(["build", "--target-dir"]).arg(&target).current_dir(project));
    target.join("debug").join(name)
}

pub fn speed(targets: &mut Targets) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap();
    let programs = [
        explorer("today", &format!("path = {:?}", root.join("chaos-test"))),
        explorer(
            "released",
            &format!("git = \"file://{}\", rev = {FIRST_RELEASE:?}", root.display()),
        ),
    ];
    let [today, released] = &mut programs
        .map(|it| move || TIMED_RUNS as f64 / seconds(|| output_of(&mut Command::new(&it))));
    let [today, released] = interleaved(3, [today, released]);
    let ratio = today / released;
    targets.report(ratio >= 2.0, format!("{today:.0} runs a second on {} jobs, the first release {released:.0}: {ratio:.2}x (target: 2x)", cores()));
}

pub fn memory(targets: &mut Targets) {
    static RUNS: AtomicU64 = AtomicU64::new(0);
    static WARM_MEMORY: OnceLock<f64> = OnceLock::new();
    let note_a_run = || {
        if RUNS.fetch_add(1, Relaxed) == WARM_UP {
            WARM_MEMORY.get_or_init(peak_memory_mib);
        }
    };
    let mut runs = 0;
    without_leaks(targets, || {
        while runs < WANTED {
            runs += explore(WANTED - runs, cores() as u64, note_a_run);
        }
    });
    let (warm, memory) = (WARM_MEMORY.get().expect("there were runs"), peak_memory_mib());
    targets.report(
        memory <= warm * 1.2,
        format!("peak memory {warm:.1} MiB after {WARM_UP} runs, {memory:.1} MiB after {runs}"),
    );
}
