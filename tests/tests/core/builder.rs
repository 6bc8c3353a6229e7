//! Sessions, mocks and dependencies.

use chaos_test::prelude::*;
use chaos_test_e2e::{Policy, assert_findings, lookup, statuses, virtually};
use wiremock::matchers::{any, path};
use wiremock::{Mock, MockServer, ResponseTemplate};

fn named(name: &str) -> Mock {
    Mock::given(path(format!("/{name}")))
        .respond_with(ResponseTemplate::new(200).set_body_json(name))
}

async fn fetch(url: String) -> (u16, String) {
    let reply = reqwest::get(url).await.unwrap();
    assert!(reply.headers().keys().all(|name| !name.as_str().contains("chaos")));
    (reply.status().as_u16(), reply.text().await.unwrap())
}

#[tokio::test]
async fn a_session_runs_inside_a_tokio_test_and_its_body_may_borrow() -> anyhow::Result<()> {
    let server = MockServer::start().await;
    named("ada").expect(1).mount(&server).await;
    let client = reqwest::Client::new();
    let session = Experiment::new().upstream(server.uri()).fault(Fault::http_reset()).start()?;
    let outcome = Policy::SOUND.get(&client, &(session.url() + "/ada")).await;
    let report = session.finish(outcome);
    assert_eq!((report.verdict(), statuses(&report)), (Verdict::Recovered, vec![0, 200]));
    Ok(())
}

#[tokio::test]
async fn a_sessions_mocks_are_verified_and_dropped_inside_a_runtime() {
    let session = Experiment::new().mock(named("ada").expect(1)).start().unwrap();
    let kept = Chaos::clone(&session);
    assert_findings(&session.finish(()), &[Reason::MockExpectationFailed]);
    assert!(kept.calls().is_empty());
}

#[tokio::test]
async fn run_works_inside_a_runtime_too() {
    virtually().fault(Fault::http_reset()).run(lookup).unwrap().assert();
}

#[test]
#[should_panic(expected = "a chaos-test Session was dropped unjudged")]
fn dropping_a_session_unfinished_panics() {
    let _session = Experiment::new().start().unwrap();
}

#[test]
#[should_panic(expected = "the test's own panic")]
fn dropping_a_session_during_a_panic_does_not_abort() {
    let _session = Experiment::new().mock(named("ada").expect(1)).start().unwrap();
    panic!("the test's own panic");
}

#[chaos_test]
async fn with_no_mock_key_the_rest_is_answered_with_an_empty_object(chaos: Chaos) {
    named("ada").mount(chaos.mock_server()).await;
    assert_eq!(fetch(chaos.url() + "/ada").await, (200, "\"ada\"".into()));
    assert_eq!(fetch(chaos.url() + "/other").await, (200, "{}".into()));
    assert_eq!(chaos.mock_server().received_requests().await.unwrap().len(), 2);
}

#[chaos_test(mock = named("ada"), mock = [named("bob"), named("cy")])]
async fn with_a_mock_key_the_rest_gets_404(chaos: Chaos) {
    for (path, status) in [("/ada", 200), ("/bob", 200), ("/cy", 200), ("/other", 404)] {
        assert_eq!(fetch(chaos.url() + path).await.0, status);
    }
}

#[chaos_test(
    mock = named("own"),
    dependency = Dependency::new("a").mock(named("ada")),
    dependency = Dependency::new("b"),
    rule = Rule::new(Fault::http_error(503)).target(Target::any().dependency("b")),
    expect = Expect::carries_on(),
)]
async fn each_dependency_has_its_own_proxy_and_mocks(chaos: Chaos) {
    Mock::given(any())
        .respond_with(ResponseTemplate::new(204))
        .mount(chaos.mock_server_of("b"))
        .await;
    assert_eq!(chaos.url_of("a"), format!("http://{}", chaos.addr_of("a")));
    assert_eq!(fetch(chaos.url() + "/own").await.0, 200);
    assert_eq!(fetch(chaos.url_of("a") + "/own").await.0, 404);
    assert_eq!(reqwest::get(chaos.url_of("b") + "/first").await.unwrap().status(), 503);
    assert_eq!(fetch(chaos.url_of("b") + "/second").await.0, 204);
    let calls = chaos.calls_to(Target::any().dependency("b"));
    assert_eq!(
        calls
            .iter()
            .map(|call| (call.dependency(), call.method(), call.path()))
            .collect::<Vec<_>>(),
        [("b", "GET", "/first"), ("b", "GET", "/second")]
    );
}

#[test]
fn mock_with_gives_a_baseline_its_own_mocks() {
    let once = || {
        Mock::given(any())
            .respond_with(ResponseTemplate::new(200).set_body_json(1))
            .up_to_n_times(1)
            .expect(1)
    };
    let experiment = virtually()
        .mock_with(once)
        .fault(Fault::http_reset())
        .expect(Expect::recovers().matches_baseline());
    experiment.run(lookup).unwrap().assert();
}

#[tokio::test(start_paused = true)]
async fn a_session_refuses_a_paused_runtime_whose_waits_it_could_not_see() {
    assert!(
        Experiment::new().start().unwrap_err().to_string().contains("this runtime's is paused")
    );
}
