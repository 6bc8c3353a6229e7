//! From the builder and the attribute.

use chaos_test::Service;
use chaos_test::prelude::*;

use crate::AGENT;

pub fn agent(manner: &str) -> Service {
    Service::new([AGENT, "serve"].into_iter().chain(manner.split(' ')))
        .env("SHOP_URL", "${CHAOS_TEST_URL}")
        .readiness_path("/health")
}

pub async fn ask(chaos: Chaos) -> reqwest::Result<String> {
    let client = reqwest::Client::builder().no_proxy().build()?;
    client.get(chaos.service_url() + "/ask").send().await?.error_for_status()?.text().await
}

/// It asks until it gets any answer, as a client of a server that restarts would.
pub async fn insist(chaos: Chaos) -> reqwest::Result<String> {
    loop {
        match ask(chaos.clone()).await {
            Err(error) if !error.is_status() => tokio::time::sleep(millis(20)).await,
            answer => return answer,
        }
    }
}

fn against_a_503(service: Service) -> Experiment {
    Experiment::new().service(service).fault(Fault::http_error(503))
}

#[track_caller]
pub fn gets(report: Result<Report, Error>, reason: Reason, words: &str) -> String {
    let report = report.unwrap();
    let message = report.to_string();
    assert_eq!(report.reason(), reason, "{message}");
    assert!(message.contains(words), "no {words:?} in:\n{message}");
    message
}

#[chaos_test(service = agent("retries"), fault = Fault::http_reset(), expect = Expect::recovers())]
async fn only_its_own_calls_are_logged_and_get_faults(chaos: Chaos) -> reqwest::Result<()> {
    assert_eq!(ask(chaos.clone()).await?, "{}");
    assert_eq!(chaos.calls().len(), 1);
    assert_eq!(chaos.calls_to("GET /customer/7").len(), 1);
    Ok(())
}

#[test]
fn a_session_has_one_too() {
    let session = against_a_503(agent("retries")).start().unwrap();
    let answer = reqwest::blocking::get(session.service_url() + "/ask");
    gets(Ok(session.finish(answer)), Reason::RecoveryObserved, "retry of #1");

    let error = Experiment::new().service(Service::new(["false"])).start().unwrap_err();
    assert!(error.to_string().starts_with("the service did not start"), "{error}");
}

#[test]
fn exploration_finds_a_swallowed_failure_and_passes_the_mended_twin() {
    let explore = |manner, explore: Explore| {
        Experiment::new().service(agent(manner)).explore(explore.jobs(2)).run(ask)
    };
    let few = Explore::thorough().faults([Fault::http_error(503), Fault::http_reset()]);
    gets(explore("swallows", few), Reason::RecoveryNotObserved, "Keep your service key");

    let mended = explore("reports", Explore::thorough()).unwrap();
    mended.assert();
    assert!(mended.exploration().unwrap().runs() > 15, "{mended}");
}

#[test]
fn its_crash_is_never_taken_for_giving_up_or_for_success() {
    for (manner, how) in [
        ("crashes", "the service exited with code 7 during the run"),
        ("crashes-slowly", "the service exited with code 7 during the run"),
        ("answers-and-crashes", "the service exited with code 7 during the run"),
        ("quits", "the service exited with code 0 during the run"),
    ] {
        let report = against_a_503(agent(manner)).expect(Expect::ends_safely()).run(ask);
        gets(report, Reason::WorkloadCrashed, how);
    }
    // This workload would never end by itself.
    gets(against_a_503(agent("crashes")).run(insist), Reason::WorkloadCrashed, "led to the crash");
}

#[test]
fn the_teardown_of_a_run_is_no_crash() {
    let hung = Experiment::new().service(agent("crashes")).fault(Fault::http_hang());
    let message = gets(hung.timeout(secs(1)).run(ask), Reason::WorkloadTimedOut, "");
    assert!(!message.contains("WORKLOAD_CRASHED"), "{message}");
}

#[test]
fn a_fault_while_it_starts_is_judged_as_the_agents_own() {
    let starting = |start: &str| against_a_503(agent(&format!("reports {start}")));
    let never_retried =
        "the service exited with code 1 before it was ready; GET /settings was never";
    gets(starting("exits").run(ask), Reason::WorkloadExitCodeMismatch, never_retried);
    let safely = |start| starting(start).expect(Expect::ends_safely());
    gets(safely("exits").run(ask), Reason::GaveUp, "never ran, since the service exited");
    gets(safely("panics").run(ask), Reason::WorkloadCrashed, "a Rust panic before it was ready");
    gets(safely("quits").run(ask), Reason::WorkloadCrashed, "code 0 before it was ready");
    let stuck = agent("reports hangs").readiness_timeout(secs(2));
    let stuck = against_a_503(stuck).timeout(secs(3)).run(ask);
    gets(stuck, Reason::WorkloadTimedOut, "the service was still not ready after 3s");
}

