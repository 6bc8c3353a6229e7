//! Targets, schedules, several rules, and `chaos.inject`.

use chaos_test::prelude::*;
use chaos_test_e2e::raw::Peer;
use chaos_test_e2e::{Policy, assert_findings, customer_url, lookup, statuses, virtually};

/// Which of `count` polls, a second apart, were answered by a fault.
fn polled(experiment: Experiment, count: u64) -> (Vec<usize>, Report) {
    let workload = async move |chaos: Chaos| {
        for _ in 0..count {
            reqwest::get(chaos.url()).await.unwrap();
            tokio::time::sleep(secs(1)).await;
        }
    };
    let report = experiment.run(workload).unwrap();
    let hit = statuses(&report).into_iter().zip(1..).filter(|(status, _)| *status != 200);
    (hit.map(|(_, number)| number).collect(), report)
}

fn scheduled(schedule: impl Into<Schedule>) -> Experiment {
    virtually().fault(Fault::http_error(503)).schedule(schedule)
}

#[test]
fn each_schedule_selects_its_matches() {
    for (schedule, expected) in [
        (Schedule::from(2), vec![2]),
        ([2, 4].into(), vec![2, 4]),
        ((2..=3).into(), vec![2, 3]),
        (Schedule::first(2), vec![1, 2]),
        ((6..).into(), vec![6, 7]),
        (Schedule::every(3), vec![3, 6]),
        (Schedule::first_attempts(2), vec![1, 2]),
        (Schedule::during(secs(2)..secs(4)), vec![3, 4]),
        (Schedule::probability(0.5).seed(10).window(1..=5), vec![2, 4]),
    ] {
        assert_eq!(polled(scheduled(schedule.clone()), 7).0, expected, "{schedule:?}");
    }
}

#[test]
fn the_tests_seed_drives_a_probability_unless_it_has_its_own() {
    let half = || Schedule::probability(0.5);
    assert_eq!(polled(scheduled(half()).seed(10), 6).0, [2, 4]);
    assert_ne!(polled(scheduled(half()).seed(11), 6).0, [2, 4]);
    assert_eq!(polled(scheduled(half().seed(10)).seed(11), 6).0, [2, 4]);
}

#[test]
fn jitter_repeats_with_its_seed() {
    let delays = |seed| {
        let slow = Fault::http_latency(secs(2)).jitter(secs(1));
        let (_, report) = polled(virtually().fault(slow).schedule(1..).seed(seed), 4);
        report.calls()[0]
            .attempts()
            .iter()
            .map(|attempt| attempt.ended().unwrap() - attempt.started())
            .collect::<Vec<_>>()
    };
    assert_eq!(delays(1), delays(1));
    assert_ne!(delays(1), delays(2));
    assert!(delays(1).iter().all(|delay| (secs(1)..=secs(3)).contains(delay)));
}

#[test]
fn a_schedule_must_be_reached() {
    let window = Schedule::probability(0.5).seed(10).window(1..=5);
    assert_findings(&polled(scheduled(4), 3).1, &[Reason::FaultNotTriggered]);
    assert_findings(&polled(scheduled([1, 4]), 3).1, &[Reason::FaultScheduleIncomplete]);
    assert_findings(&polled(scheduled(window.clone()), 3).1, &[Reason::TriggerWindowIncomplete]);
    assert_findings(&polled(scheduled(window.clone()), 1).1, &[Reason::FaultNotTriggered]);
    assert_findings(&polled(scheduled(window), 5).1, &[]);
    assert_findings(&polled(scheduled(Schedule::every(2)), 3).1, &[]);
    // A workload that rightly stops need not reach the end.
    scheduled(1..=9).expect(Expect::gives_up()).run(lookup).unwrap().assert();
}

