//! What a bare HTTP/2 client sees.

use anyhow::{Result, ensure};
use bytes::Bytes;
use chaos_test::prelude::*;
use chaos_test::wiremock::matchers::any;
use chaos_test::wiremock::{Mock, ResponseTemplate};
use chaos_test_e2e::virtually;
use h2::client::SendRequest;

use crate::support::{CLOCKS, client, order};

async fn connect(chaos: &Chaos) -> Result<SendRequest<Bytes>> {
    let socket = tokio::net::TcpStream::connect(chaos.addr()).await?;
    socket.set_nodelay(true)?;
    let (sender, connection) = h2::client::handshake(socket).await?;
    tokio::spawn(connection);
    Ok(sender)
}

async fn get(sender: &SendRequest<Bytes>, path: &str, body: &mut Vec<u8>) -> Result<(), h2::Error> {
    let request = http::Request::get(format!("http://test{path}")).body(()).unwrap();
    let (response, _) = sender.clone().ready().await?.send_request(request, true)?;
    let mut stream = response.await?.into_body();
    while let Some(data) = stream.data().await {
        body.extend(data?);
    }
    Ok(())
}

#[test]
fn a_fault_on_a_stream_leaves_the_connection_open() {
    for (fault, reason, start) in [
        (Fault::http2_refused_stream(), h2::Reason::REFUSED_STREAM, ""),
        (Fault::http_lost_response(), h2::Reason::INTERNAL_ERROR, ""),
        (Fault::token_timeout(millis(5)), h2::Reason::INTERNAL_ERROR, ""),
        (Fault::http_truncated_body(1), h2::Reason::INTERNAL_ERROR, "{"),
    ] {
        let workload = async move |chaos: Chaos| -> Result<()> {
            let (sender, mut body) = (connect(&chaos).await?, Vec::new());
            let error = get(&sender, "/", &mut body).await.unwrap_err();
            ensure!(error.is_reset() && error.reason() == Some(reason) && body == start.as_bytes());
            Ok(get(&sender, "/", &mut body).await?)
        };
        Experiment::new().fault(fault).expect(Expect::recovers()).run(workload).unwrap().assert();
    }
}

#[test]
fn goaway_says_that_the_request_was_not_acted_on() {
    for clock in CLOCKS {
        let workload = async |chaos: Chaos| -> Result<()> {
            let error = get(&connect(&chaos).await?, "/", &mut Vec::new()).await.unwrap_err();
            ensure!(error.is_go_away() && error.reason() == Some(h2::Reason::NO_ERROR), "{error}");
            Ok(get(&connect(&chaos).await?, "/", &mut Vec::new()).await?)
        };
        let experiment = Experiment::new().clock(clock).fault(Fault::http2_goaway());
        experiment.expect(Expect::recovers()).run(workload).unwrap().assert();
    }
}

#[test]
fn the_other_streams_of_a_broken_connection_need_retries_too() {
    for fault in [Fault::http_reset(), Fault::http_disconnect(), Fault::http2_goaway()] {
        for (retried, expect) in [
            (&["/fatal", "/open"][..], Expect::recovers()),
            (&["/fatal"], Expect::fails_with(Reason::RecoveryNotObserved)),
        ] {
            let workload = async move |chaos: Chaos| -> Result<()> {
                let sender = connect(&chaos).await?;
                let fails = async |path| get(&sender, path, &mut Vec::new()).await.is_err();
                ensure!(tokio::join!(biased; fails("/open"), fails("/fatal")) == (true, true));
                for path in retried {
                    get(&connect(&chaos).await?, path, &mut Vec::new()).await?;
                }
                Ok(())
            };
            let held = Rule::new(Fault::http_latency(secs(600))).target("/open");
            let experiment =
                Experiment::new().rule(held).rule(Rule::new(fault.clone()).target("/fatal"));
            experiment.expect(expect).run(workload).unwrap().assert();
        }
    }
}

