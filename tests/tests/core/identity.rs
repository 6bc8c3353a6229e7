//! Which requests are the same call, on the wire.

use std::cell::Cell;
use std::io;

use chaos_test::prelude::*;
use chaos_test_e2e::{Policy, assert_findings, customer_url, virtually};
use futures_util::future::try_join_all;
use reqwest::multipart::{Form, Part};
use reqwest::{Client, RequestBuilder};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

type Vary = fn(RequestBuilder, u32) -> RequestBuilder;

fn counts_as_a_retry(same_call: SameCall, vary: Vary) -> bool {
    let workload = async move |chaos: Chaos| {
        let (client, attempt) = (Client::new(), Cell::new(0));
        Policy::SOUND
            .send(|| vary(client.post(chaos.url()), attempt.replace(attempt.get() + 1)))
            .await
    };
    let report =
        virtually().fault(Fault::http_error(503)).same_call(same_call).run(workload).unwrap();
    assert!(
        matches!(report.reason(), Reason::RecoveryObserved | Reason::RecoveryNotObserved),
        "{report}"
    );
    report.expectation_met()
}

#[test]
fn same_call_leaves_out_or_takes_in_more() {
    let nonce: Vary = |post, n| post.json(&json!({ "q": 1, "nonce": n }));
    let time: Vary = |post, n| post.query(&[("ts", n)]);
    let job: Vary = |post, n| post.header("X-Job", n);
    for (vary, by_default, adjusted) in [
        (nonce, false, SameCall::new().ignore("/nonce")),
        (time, false, SameCall::new().ignore_query("ts")),
        (job, true, SameCall::new().header("x-job")),
        (nonce, false, SameCall::by(|request| request.json().map(|body| body["q"].to_string()))),
        (job, true, SameCall::by(|request| request.header("x-job").map(str::to_owned))),
    ] {
        assert_eq!(counts_as_a_retry(SameCall::new(), vary), by_default);
        assert_eq!(counts_as_a_retry(adjusted, vary), !by_default);
    }
}

#[test]
fn a_large_upload_is_one_call_under_any_boundary_and_another_by_its_last_byte() {
    fn upload(post: RequestBuilder, last_byte: u8) -> RequestBuilder {
        post.multipart(
            Form::new().part("file", Part::bytes([vec![0; 4_300_000], vec![last_byte]].concat())),
        )
    }
    assert!(counts_as_a_retry(SameCall::new(), |post, _| upload(post, 0)));
    assert!(!counts_as_a_retry(SameCall::new(), |post, n| upload(post, n as u8)));
}

#[test]
fn the_same_request_to_another_dependency_is_no_retry() {
    let experiment = virtually().dependency(Dependency::new("a")).dependency(Dependency::new("b"));
    let report = experiment.fault(Fault::http_error(503)).run(async |chaos: Chaos| {
        reqwest::get(chaos.url_of("a")).await?;
        reqwest::get(chaos.url_of("b")).await.map(drop)
    });
    assert_findings(&report.unwrap(), &[Reason::RecoveryNotObserved]);
}

fn identical_workers(clock: Clock, rule: Rule, policy: Policy, expect: Expect) -> Report {
    let workload = async move |chaos: Chaos| {
        let (client, url) = (Client::new(), customer_url(&chaos, 7));
        try_join_all((0..16).map(|_| policy.get(&client, &url))).await
    };
    Experiment::new().clock(clock).rule(rule).expect(expect).run(workload).unwrap()
}

#[test]
fn identical_workers_that_wait_are_cleared_and_those_that_do_not_are_caught() {
    let throttled =
        |wait| Rule::new(Fault::http_rate_limit(wait).hint(RetryHint::Millis)).schedule(1..=8);
    let hasty = Policy { obeys_hints: false, attempts: 9, ..Policy::SOUND };
    for clock in [Clock::Real, Clock::Virtual] {
        identical_workers(clock, throttled(millis(100)), Policy::attempts(9), Expect::recovers())
            .assert();
        let report = identical_workers(clock, throttled(secs(600)), hasty, Expect::recovers());
        assert_findings(&report, &[Reason::RetryAfterIgnored]);
        assert!(report.to_string().contains("identical calls overlapped"), "{report}");
    }
}

#[test]
fn identical_workers_do_not_add_up_to_one_long_chain() {
    for fault in [Fault::http_error(503), Fault::http_hang()] {
        let rule = || Rule::new(fault.clone()).schedule(1..=32);
        identical_workers(
            Clock::Virtual,
            rule(),
            Policy::SOUND,
            Expect::recovers().max_attempts(3),
        )
        .assert();
        let report = identical_workers(
            Clock::Virtual,
            rule(),
            Policy::SOUND,
            Expect::recovers().max_attempts(2),
        );
        assert_findings(&report, &[Reason::TooManyAttempts]);
    }
}

