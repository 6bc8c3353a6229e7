//! Runs a test as `#[chaos_test]` and libtest do. The attribute itself makes only test functions.

use std::thread;

use chaos_test::macro_support::{self, Site};
use chaos_test::{Chaos, Experiment, WorkloadOutput};

const SITE: Site = Site {
    path: "benchmark::test",
    file: file!(),
    line: line!(),
    package: None,
    binary: None,
    is_integration_test: false,
    is_ignored: false,
};

pub fn passes<O: WorkloadOutput>(
    experiment: impl Fn() -> Experiment + Send + Sync + 'static,
    body: impl AsyncFn(Chaos) -> O + Send + Sync + 'static,
) -> bool {
    let test = || macro_support::run(SITE, experiment, macro_support::asynchronous(body));
    thread::spawn(test).join().is_ok()
}
