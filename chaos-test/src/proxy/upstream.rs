//! Sends requests on. It never retries: that would be a retry that the client did not make.

use std::error::Error as _;
use std::io;
use std::sync::{Mutex, PoisonError};

use http::{Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::listener::{Port, spawn};
use super::tls::Alpn;
use super::upload::Upload;

const MOST_HEADERS: usize = 1000;

/// One client connection's own connection to the upstream, opened when it is first needed.
#[derive(Default)]
pub(super) struct Forwarder {
    idle: Mutex<Option<SendRequest<Upload>>>,
}

impl Forwarder {
    /// `on_sent` is called once the request may take effect. An error's text holds nothing of it.
    pub(super) async fn send(
        &self,
        port: &Port,
        mut request: Request<Upload>,
        on_sent: impl Fn(),
    ) -> Result<Response<Incoming>, String> {
        let mut idle = self
            .idle
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
            .filter(SendRequest::is_ready);
        loop {
            let reused = idle.is_some();
            let mut sender = match idle.take() {
                Some(sender) => sender,
                None => {
                    connect(port).await.map_err(|cause| format!("upstream unreachable: {cause}"))?
                }
            };
            on_sent();
            match sender.try_send_request(request).await {
                Ok(response) => {
                    *self.idle.lock().unwrap_or_else(PoisonError::into_inner) = Some(sender);
                    return Ok(response);
                }
                // The upstream had closed the idle connection, and not a byte was sent on it.
                Err(mut error) => match error.take_message() {
                    Some(unsent) if reused => request = unsent,
                    _ => return Err(describe(&error.into_error())),
                },
            }
        }
    }
}

pub(super) fn describe(error: &hyper::Error) -> String {
    let cause = error.source().and_then(|source| source.downcast_ref::<io::Error>());
    format!(
        "upstream broke off: {}",
        cause.map_or_else(|| error.to_string(), |cause| cause.kind().to_string())
    )
}

async fn connect(port: &Port) -> io::Result<SendRequest<Upload>> {
    let upstream = &port.route.upstream;
    let socket =
        TcpStream::connect((upstream.host.as_str(), upstream.port)).await.map_err(without_code)?;
    socket.set_nodelay(true)?;
    match &port.route.tls {
        Some(tls) => {
            handshake(port, tls.connect(&upstream.host, socket, Alpn::Http1).await?.stream).await
        }
        None => handshake(port, socket).await,
    }
}

/// The number of an OS error differs between systems and says nothing more.
fn without_code(error: io::Error) -> io::Error {
    if error.raw_os_error().is_some() { error.kind().into() } else { error }
}

async fn handshake(
    port: &Port,
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> io::Result<SendRequest<Upload>> {
    let mut builder = http1::Builder::new();
    builder.preserve_header_case(true).max_headers(MOST_HEADERS);
    let (sender, connection) =
        builder.handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
    // Its errors reach whoever waits for the response or reads its body.
    spawn(&port.recorder, async move { _ = connection.await });
    Ok(sender)
}
