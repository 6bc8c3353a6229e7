//! A proxy's listening port, and the connections that it relays to the upstream.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, JoinSet};

use super::toxics::{Registration, Toxics};
use super::{address, runtime_pool};
use crate::proxy::RunClock;
use crate::proxy::link::{self, Changes, Endpoint, Link};

pub(super) struct Relay {
    pub(super) address: SocketAddr,
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Relay {
    pub(super) fn start(listener: TcpListener, upstream: &str, toxics: Toxics) -> io::Result<Self> {
        let (address, upstream) = (listener.local_addr()?, Arc::<str>::from(upstream));
        let (stop, mut stopped) = oneshot::channel();
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                tokio::select! {
                    _ = &mut stopped => break,
                    Some(_) = connections.join_next() => {}
                    client = link::accept_from(|| listener.accept()) => {
                        let relayed = relay(client, Arc::clone(&upstream), toxics.register());
                        connections.spawn_on(relayed, &runtime_pool::next());
                    }
                }
            }
            drop(listener);
            connections.shutdown().await;
        });
        Ok(Self { address, stop, task })
    }

    /// Returns once the port is free and the connections are closed.
    pub(super) async fn stop(self) {
        drop(self.stop);
        _ = self.task.await;
    }
}

async fn relay(client: TcpStream, upstream: Arc<str>, registered: (Registration, Changes)) {
    let (_registration, changes) = registered;
    // Moves the socket from the runtime that accepted it to the one that runs this task.
    let Ok(mut client) = client.into_std().and_then(TcpStream::from_std) else { return };
    let Ok(server) = dial(&upstream, &client).await else { return client.reset_on_drop() };
    let mut link = Link::new(client, server, changes, RunClock::real());
    let ending = link.run(|_| {}).await;
    link.close(ending).await;
}

async fn dial(upstream: &str, client: &TcpStream) -> io::Result<TcpStream> {
    let mut addresses = address::resolve(upstream, Ipv4Addr::LOCALHOST.into()).await?;
    // A proxy that is its own upstream would take every file descriptor.
    let own = client.local_addr()?;
    addresses
        .retain(|to| to.port() != own.port() || to.ip() != own.ip() && !to.ip().is_unspecified());
    let server = TcpStream::connect(&addresses[..]).await?;
    server.set_nodelay(true)?;
    Ok(server)
}
