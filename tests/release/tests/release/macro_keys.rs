//! Every key and form of `#[chaos_test]` in the release. A key that is gone no longer compiles, and
//! each test depends on what its keys do. Add tests here for a new release, and edit none.

use chaos_test as renamed;
use chaos_test::prelude::*;
use wiremock::matchers::path;
use wiremock::{Mock, ResponseTemplate};

fn answers(route: &str, status: u16) -> Mock {
    Mock::given(path(route)).respond_with(ResponseTemplate::new(status))
}

async fn status(url: String) -> u16 {
    reqwest::get(url).await.unwrap().status().as_u16()
}

#[chaos_test(
    fault = Fault::http_error(503),
    schedule = [1, 2],
    target = "GET /b",
    mock = answers("/a", 201),
    mock = answers("/b", 202),
    same_call = SameCall::new().ignore_query("n"),
    expect = Expect::recovers(),
)]
async fn fault_schedule_target_mock_same_call_and_expect(chaos: Chaos) {
    for (route, expected) in [("/a", 201), ("/b?n=1", 503), ("/b?n=2", 503), ("/b?n=3", 202)] {
        assert_eq!(status(chaos.url() + route).await, expected);
    }
}

#[chaos_test(
    dependency = Dependency::new("a"),
    dependency = Dependency::new("b"),
    rule = Rule::new(Fault::http_error(502)).target(Target::any().dependency("a")),
    rule = Rule::new(Fault::http_error(503)).target(Target::any().dependency("b")),
)]
async fn dependency_and_rule(chaos: Chaos) {
    for (name, expected) in [("a", 502), ("a", 200), ("b", 503), ("b", 200)] {
        assert_eq!(status(chaos.url_of(name)).await, expected);
    }
}

#[chaos_test(upstream = "no URL")]
#[should_panic(expected = "upstream")]
fn upstream() {}

#[chaos_test(crate = renamed, clock = Clock::Virtual)]
async fn crate_and_clock() {
    tokio::time::sleep(secs(3600)).await;
}

#[chaos_test(crate = "renamed", worker_threads = 3)]
async fn crate_in_quotes_and_worker_threads() {
    assert_eq!(tokio::runtime::Handle::current().metrics().num_workers(), 3);
}

#[chaos_test(timeout = millis(1), expect = Expect::fails_with(Reason::WorkloadTimedOut))]
async fn timeout() {
    tokio::time::sleep(secs(30)).await;
}

#[chaos_test(seed = 7, fault = Fault::http_error(503), schedule = Schedule::probability(0.5))]
async fn seed(chaos: Chaos) {
    let mut pattern = String::new();
    for _ in 0..16 {
        while status(chaos.url()).await == 503 {
            pattern.push('x');
        }
        pattern.push('.');
    }
    assert_eq!(pattern, "xx.x...x.....xxxxxxx.....xx..");
}

#[chaos_test(max_requests = 1, expect = Expect::fails_with(Reason::RequestBudgetExceeded))]
fn max_requests_in_a_blocking_function(chaos: Chaos) -> reqwest::Result<()> {
    (0..3).try_for_each(|_| reqwest::blocking::get(chaos.url()).map(drop))
}

#[chaos_test(dry_run = true, fault = Fault::http_error(503))]
async fn dry_run(chaos: Chaos) {
    assert_eq!(status(chaos.url()).await, 200);
}

#[chaos_test(
    explore = Explore::standard().faults([Fault::http_error(503)]),
    expect = Expect::fails_with(Reason::RecoveryNotObserved),
)]
async fn explore(chaos: Chaos) {
    status(chaos.url()).await;
}

#[chaos_test(matrix(
    fault = [Fault::http_error(502), unavailable = Fault::http_error(503)],
    schedule = [1],
))]
async fn matrix(chaos: Chaos) {
    let thread = std::thread::current();
    let expected = match thread.name().unwrap() {
        "macro_keys::matrix::http_error_502::schedule_1" => 502,
        "macro_keys::matrix::unavailable::schedule_1" => 503,
        other => panic!("a cell is named {other}"),
    };
    assert_eq!([status(chaos.url()).await, status(chaos.url()).await], [expected, 200]);
}
