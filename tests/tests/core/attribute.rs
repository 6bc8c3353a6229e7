//! The forms that `#[chaos_test]` takes. Its compile errors are pinned beside the macro.

use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};

use chaos_test as renamed;
use chaos_test::prelude::*;
use chaos_test_e2e::lookup;
use tokio::runtime::{Handle, RuntimeFlavor};
use wiremock::matchers::any;
use wiremock::{Mock, ResponseTemplate};

#[chaos_test(fault = Fault::http_error(503), schedule = [1, 2], expect = Expect::recovers())]
fn a_blocking_function(chaos: Chaos) -> reqwest::Result<()> {
    assert!(Handle::try_current().is_err());
    while reqwest::blocking::get(chaos.url())?.status() == 503 {}
    Ok(())
}

#[chaos_test(expect = Expect::fails_with(Reason::WorkloadFailed))]
fn no_argument() -> Result<(), &'static str> {
    Err("it ran")
}

#[chaos_test(crate = renamed, worker_threads = 3, timeout = secs(600), seed = 1, max_requests = 5, dry_run = false)]
async fn a_multi_thread_runtime(_: Chaos) {
    let runtime = Handle::current();
    assert_eq!(
        (runtime.runtime_flavor(), runtime.metrics().num_workers()),
        (RuntimeFlavor::MultiThread, 3)
    );
}

#[chaos_test(fault = Fault::http_reset())]
async fn a_future_that_is_not_send(chaos: Chaos) -> anyhow::Result<()> {
    let local = std::rc::Rc::new(chaos);
    lookup(Chaos::clone(&local)).await.map(drop)
}

static MOCKS_MADE: AtomicU64 = AtomicU64::new(0);

fn counted_mock() -> Mock {
    MOCKS_MADE.fetch_add(1, Ordering::SeqCst);
    Mock::given(any()).respond_with(ResponseTemplate::new(200).set_body_json(1))
}

#[chaos_test(mock = counted_mock(), fault = Fault::http_reset(), expect = Expect::recovers().matches_baseline())]
async fn values_are_evaluated_afresh_for_each_run(chaos: Chaos) -> anyhow::Result<()> {
    static RUNS: AtomicU64 = AtomicU64::new(0);
    assert_eq!(MOCKS_MADE.load(Ordering::SeqCst), RUNS.fetch_add(1, Ordering::SeqCst) + 1);
    lookup(chaos).await.map(drop)
}

#[chaos_test(
    clock = Clock::Virtual,
    matrix(fault = [Fault::http_error(503), reset = Fault::http_reset()], schedule = [1, [1, 2], 1..=3]),
)]
async fn grid(chaos: Chaos) -> anyhow::Result<()> {
    lookup(chaos.clone()).await?;
    // The workload's thread is named after its test.
    let name = std::thread::current().name().unwrap().to_owned();
    let attempts = chaos.calls()[0].attempts().to_vec();
    assert_eq!(
        attempts[0].fault(),
        Some(if name.contains("::reset::") { "http_reset" } else { "http_error" })
    );
    assert!(name.ends_with(&(attempts.len() - 1).to_string()), "{name}");
    Ok(())
}

#[chaos_test(
    clock = Clock::Virtual,
    matrix(stream = [true, false], fault = [reset = Fault::http_reset()], model = ["small", "large"]),
)]
async fn parameters_get_their_axes(model: &str, chaos: Chaos, stream: bool) -> anyhow::Result<()> {
    let name = std::thread::current().name().unwrap().to_owned();
    assert!(name.ends_with(&format!("::stream_{stream}::reset::{model}")), "{name}");
    lookup(chaos).await.map(drop)
}

/// As keys, these would be refused: one is given twice, and the other has the wrong type.
#[chaos_test(seed = 1, matrix(seed = [7], timeout = [soon = String::from("soon")]))]
fn a_parameter_wins_over_a_key(seed: u8, timeout: String) {
    assert_eq!((seed, timeout.as_str()), (7, "soon"));
}

/// Doc comments pass through.
#[chaos_test(matrix(dry_run = [true, false], clock = [Clock::Real]))]
#[ignore = "it shows that `ignore` reaches each cell"]
fn skipped() {
    panic!("it was not ignored");
}

#[chaos_test(fault = Fault::no_such_fault())]
#[cfg(any())]
fn configured_out() {}

#[chaos_test(fault = Fault::http_reset())]
#[should_panic(expected = "http_reset never fired")]
fn an_unmet_expectation_fails_the_test() {}

#[chaos_test(fault = Fault::http_error(200), expect = Expect::fails_with(Reason::FaultNotTriggered))]
#[should_panic(expected = "invalid `status_code`: must be 400 to 599, got 200")]
fn an_invalid_plan_fails_even_a_negative_control() {}

#[test]
fn cells_are_named_by_their_labels_or_else_their_tokens() {
    let listed = |arguments: &[&str]| {
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["--list", "--format=terse"])
            .args(arguments)
            .output();
        String::from_utf8(output.unwrap().stdout)
            .unwrap()
            .replace("attribute::", "")
            .replace(": test\n", " ")
    };
    assert_eq!(
        listed(&["attribute::grid::"]),
        "grid::http_error_503::schedule_1 grid::http_error_503::schedule_1_2 grid::http_error_503::schedule_1_to_3 \
         grid::reset::schedule_1 grid::reset::schedule_1_2 grid::reset::schedule_1_to_3 "
    );
    assert_eq!(
        listed(&["--ignored", "attribute::"]),
        "skipped::dry_run_false::real skipped::dry_run_true::real "
    );
}
