//! A tonic client, through the proxy.

use anyhow::{Result, ensure};
use chaos_test::prelude::*;
use futures_util::stream;
use futures_util::{StreamExt, TryStreamExt};
use tokio::sync::mpsc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::codegen::tokio_stream::wrappers::ReceiverStream;
use tonic::transport::Channel;
use tonic::{Code, Request, Status, Streaming};
use tonic_prost::ProstCodec;

use crate::grpc_server::server;
use crate::servers::InProcess;

#[derive(Clone)]
struct Client(tonic::client::Grpc<Channel>);

impl Client {
    fn new(chaos: &Chaos) -> Self {
        Self(tonic::client::Grpc::new(Channel::from_shared(chaos.url()).unwrap().connect_lazy()))
    }

    async fn unary(&mut self, text: &str) -> Result<String, Status> {
        self.0.ready().await.map_err(|error| Status::from_error(error.into()))?;
        let path = PathAndQuery::from_static("/test.Shout/Once");
        let reply = self.0.unary(Request::new(text.to_owned()), path, ProstCodec::default());
        Ok(reply.await?.into_inner())
    }

    async fn chat(
        &mut self,
        texts: impl stream::Stream<Item = String> + Send + 'static,
    ) -> Result<Streaming<String>, Status> {
        self.0.ready().await.map_err(|error| Status::from_error(error.into()))?;
        let path = PathAndQuery::from_static("/test.Shout/Chat");
        Ok(self.0.streaming(Request::new(texts), path, ProstCodec::default()).await?.into_inner())
    }

    async fn retrying(&mut self, text: &str) -> Result<String, Status> {
        for _ in 0..5 {
            if let Ok(reply) = self.unary(text).await {
                return Ok(reply);
            }
        }
        self.unary(text).await
    }
}

fn experiment(server: &InProcess, fault: Fault, expect: Expect) -> Experiment {
    Experiment::new().upstream(&server.url).fault(fault).expect(expect)
}

fn transient() -> [Fault; 11] {
    [
        Fault::grpc_status(Code::Unavailable),
        Fault::http2_refused_stream(),
        Fault::http2_goaway(),
        Fault::http_error(503),
        Fault::http_reset(),
        Fault::http_disconnect(),
        Fault::http_lost_response(),
        Fault::http_truncated_body(3),
        Fault::tcp_reset(),
        Fault::tcp_reset().stream(Direction::Upstream),
        Fault::tcp_limit_data(3),
    ]
}

/// A connection fault on a new connection would hit the handshake, so the channel is warmed first.
async fn warmed(chaos: &Chaos) -> Result<Client> {
    let mut client = Client::new(chaos);
    client.unary("warm").await?;
    Ok(client)
}

#[test]
fn a_call_that_is_retried_recovers_and_one_that_is_not_is_caught() {
    let server = server();
    for fault in transient() {
        for (retry, expect) in [("hello", Expect::recovers()), ("other", Expect::survives())] {
            let fault = fault.clone();
            let workload = async move |chaos: Chaos| {
                let mut client = warmed(&chaos).await?;
                let _fault = chaos.inject(Rule::new(fault.clone()));
                ensure!(client.unary("hello").await.is_err());
                ensure!(client.retrying(retry).await? == retry.to_uppercase());
                Ok(())
            };
            let report =
                Experiment::new().upstream(&server.url).expect(expect).run(workload).unwrap();
            let unrecovered = [Reason::RecoveryNotObserved, Reason::TruncatedStreamAccepted];
            match retry {
                "hello" => report.assert(),
                _ => assert!(unrecovered.contains(&report.reason()), "{report}"),
            }
        }
    }
}

#[test]
fn the_client_sees_the_code_and_may_not_retry_a_permanent_one() {
    let (server, fault) = (server(), Fault::grpc_status(Code::PermissionDenied));
    let once = async |chaos: Chaos| Client::new(&chaos).unary("hello").await;
    let gives_up = Expect::gives_up().error_contains("PermissionDenied");
    experiment(&server, fault.clone(), gives_up).run(once).unwrap().assert();
    let again = async |chaos: Chaos| Client::new(&chaos).retrying("hello").await;
    let caught = Expect::fails_with(Reason::RetriedPermanentError);
    experiment(&server, fault, caught).run(again).unwrap().assert();
}

#[test]
fn an_error_in_the_trailers_is_no_recovery_though_the_http_status_is_200() {
    let workload = async |chaos: Chaos| {
        let status = Client::new(&chaos).retrying("missing").await.unwrap_err();
        assert_eq!((status.code(), status.message()), (Code::NotFound, "no such thing"));
    };
    let caught = Expect::fails_with(Reason::RecoveryNotObserved);
    experiment(&server(), Fault::grpc_status(Code::Unavailable), caught)
        .run(workload)
        .unwrap()
        .assert();
}

#[test]
fn a_full_duplex_call_takes_turns_whoever_speaks_first() {
    let server = server();
    for clock in [Clock::Real, Clock::Virtual] {
        for opening in [Some("one"), None] {
            let workload = async move |chaos: Chaos| {
                let mut client = Client::new(&chaos);
                let open = || stream::iter(opening.map(String::from));
                ensure!(client.chat(open().chain(stream::pending())).await.is_err());
                let (say, said) = mpsc::channel(1);
                let mut replies = client.chat(open().chain(ReceiverStream::new(said))).await?;
                if opening.is_some() {
                    ensure!(replies.message().await?.as_deref() == Some("ONE"));
                }
                for text in ["two", "three"] {
                    say.send(text.into()).await?;
                    ensure!(replies.message().await? == Some(text.to_uppercase()));
                }
                drop(say);
                ensure!(replies.message().await?.is_none());
                Ok(())
            };
            let fault = Fault::grpc_status(Code::Unavailable);
            experiment(&server, fault, Expect::recovers())
                .clock(clock)
                .run(workload)
                .unwrap()
                .assert();
        }
    }
}

#[test]
fn long_streams_and_large_messages_pass_a_slow_link_whole() {
    let workload = async |chaos: Chaos| {
        let texts = || (0..200).map(|n| "x".repeat(if n % 100 == 0 { 3_000_000 } else { n }));
        let replies = Client::new(&chaos).chat(stream::iter(texts())).await?;
        let replies: Vec<_> = replies.try_collect().await?;
        ensure!(replies.into_iter().eq(texts().map(|text| text.to_uppercase())));
        Ok(())
    };
    experiment(&server(), Fault::tcp_latency(millis(2)), Expect::tolerates())
        .run(workload)
        .unwrap()
        .assert();
}

#[test]
fn a_stream_that_breaks_half_way_must_be_opened_again() {
    let server = server();
    for (reopens, expect) in
        [(true, Expect::recovers()), (false, Expect::fails_with(Reason::TruncatedStreamAccepted))]
    {
        let workload = async move |chaos: Chaos| {
            let mut client = Client::new(&chaos);
            let opening = || stream::iter(["one".to_owned()]);
            let mut replies = client.chat(opening().chain(stream::pending())).await?;
            replies.message().await?;
            let _down = chaos.inject(Rule::new(Fault::tcp_down()));
            ensure!(replies.message().await.is_err());
            if reopens {
                let mut replies = Client::new(&chaos).chat(opening()).await?;
                while replies.message().await?.is_some() {}
            }
            Ok(())
        };
        Experiment::new().upstream(&server.url).expect(expect).run(workload).unwrap().assert();
    }
}
