//! Connection faults on an HTTP dependency. Most tests run over HTTP/2 as well.

use anyhow::{Result, ensure};
use chaos_test::prelude::*;
use chaos_test::wiremock::{Mock, ResponseTemplate, matchers};
use reqwest::Client;

use crate::support::{CLOCKS, breaks, client, order, stalls};

/// After `fault` has failed one order, only that same order makes up for it.
fn needs_its_own_retry(fault: &Fault, clock: Clock, patience: std::time::Duration) {
    for (http2, warm) in [(false, false), (false, true), (true, false), (true, true)] {
        for next in ["tea", "coffee"] {
            let fault = fault.clone();
            let workload = async move |chaos: Chaos| {
                let pooled = client(http2);
                if warm {
                    order(&pooled, &chaos, "water").await?;
                }
                let _fault = chaos.inject(fault.clone());
                let first = tokio::time::timeout(patience, order(&pooled, &chaos, "tea")).await;
                ensure!(!matches!(first, Ok(Ok(()))));
                order(&client(http2), &chaos, next).await
            };
            let report = Experiment::new().clock(clock).run(workload).unwrap();
            let right = match next {
                "tea" => &[Reason::RecoveryObserved][..],
                _ => &[Reason::RecoveryNotObserved, Reason::TruncatedStreamAccepted],
            };
            assert!(right.contains(&report.reason()), "{http2} {warm} {next} {clock:?}\n{report}");
        }
    }
}

#[test]
fn a_request_on_a_broken_connection_opens_its_own_chain() {
    for fault in breaks() {
        needs_its_own_retry(&fault, Clock::Virtual, secs(30));
    }
    // On the real clock a timeout could pass before the request is sent.
    for fault in [Fault::tcp_reset(), Fault::tcp_limit_data(3).stream(Direction::Upstream)] {
        needs_its_own_retry(&fault, Clock::Real, secs(30));
    }
}

#[test]
fn so_does_one_that_the_client_gives_up_on() {
    stalls().for_each(|fault| needs_its_own_retry(&fault, Clock::Virtual, secs(5)));
}

#[test]
fn only_a_request_that_got_through_takes_effect() {
    for (direction, effects) in [(Direction::Downstream, 2), (Direction::Upstream, 1)] {
        for fault in [Fault::tcp_reset(), Fault::tcp_limit_data(20), Fault::tcp_timeout(secs(1))] {
            let workload = async move |chaos: Chaos| {
                ensure!(order(&client(false), &chaos, "tea").await.is_err());
                order(&client(false), &chaos, "tea").await?;
                ensure!(
                    chaos.mock_server().received_requests().await.map(|all| all.len())
                        == Some(effects)
                );
                Ok(())
            };
            let experiment = Experiment::new().clock(Clock::Virtual).expect(Expect::recovers());
            experiment.fault(fault.stream(direction)).run(workload).unwrap().assert();
        }
    }
}

#[test]
fn a_slow_connection_takes_its_time_and_loses_nothing() {
    let mirror = |request: &chaos_test::wiremock::Request| {
        ResponseTemplate::new(200).set_body_bytes(request.body.clone())
    };
    for (http2, direction) in [false, true]
        .into_iter()
        .flat_map(|http2| [(http2, Direction::Downstream), (http2, Direction::Upstream)])
    {
        for fault in [
            Fault::tcp_latency(secs(3)),
            Fault::tcp_bandwidth(100),
            Fault::tcp_slicer(1000).delay(millis(10)),
        ] {
            let workload = async move |chaos: Chaos| {
                let (sent, started) = ("0123456789".repeat(30_000), tokio::time::Instant::now());
                let reply = client(http2).post(chaos.url()).body(sent.clone()).send().await?;
                ensure!(reply.text().await? == sent && started.elapsed() >= secs(3));
                Ok(())
            };
            let experiment =
                Experiment::new().mock(Mock::given(matchers::any()).respond_with(mirror));
            let slow = experiment.clock(Clock::Virtual).fault(fault.stream(direction));
            slow.expect(Expect::tolerates()).run(workload).unwrap().assert();
        }
    }
}

#[test]
fn a_fault_attached_in_mid_download_fails_it() {
    let large = ResponseTemplate::new(200).set_body_bytes(vec![1; 24 << 20]);
    let workload = async |chaos: Chaos| -> Result<()> {
        let reply = reqwest::get(chaos.url()).await?;
        let _cut = chaos.inject(Fault::tcp_limit_data(1000));
        ensure!(reply.bytes().await.is_err());
        Ok(())
    };
    let experiment = Experiment::new().mock(Mock::given(matchers::any()).respond_with(large));
    experiment
        .expect(Expect::fails_with(Reason::TruncatedStreamAccepted))
        .run(workload)
        .unwrap()
        .assert();
}

#[test]
fn a_hint_that_never_reached_the_client_binds_nobody() {
    let workload = async |chaos: Chaos| {
        ensure!(order(&client(false), &chaos, "tea").await.is_err());
        order(&client(false), &chaos, "tea").await
    };
    for (fault, expect) in [
        (Fault::tcp_reset(), Expect::recovers()),
        (Fault::tcp_latency(millis(1)), Expect::fails_with(Reason::RetryAfterIgnored)),
    ] {
        let throttled = Experiment::new().fault(Fault::http_rate_limit(secs(600)));
        throttled.rule(Rule::new(fault)).expect(expect).run(workload).unwrap().assert();
    }
}

#[test]
fn a_client_with_no_timeout_is_caught_in_a_black_hole() {
    for direction in [Direction::Downstream, Direction::Upstream] {
        let workload = async |chaos: Chaos| order(&Client::new(), &chaos, "tea").await;
        let caught =
            Experiment::new().clock(Clock::Virtual).expect(Expect::fails_with(Reason::NoTimeout));
        caught.fault(Fault::tcp_timeout(secs(0)).stream(direction)).run(workload).unwrap().assert();
    }
}

#[test]
fn an_outage_logs_its_first_victim_and_refuses_the_rest() {
    for clock in CLOCKS {
        let workload = async |chaos: Chaos| {
            let hour = Schedule::during(secs(0)..secs(3600));
            let outage = chaos.inject(Rule::new(Fault::tcp_down()).schedule(hour));
            ensure!(order(&client(false), &chaos, "tea").await.is_err());
            ensure!(tokio::net::TcpStream::connect(chaos.addr()).await.is_err());
            drop(outage);
            order(&client(false), &chaos, "tea").await
        };
        Experiment::new().clock(clock).expect(Expect::recovers()).run(workload).unwrap().assert();
    }
}