#[test]
fn a_stream_cancelled_under_latency_has_failed_though_its_reply_comes_later() {
    for direction in [Direction::Downstream, Direction::Upstream] {
        let workload = async |chaos: Chaos| {
            let pooled = client(true);
            ensure!(tokio::time::timeout(secs(1), order(&pooled, &chaos, "tea")).await.is_err());
            order(&pooled, &chaos, "coffee").await
        };
        let slow = Experiment::new()
            .clock(Clock::Virtual)
            .fault(Fault::tcp_latency(secs(5)).stream(direction));
        slow.expect(Expect::fails_with(Reason::RecoveryNotObserved))
            .run(workload)
            .unwrap()
            .assert();
    }
}

#[test]
fn http2_faults_do_not_apply_to_http1() {
    let workload = async |chaos: Chaos| order(&client(false), &chaos, "tea").await;
    let unfit = Experiment::new().expect(Expect::fails_with(Reason::FaultNotApplicable));
    unfit.fault(Fault::http2_goaway()).run(workload).unwrap().assert();
}

#[test]
fn a_grpc_client_is_told_in_its_own_terms() -> Result<()> {
    let unavailable = || Fault::grpc_status(14);
    for (fault, status, pushback, verdict) in [
        (Fault::http_rate_limit(secs(2)), "8", Some("2000"), Reason::RetryAfterIgnored),
        (
            Fault::rate_limit_storm(1).retry_after(secs(3)),
            "8",
            Some("3000"),
            Reason::RetryAfterIgnored,
        ),
        (
            Fault::http_error(429).retry_after(secs(1)),
            "14",
            Some("1000"),
            Reason::RetryAfterIgnored,
        ),
        (
            Fault::http_error(503).retry_after(secs(1)),
            "14",
            Some("1000"),
            Reason::RetryAfterIgnored,
        ),
        (
            Fault::http_error(429).retry_after(secs(1)).headers([("grpc-status", "8")]),
            "8",
            Some("1000"),
            Reason::RetryAfterIgnored,
        ),
        (
            Fault::http_rate_limit(secs(2)).retryable(false),
            "8",
            Some("-1"),
            Reason::RetriedPermanentError,
        ),
        (unavailable().retry_after(millis(1500)), "14", Some("1500"), Reason::RetryAfterIgnored),
        (unavailable().retryable(false), "14", Some("-1"), Reason::RetriedPermanentError),
        (Fault::http_lost_response(), "14", None, Reason::RecoveryObserved),
    ] {
        let done = ResponseTemplate::new(200).insert_header("grpc-status", "0");
        let experiment = virtually().mock(Mock::given(any()).respond_with(done)).fault(fault);
        let report = experiment.run(async move |chaos: Chaos| {
            let sender = connect(&chaos).await?;
            let call = async || {
                let request = http::Request::post("http://test/shop.Orders/Get");
                let request = request.header("content-type", "application/grpc").body(())?;
                anyhow::Ok(sender.clone().ready().await?.send_request(request, true)?.0.await?)
            };
            let failed = call().await?;
            let header = |name| failed.headers().get(name).and_then(|it| it.to_str().ok());
            assert_eq!(
                (header("grpc-status"), header("grpc-retry-pushback-ms")),
                (Some(status), pushback)
            );
            call().await.map(drop)
        })?;
        assert_eq!(report.reason(), verdict, "{report}");
    }
    Ok(())
}

#[test]
fn an_upstreams_own_pushback_is_judged() -> Result<()> {
    for (pushback, verdict) in [
        ("-1", Reason::RetriedPermanentError),
        ("5000", Reason::RetryAfterIgnored),
        ("0", Reason::RecoveryObserved),
    ] {
        let status = |code| ResponseTemplate::new(200).insert_header("grpc-status", code);
        let refusal = status("14").insert_header("grpc-retry-pushback-ms", pushback);
        let experiment = virtually()
            .mock(Mock::given(any()).respond_with(refusal).up_to_n_times(1))
            .mock(Mock::given(any()).respond_with(status("0")))
            .fault(Fault::grpc_status(14));
        let report = experiment.run(async |chaos: Chaos| {
            let sender = connect(&chaos).await?;
            for _ in 0..3 {
                let request = http::Request::post("http://test/shop.Orders/Get");
                let request = request.header("content-type", "application/grpc").body(())?;
                sender.clone().ready().await?.send_request(request, true)?.0.await?;
            }
            anyhow::Ok(())
        })?;
        assert_eq!(report.reason(), verdict, "{report}");
    }
    Ok(())
}
