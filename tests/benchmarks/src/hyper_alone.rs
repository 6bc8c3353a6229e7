//! The least that a proxy on hyper and one thread can do: it forwards, and looks at nothing.

use std::cell::RefCell;
use std::net::{Ipv4Addr, TcpListener};

use hyper::service::service_fn;
use hyper::{client, server};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::task::{LocalSet, spawn_local};

/// Serves until the process ends, and gives its port.
pub fn start(upstream: u16) -> u16 {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = listener.local_addr().unwrap().port();
    listener.set_nonblocking(true).unwrap();
    std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        LocalSet::new().block_on(&runtime, async {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            while let Ok((client, _)) = listener.accept().await {
                spawn_local(forward(client, upstream));
            }
        });
    });
    port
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
