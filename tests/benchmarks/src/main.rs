//! One benchmark in one process, so that its memory is its own. `tests/benchmarks/run` builds this
//! program, installs the peers, and runs each benchmark in its profile. Linux only.

mod agent_chaos;
mod build;
mod busy_machine;
mod crowd;
mod example_agent;
mod explore;
mod hyper_alone;
mod inspect;
mod large_body;
mod limits;
mod long_history;
mod macro_test;
mod many_tests;
mod measure;
mod network;
mod overhead;
mod program_clock;
mod programs;
mod replay;
mod scaling;
mod scenarios;
mod startup;
mod throughput;
mod turns;
mod virtual_clock;

use std::process::ExitCode;

use measure::Targets;

type Benchmark = fn(&mut Targets);

/// What users meet in `cargo test` is measured in a debug build, and the rest in a release build.
const BENCHMARKS: [(&str, &str, Benchmark); 23] = [
    ("overhead", "dev", overhead::run),
    ("http", "release", throughput::http),
    ("tcp", "release", throughput::tcp),
    ("agent_chaos", "release", agent_chaos::run),
    ("startup", "release", startup::run),
    ("scaling", "release", scaling::run),
    ("replay", "release", replay::run),
    ("inspect", "release", inspect::run),
    ("scenarios", "dev", scenarios::run),
    ("limits", "dev", limits::run),
    ("crowd", "dev", crowd::run),
    ("many_tests", "dev", many_tests::run),
    ("large_body", "dev", large_body::run),
    ("long_history", "dev", long_history::run),
    ("network", "dev", network::run),
    ("explore", "dev", explore::speed),
    ("explore_memory", "dev", explore::memory),
    ("turns", "dev", turns::run),
    ("virtual_clock", "dev", virtual_clock::run),
    ("program_gaps", "release", program_clock::gaps),
    ("program_speed", "release", program_clock::speed),
    ("busy_machine", "dev", busy_machine::run),
    ("build", "dev", build::run),
];

fn main() -> ExitCode {
    let Some(wanted) = std::env::args().nth(1) else {
        BENCHMARKS.iter().for_each(|(name, profile, _)| println!("{name} {profile}"));
        return ExitCode::SUCCESS;
    };
    let Some((_, _, run)) = BENCHMARKS.iter().find(|(name, ..)| *name == wanted) else {
        eprintln!("there is no benchmark `{wanted}`; with no argument, this lists them");
        return ExitCode::from(2);
    };
    let mut targets = Targets::default();
    run(&mut targets);
    targets.exit_code()
}
