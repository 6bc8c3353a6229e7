//! Sends requests on. It never retries: that would be a retry that the client did not make.

use std::error::Error as _;
use std::io;
use std::sync::{Arc, Mutex};

use http::{Request, Response, Version};
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::connection::{HTTP2_CONNECTION_WINDOW, LARGEST_HTTP2_HEAD, MOST_HEADERS};
use super::headers::address;
use super::listener::{Port, Spawner, spawn};
use super::lock;
use super::upload::Upload;
use crate::plan::Upstream;
use crate::tls::Alpn;

/// One client connection's own connections to the upstream, opened when they are first needed.
///
/// They speak what the client speaks, except to a TLS upstream that declines HTTP/2.
#[derive(Default)]
pub(super) struct Forwarder {
    http1: Mutex<Vec<http1::SendRequest<Upload>>>,
    http2: tokio::sync::Mutex<Option<http2::SendRequest<Upload>>>,
}

enum Sender {
    Http1(http1::SendRequest<Upload>),
    Http2(http2::SendRequest<Upload>),
}

/// Why there is no response.
pub(super) struct NoResponse {
    /// It holds nothing of the request.
    pub(super) cause: String,
    /// The upstream reset this stream alone.
    pub(super) reset: Option<h2::Reason>,
}

impl Forwarder {
    /// `on_sent` is called once the request may take effect.
    pub(super) async fn send(
        &self,
        port: &Port,
        mut request: Box<Request<Upload>>,
        on_sent: impl Fn(),
    ) -> Result<Response<Incoming>, NoResponse> {
        let wants_http2 = request.version() == Version::HTTP_2;
        loop {
            let (sender, reused) = match self.idle() {
                Some(idle) => (Sender::Http1(idle), true),
                None => Box::pin(self.open(port, wants_http2)).await.map_err(|cause| {
                    NoResponse { cause: format!("upstream unreachable: {cause}"), reset: None }
                })?,
            };
            address(&mut request, port, matches!(sender, Sender::Http2(_)));
            on_sent();
            let outcome = match sender {
                Sender::Http1(mut sender) => sender
                    .try_send_request(*request)
                    .await
                    .inspect(|_| lock(&self.http1).push(sender)),
                Sender::Http2(mut sender) => sender.try_send_request(*request).await,
            };
            match outcome {
                Ok(response) => return Ok(response),
                // The upstream had closed the idle connection, and not a byte was sent on it.
                Err(mut error) => match error.take_message() {
                    Some(unsent) if reused => *request = unsent,
                    _ => return Err(no_response(&error.into_error())),
                },
            }
        }
    }

    /// Also says whether the connection has been used before.
    async fn open(&self, port: &Port, wants_http2: bool) -> io::Result<(Sender, bool)> {
        if !wants_http2 {
            return Ok((connect(port, false).await?, false));
        }
        let mut shared = self.http2.lock().await;
        if let Some(open) = shared.as_ref().filter(|sender| !sender.is_closed()) {
            return Ok((Sender::Http2(open.clone()), true));
        }
        let sender = connect(port, true).await?;
        if let Sender::Http2(sender) = &sender {
            *shared = Some(sender.clone());
        }
        Ok((sender, false))
    }

    fn idle(&self) -> Option<http1::SendRequest<Upload>> {
        let mut senders = lock(&self.http1);
        senders.retain(|sender| !sender.is_closed());
        let index = senders.iter().position(http1::SendRequest::is_ready)?;
        Some(senders.swap_remove(index))
    }
}

fn no_response(error: &hyper::Error) -> NoResponse {
    let reset = error.source().and_then(|source| source.downcast_ref::<h2::Error>());
    let reset = reset.filter(|error| error.is_reset()).and_then(h2::Error::reason);
    NoResponse { cause: describe(error), reset }
}

pub(super) fn describe(error: &hyper::Error) -> String {
    let source = error.source();
    let io = source.and_then(|source| source.downcast_ref::<io::Error>());
    let http2 = source.and_then(|source| source.downcast_ref::<h2::Error>()?.reason());
    let cause = io.map(|io| io.kind().to_string()).or(http2.map(|reason| format!("{reason:?}")));
    format!("upstream broke off: {}", cause.unwrap_or_else(|| error.to_string()))
}

pub(super) async fn dial(upstream: &Upstream) -> io::Result<TcpStream> {
    let socket =
        TcpStream::connect((upstream.host.as_str(), upstream.port)).await.map_err(without_code)?;
    socket.set_nodelay(true)?;
    Ok(socket)
}

