//! A tonic server. Messages are plain strings, so no code is generated.

use std::convert::Infallible;

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use tonic::body::Body;
use tonic::codegen::{BoxFuture, Context, Poll, Service, http};
use tonic::server::StreamingService;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status, Streaming};
use tonic_prost::ProstCodec;

use crate::servers::InProcess;

/// Answers each message in capitals, and `missing` with NOT_FOUND.
#[derive(Clone)]
struct Shout;

impl StreamingService<String> for Shout {
    type Response = String;
    type ResponseStream = BoxStream<'static, Result<String, Status>>;
    type Future = std::future::Ready<Result<Response<Self::ResponseStream>, Status>>;

    fn call(&mut self, request: Request<Streaming<String>>) -> Self::Future {
        let shout = async |text: String| match text.as_str() {
            "missing" => Err(Status::not_found("no such thing")),
            _ => Ok(text.to_uppercase()),
        };
        std::future::ready(Ok(Response::new(request.into_inner().and_then(shout).boxed())))
    }
}

impl Service<http::Request<Body>> for Shout {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<Self::Response, Infallible>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let mut grpc = tonic::server::Grpc::new(ProstCodec::default());
        Box::pin(async move { Ok(grpc.streaming(Shout, request).await) })
    }
}

pub fn server() -> InProcess {
    InProcess::start(|listener| {
        let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
        Server::builder().serve_with_incoming(Shout, incoming)
    })
}
