//! An invalid plan is an error that names the key and what is valid, and never a verdict.

use chaos_test::prelude::*;
use chaos_test_e2e::{lookup, virtually};
use wiremock::matchers::any;
use wiremock::{Mock, ResponseTemplate};

fn mock() -> Mock {
    Mock::given(any()).respond_with(ResponseTemplate::new(200))
}

#[test]
fn each_error_names_its_key_and_range() {
    let plain = Experiment::new;
    let fault = |fault| plain().fault(fault);
    let schedule = |schedule| fault(Fault::http_reset()).schedule(Schedule::clone(&schedule));
    let target = |target| fault(Fault::http_reset()).target(Target::clone(&target));
    let expect = |expect| plain().expect(expect);
    #[allow(clippy::reversed_empty_ranges)]
    let experiments = [
        fault(Fault::http_error(399)),
        fault(Fault::http_error_page(600)),
        fault(Fault::http_error_page(504).size(10)),
        fault(Fault::http_reset().jitter(secs(1))),
        fault(Fault::http_latency(secs(1)).retryable(true)),
        fault(Fault::http_latency(std::time::Duration::MAX)),
        fault(Fault::http_error(503).headers([("authorization: hunter2", "")])),
        fault(Fault::http_error(503).headers([("x-a", "hunter2\r\nx-b: 1")])),
        fault(Fault::http_error(503).headers([("Content-Length", "1")])),
        fault(Fault::rate_limit_storm(0)),
        fault(Fault::cascade([])),
        fault(Fault::cascade([Fault::cascade([Fault::http_reset()])])),
        fault(Fault::cascade([Fault::http_error(7)])),
        fault(Fault::http_reset()).fault(Fault::http_hang()),
        fault(Fault::http_reset()).target(Target::call("search")),
        schedule(0.into()),
        schedule([2, 2].into()),
        schedule((3..=2).into()),
        schedule((0..).into()),
        schedule(Schedule::every(0)),
        schedule(Schedule::first_attempts(0)),
        schedule(Schedule::during(secs(2)..secs(2))),
        schedule(Schedule::probability(0.0)),
        schedule(Schedule::probability(f64::NAN)),
        schedule(Schedule::probability(0.1234567)),
        schedule(Schedule::probability(0.5).window(0..=3)),
        schedule(Schedule::nth(1).seed(3)),
        target("customer/7".into()),
        target("GET /a?key=hunter2".into()),
        target("* /a".into()),
        target(Target::any().json("id", 1)),
        target(Target::any().dependency("tols")).dependency(Dependency::new("tools")),
        plain().schedule(2),
        plain().target("/a"),
        plain().upstream("localhost:80"),
        plain().upstream("http://ann:hunter2@127.0.0.1:1/?q"),
        plain().upstream("http://127.0.0.1:1").mock(mock()),
        plain().dependency(Dependency::new("a")).dependency(Dependency::new("a")),
        plain().timeout(secs(0)),
        plain().max_requests(0),
        plain().worker_threads(0),
        virtually().worker_threads(2),
        plain().same_call(SameCall::new().ignore("nonce")),
        expect(Expect::fails_with(Reason::GaveUp)),
        expect(Expect::survives().allow(Reason::WorkloadFailed)),
        expect(Expect::survives().max_attempts(0)),
        expect(Expect::survives().max_cost_usd(-1.0, 0.1)),
        expect(Expect::survives().never_calls(Target::any().dependency("tools"))),
        expect(Expect::survives().matches_baseline()).mock(mock()),
    ];
    let mut errors = Vec::from(experiments.map(|experiment| experiment.run(lookup).unwrap_err()));
    errors.extend([
        virtually().run_blocking(drop).unwrap_err(),
        plain().worker_threads(2).run_blocking(drop).unwrap_err(),
        virtually().start().unwrap_err(),
        expect(Expect::survives().matches_baseline()).start().unwrap_err(),
    ]);
    let text = errors.iter().map(Error::to_string).collect::<Vec<_>>().join("\n");
    assert!(!text.contains("hunter2"));
    insta::assert_snapshot!(text);
}

#[test]
fn a_mistake_in_the_body_is_an_error_too_even_under_a_negative_control() {
    let error = |body: fn(Chaos)| {
        let control = Expect::fails_with(Reason::WorkloadPanicked);
        Experiment::new().expect(control).run_blocking(body).unwrap_err().to_string()
    };
    assert!(error(|chaos| drop(chaos.url_of("llm"))).contains("no dependency is named \"llm\""));
    assert!(
        error(|chaos| drop(chaos.inject(Fault::http_error(1))))
            .starts_with("invalid `status_code`")
    );
    assert!(error(|chaos| drop(chaos.calls_to("nowhere"))).starts_with("invalid `target`"));
    assert!(error(|chaos| drop(chaos.params::<String>())).starts_with("invalid `params`"));
}