async fn connect(port: &Port, wants_http2: bool) -> io::Result<Sender> {
    let upstream = &port.route.upstream;
    let socket = dial(upstream).await?;
    let Some(tls) = &port.route.tls else { return handshake(port, socket, wants_http2).await };
    let offer = if wants_http2 { Alpn::Either } else { Alpn::Http1 };
    let secured = tls.connect(&upstream.host, socket, offer).await?;
    handshake(port, secured.stream, secured.http2).await
}

/// The number of an OS error differs between systems and says nothing more.
fn without_code(error: io::Error) -> io::Error {
    if error.raw_os_error().is_some() { error.kind().into() } else { error }
}

/// A connection's errors reach whoever waits for a response or reads a body.
async fn handshake(
    port: &Port,
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    is_http2: bool,
) -> io::Result<Sender> {
    let stream = TokioIo::new(stream);
    if is_http2 {
        let mut builder = http2::Builder::new(Spawner(Arc::clone(&port.recorder)));
        builder
            .max_header_list_size(LARGEST_HTTP2_HEAD)
            .initial_connection_window_size(HTTP2_CONNECTION_WINDOW);
        let (sender, connection) = builder.handshake(stream).await.map_err(io::Error::other)?;
        spawn(&port.recorder, async move { _ = connection.await });
        return Ok(Sender::Http2(sender));
    }
    let mut builder = http1::Builder::new();
    builder.preserve_header_case(true).max_headers(MOST_HEADERS);
    let (sender, connection) = builder.handshake(stream).await.map_err(io::Error::other)?;
    spawn(&port.recorder, async move { _ = connection.with_upgrades().await });
    Ok(Sender::Http1(sender))
}

#[cfg(all(test, feature = "tls"))]
mod tests {
    use std::convert::Infallible;

    use http_body_util::{BodyExt, Full};
    use hyper::server::conn::{http1, http2};
    use hyper_util::rt::TokioExecutor;
    use tokio_rustls::TlsAcceptor;
    use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
    use tokio_rustls::rustls::{ServerConfig, crypto};

    use super::*;
    use crate::prelude::{Dependency, Expect, Experiment, Fault};

    /// Answers with what it was asked, and a trailer.
    async fn mirror(
        request: Request<Incoming>,
    ) -> Result<Response<impl hyper::body::Body<Data = bytes::Bytes, Error = Infallible>>, Infallible>
    {
        let cookies = request.headers().get_all("cookie").iter().count();
        let text = format!("{:?} {} {cookies}", request.version(), request.uri().path());
        let trailers = http::HeaderMap::from_iter([(http::header::ETAG, 7.into())]);
        let body = Full::from(text).with_trailers(std::future::ready(Some(Ok(trailers))));
        Ok(Response::new(body))
    }

    #[tokio::test]
    async fn http2_goes_over_tls_or_falls_back() -> anyhow::Result<()> {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        let ca_file = tempfile::NamedTempFile::new()?;
        std::fs::write(&ca_file, identity.cert.pem())?;
        for (protocol, heard) in [("h2", "HTTP/2.0 /v1/a 2"), ("http/1.1", "HTTP/1.1 /v1/a 1")] {
            let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
            #[allow(deprecated)]
            let provider = Arc::new(crypto::ring::default_provider());
            let mut config = ServerConfig::builder_with_provider(provider)
                .with_safe_default_protocol_versions()?
                .with_no_client_auth()
                .with_single_cert(vec![identity.cert.der().clone()], key.into())?;
            config.alpn_protocols = vec![protocol.into()];
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
            let url = format!("https://{}/v1", listener.local_addr()?);
            tokio::spawn(async move {
                let stream = TlsAcceptor::from(Arc::new(config)).accept(listener.accept().await?.0);
                let (stream, service) =
                    (TokioIo::new(stream.await?), hyper::service::service_fn(mirror));
                match protocol {
                    "h2" => {
                        http2::Builder::new(TokioExecutor::new())
                            .serve_connection(stream, service)
                            .await?
                    }
                    _ => http1::Builder::new().serve_connection(stream, service).await?,
                }
                anyhow::Ok(())
            });
            let secure = Dependency::new("api").upstream(url).ca_file(ca_file.path());
            let experiment =
                Experiment::new().dependency(secure).fault(Fault::http2_refused_stream());
            let session = experiment.expect(Expect::recovers()).start()?;
            // It retries a refused stream by itself.
            let client = reqwest::Client::builder().no_proxy().http2_prior_knowledge().build()?;
            let request = client.get(format!("{}/a", session.url())).header("cookie", "a=1");
            let reply =
                Response::from(request.header("cookie", "b=2").send().await?).collect().await?;
            assert_eq!(reply.trailers().is_some(), protocol == "h2");
            assert_eq!(reply.to_bytes(), heard);
            session.finish(()).assert();
        }
        Ok(())
    }
}