/// Both workers connect, and the second asks only after the first was throttled.
#[test]
fn the_workload_and_the_report_see_the_same_calls_when_workers_overlap() {
    async fn ask(mut connection: TcpStream) -> io::Result<usize> {
        connection.write_all(b"GET /a HTTP/1.1\r\nhost: a\r\nconnection: close\r\n\r\n").await?;
        connection.read_to_end(&mut Vec::new()).await
    }
    let (send, seen) = std::sync::mpsc::channel();
    let throttled = virtually().fault(Fault::http_rate_limit(secs(5))).schedule([1, 2]);
    let report = throttled.run(async move |chaos: Chaos| {
        let connect = || TcpStream::connect(chaos.addr());
        for worker in [connect().await?, connect().await?] {
            ask(worker).await?;
        }
        tokio::time::sleep(secs(5)).await;
        for _ in 0..2 {
            ask(connect().await?).await?;
        }
        send.send([chaos.calls(), chaos.calls_to("GET /a")]).unwrap();
        io::Result::Ok(())
    });
    let report = report.unwrap();
    report.assert();
    for calls in seen.recv().unwrap().into_iter().chain([report.calls()]) {
        assert_eq!(calls[0].gaps(), [secs(5), secs(5)]);
    }
}

#[test]
fn one_workers_retry_does_not_clear_its_twin() {
    for fault in [Fault::http_error(503), Fault::http_reset(), Fault::http_hang()] {
        let report = virtually().fault(fault).schedule([1, 2]).run(async |chaos: Chaos| {
            let (client, url) = (Client::new(), customer_url(&chaos, 7));
            tokio::join!(Policy::SOUND.get(&client, &url), Policy::attempts(1).get(&client, &url)).0
        });
        assert_findings(&report.unwrap(), &[Reason::RecoveryNotObserved]);
    }
}

#[chaos_test(fault = Fault::http_hang(), clock = Clock::Virtual, expect = Expect::recovers())]
async fn a_hedged_request_is_a_retry_of_the_one_that_it_overtakes(
    chaos: Chaos,
) -> reqwest::Result<()> {
    let hedge = async {
        tokio::time::sleep(secs(2)).await;
        reqwest::get(chaos.url()).await
    };
    tokio::select! { first = reqwest::get(chaos.url()) => first, second = hedge => second }
        .map(drop)
}

/// Two identical workers, on a pool that earlier calls have filled.
fn on_a_warm_pool(experiment: Experiment, policy: Policy) -> Report {
    let report = experiment.target("/customer/7").run(async move |chaos: Chaos| {
        let (client, url) = (Client::new(), customer_url(&chaos, 7));
        try_join_all((10..20).map(async |id| policy.get(&client, &customer_url(&chaos, id)).await))
            .await?;
        let (first, second) = tokio::join!(policy.get(&client, &url), policy.get(&client, &url));
        first.and(second)
    });
    report.unwrap()
}

#[test]
fn other_calls_connections_excuse_no_retry() {
    let outage =
        |fault| virtually().fault(fault).schedule(1..).expect(Expect::gives_up().max_attempts(3));
    let hasty = Policy { obeys_hints: false, attempts: 2, ..Policy::SOUND };
    assert_findings(
        &on_a_warm_pool(outage(Fault::http_rate_limit(secs(30))), hasty),
        &[Reason::RetryAfterIgnored],
    );
    assert_findings(
        &on_a_warm_pool(outage(Fault::http_error(503)), Policy::attempts(4)),
        &[Reason::TooManyAttempts],
    );
    on_a_warm_pool(outage(Fault::http_error(503)), Policy::attempts(3)).assert();
}

#[test]
fn an_upload_that_broke_off_is_retried_only_by_one_that_starts_like_it() {
    let followed_by = |body: &str| {
        let session = Experiment::new().fault(Fault::http_error(503)).start().unwrap();
        let upload = |chunks: String| {
            let head = "POST /files HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n";
            chaos_test_e2e::raw::Peer::connect(session.addr())
                .send(head)
                .send(chunks)
                .reply()
                .status()
        };
        assert_eq!(upload("6\r\nfile A\r\n".into()), 503);
        assert_eq!(upload(format!("{:x}\r\n{body}\r\n0\r\n\r\n", body.len())), 200);
        session.finish(()).reason()
    };
    assert_eq!(followed_by("file A, and its rest"), Reason::RecoveryObserved);
    assert_eq!(followed_by("file B, and its rest"), Reason::RecoveryNotObserved);
}
