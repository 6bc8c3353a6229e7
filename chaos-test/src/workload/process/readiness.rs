//! Asks a server that the harness started whether it is ready.

use std::error::Error;
use std::net::Ipv4Addr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use http::Request;
use http::header::{AUTHORIZATION, CONNECTION, HOST};
use http_body_util::Empty;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use crate::network::Network;
use crate::plan::Upstream;
use crate::tls::{Alpn, Tls};

const NOT_IN_A_URI: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

/// With or without TLS, so that hyper's client is compiled once for both.
trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send> Stream for S {}

pub(super) async fn connect(network: &Network, upstream: &Upstream) -> Option<TcpStream> {
    let socket = if network.is_confined() {
        let address = (Ipv4Addr::LOCALHOST, upstream.port).into();
        network.socket(address).ok()?.connect(address).await
    } else {
        TcpStream::connect((upstream.host.as_str(), upstream.port)).await
    };
    // Connecting to a closed port of the ephemeral range can connect a socket to itself.
    socket.ok().filter(|socket| socket.local_addr().ok() != socket.peer_addr().ok())
}

/// The error says why it is not ready, as a clause for the report.
pub(super) async fn probe(
    network: &Network,
    upstream: &Upstream,
    path: Option<&str>,
    tls: Option<&Tls>,
) -> Result<(), String> {
    let socket = connect(network, upstream).await.ok_or("nothing accepts connections there")?;
    let Some(path) = path else { return Ok(()) };
    let status = async {
        let stream: Box<dyn Stream> = match tls {
            Some(tls) => Box::new(tls.connect(&upstream.host, socket, Alpn::Http1).await?.stream),
            None => Box::new(socket),
        };
        get(stream, upstream, path).await
    };
    match status.await {
        Ok(200..400) => Ok(()),
        Ok(status) => Err(format!("its readiness path answers {status}")),
        Err(cause) => Err(format!("the readiness request failed: {cause}")),
    }
}

async fn get(
    stream: Box<dyn Stream>,
    upstream: &Upstream,
    path: &str,
) -> Result<u16, Box<dyn Error + Send + Sync>> {
    let uri = format!("{}{}", upstream.base_path, utf8_percent_encode(path, NOT_IN_A_URI));
    let mut request =
        Request::get(uri).header(HOST, upstream.authority()).header(CONNECTION, "close");
    if let Some(credentials) = &upstream.credentials {
        request = request.header(AUTHORIZATION, format!("Basic {}", STANDARD.encode(credentials)));
    }
    let request = request.body(Empty::<Bytes>::new())?;
    let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    Ok(sender.send_request(request).await?.status().as_u16())
}