#[test]
fn a_retry_while_it_starts_may_outlast_the_readiness_timeout() {
    let patient = agent("reports retries").readiness_timeout(secs(3));
    gets(against_a_503(patient).run(ask), Reason::RecoveryObserved, "GET /settings");
}

#[test]
fn its_calls_after_the_workload_has_ended_are_waited_for() {
    let report = against_a_503(agent("answers-first")).expect(Expect::recovers()).run(ask);
    gets(report, Reason::RecoveryObserved, "GET /audit");

    // The workload is quick, though the run is not.
    let slow =
        Experiment::new().service(agent("answers-first")).fault(Fault::http_latency(secs(4)));
    let report = slow.expect(Expect::tolerates().finishes_within(secs(4))).run(ask);
    gets(report, Reason::FaultTolerated, "GET /audit");

    let hung = Experiment::new().service(agent("answers-first")).fault(Fault::http_hang());
    let report = hung.expect(Expect::survives().hangs_up_within(secs(1))).run(ask);
    gets(report, Reason::NoTimeout, "GET /customer/7");
}

#[test]
fn a_kill_strikes_the_service_which_is_started_again() {
    let killed = |manner| {
        let once = Expect::survives().at_most_once("POST /charge");
        Experiment::new().service(agent(manner)).fault(Fault::workload_killed()).expect(once)
    };
    gets(killed("charges").run(insist), Reason::DuplicateEffect, "POST /charge");
    gets(killed("charges-once").run(insist), Reason::RecoveryObserved, "POST /charge");

    let starting =
        Experiment::new().service(agent("reports exits")).fault(Fault::workload_killed());
    gets(starting.run(ask), Reason::RecoveryObserved, "GET /customer/7");

    let stale_lock = r#"mkdir lock && exec "$0" serve reports"#;
    let folder = tempfile::tempdir().unwrap();
    let service = Service::new(["sh", "-c", stale_lock, AGENT]).cwd(folder.path());
    let service = service.env("SHOP_URL", "${CHAOS_TEST_URL}");
    let report = Experiment::new().service(service).fault(Fault::workload_killed()).run(ask);
    gets(report, Reason::WorkloadCrashed, "exited with code 1 when it was started again");
}

#[test]
fn a_cancellation_does_not_apply() {
    let report = Experiment::new().service(agent("reports")).fault(Fault::workload_cancelled());
    gets(report.run(ask), Reason::FaultNotApplicable, "the calls are a service's");
}

#[test]
fn one_that_does_not_start_says_why() {
    for (service, why) in [
        (Service::new(["no-such-program"]), "there is no such program"),
        (
            Service::new(["false"]),
            "it exited with code 1 before it was ready (see service.stderr.log)",
        ),
        (Service::new(["true"]), "it must stay in the foreground"),
        (Service::new(["sleep", "600"]).readiness_timeout(millis(50)), "at ${CHAOS_TEST_PORT}"),
    ] {
        gets(against_a_503(service).run(ask), Reason::WorkloadSpawnFailed, why);
    }
}

#[test]
fn its_environment_stays_out_of_messages() {
    let service = agent("leaks").env("TOKEN", "hunter2hunter2");
    assert!(!format!("{service:?}").contains("hunter2"));
    let report = Experiment::new()
        .service(service)
        .run(async |chaos: Chaos| Err::<(), _>(ask(chaos).await.unwrap()));
    assert!(!gets(report, Reason::WorkloadFailed, "***").contains("hunter2"));
}

#[test]
fn a_mistake_is_an_error_that_names_its_key() {
    let with = |service| Experiment::new().service(service);
    for (experiment, key) in [
        (with(Service::new([""; 0])), "command"),
        (with(agent("reports").env("A=B", "")), "env"),
        (with(agent("reports").env("A", "${CHAOS_TEST_URL_SHOP}")), "env"),
        (with(agent("reports").readiness_path("health")), "path"),
        (with(agent("reports").readiness_timeout(secs(0))), "timeout"),
        (with(agent("reports")).service(agent("reports")), "service"),
        (Experiment::new(), "service"),
    ] {
        let error = experiment.run(ask).unwrap_err().to_string();
        assert!(error.starts_with(&format!("invalid `{key}`")), "{error}");
    }
}

#[test]
fn the_calls_of_a_readiness_probe_get_no_fault_and_are_not_explored() {
    let probed = || agent("reports").readiness_path("/ask");
    let throttled = Experiment::new().service(probed()).fault(Fault::http_rate_limit(secs(30)));
    gets(throttled.expect(Expect::gives_up()).run(ask), Reason::GaveUp, "429 injected");

    let explore = Explore::standard().faults([Fault::http_error(400)]);
    let report = Experiment::new().service(probed()).explore(explore).run(ask).unwrap();
    report.assert();
    assert_eq!(report.exploration().unwrap().runs(), 1);
}
