//! Failure messages, word for word. The virtual clock makes their times exact.

use std::cell::Cell;

use chaos_test::prelude::*;
use chaos_test_e2e::{Policy, customer_url, lookup, virtually};
use reqwest::Client;
use wiremock::matchers::path;
use wiremock::{Mock, ResponseTemplate};

fn snapshot(name: &str, report: Result<Report, Error>) {
    let filters = vec![
        (r"messages\.rs:\d+", "messages.rs:LINE"),
        (r"events +\S*chaos-test", "events    TARGET/chaos-test"),
        (r"127\.0\.0\.1:\d+", "PROXY"),
    ];
    insta::with_settings!({ filters => filters, omit_expression => true, prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!(name, report.unwrap().to_string());
    });
}

fn customers() -> Mock {
    Mock::given(path("/customer/7"))
        .respond_with(ResponseTemplate::new(200).set_body_json(json!({ "id": 7 })))
}

#[test]
fn a_hint_ignored() {
    let hasty = Policy { obeys_hints: false, wait: |_| millis(100), ..Policy::SOUND };
    let experiment = virtually()
        .mock(customers())
        .fault(Fault::http_rate_limit(secs(30)))
        .target("GET /customer/*");
    snapshot("a_hint_ignored", experiment.run(hasty.workload()));
}

#[test]
fn a_fault_that_never_fired() {
    let experiment =
        virtually().mock(customers()).fault(Fault::http_reset()).target("GET /customers/*");
    let workload = async |chaos: Chaos| {
        reqwest::get(chaos.url() + "/health").await?;
        lookup(chaos).await
    };
    snapshot("a_fault_that_never_fired", experiment.run(workload));
}

#[test]
fn a_retry_that_differs() {
    let workload = async |chaos: Chaos| {
        let (client, attempt) = (Client::new(), Cell::new(0));
        Policy::SOUND
            .send(|| {
                client
                    .post(chaos.url() + "/search")
                    .query(&[("ts", attempt.replace(attempt.get() + 1))])
            })
            .await
    };
    snapshot("a_retry_that_differs", virtually().fault(Fault::http_error(503)).run(workload));
}

#[test]
fn a_long_run_folds() {
    let tireless = Policy { attempts: u32::MAX, wait: |_| secs(1), ..Policy::SOUND };
    let experiment = virtually()
        .fault(Fault::http_error(503))
        .schedule(1..)
        .expect(Expect::gives_up().backoff());
    snapshot("a_long_run_folds", experiment.run(tireless.workload()));
}

#[test]
fn many_distinct_calls_are_cut_to_what_matters() {
    let workload = async |chaos: Chaos| {
        for id in 1..=200 {
            reqwest::get(customer_url(&chaos, id)).await.unwrap();
        }
    };
    snapshot(
        "many_distinct_calls",
        virtually().fault(Fault::http_malformed_json()).schedule([90, 150]).run(workload),
    );
}

#[test]
fn a_random_schedule_prints_its_list() {
    let experiment = virtually()
        .mock(customers())
        .fault(Fault::http_hang())
        .schedule(Schedule::probability(0.9))
        .seed(3);
    snapshot("a_random_schedule", experiment.run(Policy::attempts(2).workload()));
}

#[test]
fn a_cascade_over_two_dependencies() {
    let cascade = Fault::cascade([
        Fault::rate_limit_storm(2).retry_after(secs(2)),
        Fault::http_lost_response(),
    ]);
    let experiment = virtually()
        .dependency(Dependency::new("crm").mock(customers()))
        .dependency(Dependency::new("bank"))
        .rule(Rule::new(Fault::http_latency(millis(1500))))
        .rule(Rule::new(cascade).target(Target::new("POST /charge").dependency("bank")))
        .expect(
            Expect::recovers()
                .at_most_once("POST /charge")
                .max_attempts(3)
                .finishes_within(secs(5)),
        );
    let workload = async |chaos: Chaos| {
        lookup(chaos.clone()).await?;
        Policy::SOUND.send(|| Client::new().post(chaos.url_of("bank") + "/charge")).await
    };
    snapshot("a_cascade_over_two_dependencies", experiment.run(workload));
}

#[test]
fn a_negative_control_that_is_not_met() {
    let experiment = virtually()
        .fault(Fault::http_reset())
        .expect(Expect::fails_with(Reason::RetryAfterIgnored));
    snapshot("a_negative_control_that_is_not_met", experiment.run(lookup));
}

#[test]
fn hostile_text_and_secrets() {
    let workload = async |chaos: Chaos| {
        let request = Client::new()
            .get(chaos.url() + "/%1B%5B2J%0Ax?key=query-secret")
            .bearer_auth("header-secret");
        request
            .send()
            .await?
            .error_for_status()
            .map_err(|error| anyhow::anyhow!("{error}\x07, with header-secret"))
    };
    let experiment = virtually()
        .fault(Fault::http_error(503).body("body-secret").headers([("x-token", "fault-secret")]));
    snapshot(
        "hostile_text_and_secrets",
        experiment
            .target(Target::any().header("authorization", "Bearer header-secret"))
            .run(workload),
    );
}
