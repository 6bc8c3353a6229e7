//! Listening sockets.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket, TcpStream};

use crate::network::Network;

/// A pool may open all its connections at once, and one that finds the queue full waits a second.
pub(crate) const BACKLOG: u32 = 4096;
const ACCEPT_PAUSE: Duration = Duration::from_millis(10);

pub(crate) fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    bind(&Network::default(), address)?.listen(BACKLOG)
}

pub(crate) fn bind(network: &Network, address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = network.socket(address)?;
    // On Windows this option would take over a port that is in use.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    Ok(socket)
}

/// The next connection. It outlasts errors, such as a lack of file descriptors.
pub(crate) async fn accept_from<F>(accept: impl Fn() -> F) -> TcpStream
where
    F: Future<Output = io::Result<(TcpStream, SocketAddr)>>,
{
    loop {
        match accept().await {
            Ok((socket, _)) => {
                // It fails only on a dead socket, which the first read will show.
                _ = socket.set_nodelay(true);
                return socket;
            }
            Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
        }
    }
}
