//! A user's suite, over the folder in `BENCHMARK_FOLDER`.

use std::process::ExitCode;

use chaos_test::prelude::*;
use chaos_test_e2e::lookup;

fn main() -> ExitCode {
    let folder = std::env::var_os("BENCHMARK_FOLDER").expect("the benchmark names a folder");
    Suite::new(folder).workload("lookup", lookup).run()
}
