//! The least that a proxy on hyper and one thread can do: it forwards, and looks at nothing.

use std::cell::RefCell;
use std::net::{Ipv4Addr, TcpListener};

use hyper::service::service_fn;
use hyper::{client, server};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::task::{LocalSet, spawn_local};

/// Serves until it is dropped.
pub struct HyperAlone {
    pub port: u16,
    _running: oneshot::Sender<()>,
}

impl HyperAlone {
    pub fn start(upstream: u16) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let (port, (running, dropped)) =
            (listener.local_addr().unwrap().port(), oneshot::channel());
        listener.set_nonblocking(true).unwrap();
        let serve = async move {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            while let Ok((client, _)) = listener.accept().await {
                spawn_local(forward(client, upstream));
            }
        };
        std::thread::spawn(move || {
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
            let tasks = LocalSet::new();
            tasks.spawn_local(serve);
            _ = tasks.block_on(&runtime, dropped);
        });
        Self { port, _running: running }
    }
}

async fn forward(client: TcpStream, upstream: u16) -> anyhow::Result<()> {
    let upstream = TcpStream::connect((Ipv4Addr::LOCALHOST, upstream)).await?;
    client.set_nodelay(true)?;
    upstream.set_nodelay(true)?;
    let (sender, connection) = client::conn::http1::handshake(TokioIo::new(upstream)).await?;
    spawn_local(connection);
    let sender = RefCell::new(sender);
    let service = service_fn(|request| sender.borrow_mut().send_request(request));
    Ok(server::conn::http1::Builder::new().serve_connection(TokioIo::new(client), service).await?)
}
