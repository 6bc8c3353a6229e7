//! Asks a managed dependency whether it is ready.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use http::header::{AUTHORIZATION, CONNECTION, HOST};
use http::{Request, StatusCode};
use http_body_util::Empty;
use hyper_util::rt::TokioIo;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use crate::plan::Upstream;
use crate::tls::{Alpn, Tls};

const NOT_IN_A_URI: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

/// What the latest probe of a dependency found.
pub(super) enum NotReady {
    Closed,
    Silent,
    Status(StatusCode),
    Broken(String),
}

impl NotReady {
    fn broken(cause: impl fmt::Display) -> Self {
        Self::Broken(cause.to_string())
    }
}

impl fmt::Display for NotReady {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Closed => f.write_str("nothing accepts connections there"),
            Self::Silent => f.write_str("it does not answer"),
            Self::Status(status) => write!(f, "its readiness path answers {}", status.as_u16()),
            Self::Broken(cause) => write!(f, "the readiness request failed: {cause}"),
        }
    }
}

pub(super) async fn connect(upstream: &Upstream) -> Result<TcpStream, NotReady> {
    let socket = TcpStream::connect((upstream.host.as_str(), upstream.port)).await;
    // Connecting to a closed port of the ephemeral range can connect a socket to itself.
    let socket = socket.ok().filter(|socket| socket.local_addr().ok() != socket.peer_addr().ok());
    socket.ok_or(NotReady::Closed)
}

pub(super) async fn probe(
    upstream: &Upstream,
    path: Option<&str>,
    tls: Option<&Tls>,
) -> Result<(), NotReady> {
    let socket = connect(upstream).await?;
    let Some(path) = path else { return Ok(()) };
    let status = match tls {
        Some(tls) => {
            let connection = tls.connect(&upstream.host, socket, Alpn::Http1).await;
            get(connection.map_err(NotReady::broken)?.stream, upstream, path).await?
        }
        None => get(socket, upstream, path).await?,
    };
    if (200..400).contains(&status.as_u16()) { Ok(()) } else { Err(NotReady::Status(status)) }
}

async fn get(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    upstream: &Upstream,
    path: &str,
) -> Result<StatusCode, NotReady> {
    let uri = format!("{}{}", upstream.base_path, utf8_percent_encode(path, NOT_IN_A_URI));
    let mut request =
        Request::get(uri).header(HOST, upstream.authority()).header(CONNECTION, "close");
    if let Some(credentials) = &upstream.credentials {
        request = request.header(AUTHORIZATION, format!("Basic {}", STANDARD.encode(credentials)));
    }
    let request = request.body(Empty::<Bytes>::new()).map_err(NotReady::broken)?;
    let handshake = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await;
    let (mut sender, connection) = handshake.map_err(NotReady::broken)?;
    tokio::spawn(connection);
    Ok(sender.send_request(request).await.map_err(NotReady::broken)?.status())
}