#[test]
fn each_kind_of_target_matches_only_its_requests() {
    let call = |tool: &str| json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": tool } });
    let requests = [
        ("a", "GET /customer/7?x=/orders", "", String::new()),
        (
            "a",
            "POST /customer/7/orders",
            "X-Tier: gold\r\n",
            json!({ "items": [{ "id": 3 }] }).to_string(),
        ),
        ("b", "GET /caf%C3%A9/a%2Fb", "X-Tier: silver\r\n", String::new()),
        ("b", "POST /mcp", "", call("refund").to_string()),
        ("b", "POST /mcp", "", call("search").to_string()),
    ];
    for (target, expected) in [
        (Target::any(), vec![0, 1, 2, 3, 4]),
        ("/customer/*".into(), vec![0, 1]),
        ("get /customer/7".into(), vec![0]),
        ("/*/orders".into(), vec![1]),
        ("GET /café/a/b".into(), vec![2]),
        (Target::new("GET /*").dependency("b"), vec![2]),
        (Target::any().header("x-TIER", "gold"), vec![1]),
        (Target::any().json("/items/0/id", 3), vec![1]),
        (Target::any().json("/items/0/id", "3"), vec![]),
        (Target::any().tool("refund"), vec![3]),
        (Target::call("*"), vec![]),
    ] {
        let experiment =
            Experiment::new().dependency(Dependency::new("a")).dependency(Dependency::new("b"));
        let session = experiment
            .fault(Fault::http_error(503))
            .schedule(1..)
            .target(target.clone())
            .start()
            .unwrap();
        let hit = |(dependency, line, headers, body): &(&str, &str, &str, String)| {
            let request =
                format!("{line} HTTP/1.1\r\n{headers}content-length: {}\r\n\r\n{body}", body.len());
            Peer::connect(session.addr_of(dependency)).send(request).reply().status() == 503
        };
        assert_eq!(
            (0..5).filter(|index| hit(&requests[*index])).collect::<Vec<_>>(),
            expected,
            "{target}"
        );
        assert_eq!(session.calls_to(target).len(), expected.len());
        _ = session.finish(());
    }
}

#[test]
fn delays_add_up_and_the_first_other_fault_wins() {
    let experiment = virtually()
        .rule(Fault::http_latency(secs(1)))
        .rule(Fault::http_error(503))
        .rule(Fault::http_latency(secs(2)))
        .rule(Fault::http_reset());
    let report = experiment.run(lookup).unwrap();
    let first = report.calls()[0].attempts()[0].clone();
    assert_eq!(
        (first.status(), first.ended(), first.fault()),
        (Some(503), Some(secs(3)), Some("http_error"))
    );
    assert_findings(&report, &[Reason::FaultNotTriggered]);
    assert_eq!(
        report.findings()[0].message(),
        "http_reset never fired: on match 1 it was hidden by rule 2, http_error"
    );
}

#[test]
fn a_fault_behind_a_delay_that_the_client_walked_out_on_did_not_fire() {
    let report =
        virtually().rule(Fault::http_latency(secs(60))).rule(Fault::http_error(503)).run(lookup);
    assert_findings(&report.unwrap(), &[Reason::FaultNotTriggered]);
}

#[test]
fn an_injected_rule_counts_from_now_until_its_guard_is_dropped() {
    let report = virtually().run(async |chaos: Chaos| {
        let poll = async || {
            drop(Policy::attempts(1).get(&reqwest::Client::new(), &customer_url(&chaos, 7)).await)
        };
        poll().await;
        let outage = chaos.inject(Rule::new(Fault::http_error(503)).schedule(2..));
        for _ in 0..3 {
            poll().await;
        }
        drop(outage);
        poll().await;
    });
    let report = report.unwrap();
    assert_eq!(
        (statuses(&report), report.verdict()),
        (vec![200, 200, 503, 503, 200], Verdict::Recovered)
    );
}

#[chaos_test(expect = Expect::fails_with(Reason::FaultNotTriggered))]
async fn an_injected_rule_is_judged_like_any_other(chaos: Chaos) -> anyhow::Result<()> {
    drop(chaos.inject(Fault::http_reset()));
    lookup(chaos).await.map(drop)
}

#[test]
fn a_dry_run_injects_nothing_and_says_what_it_would_have() {
    let (hit, report) = polled(scheduled([2, 9]).dry_run(true), 3);
    assert_eq!((hit.len(), report.reason()), (0, Reason::BaselineSucceeded));
    assert!(report.to_string().contains("(dry run: would fire on 2)"), "{report}");
}

#[test]
fn the_request_budget_stops_a_run() {
    assert_findings(&polled(virtually().max_requests(3), 3).1, &[]);
    let report = virtually()
        .max_requests(3)
        .run(async |chaos: Chaos| while reqwest::get(chaos.url()).await.is_ok() {});
    assert_findings(&report.unwrap(), &[Reason::RequestBudgetExceeded]);
}
