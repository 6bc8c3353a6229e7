//! The connections of one proxy, and the toxics on each.

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use chacha20::ChaCha8Rng;
use chacha20::rand_core::{Rng, SeedableRng};
use sha2::{Digest, Sha256};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, JoinSet};

use super::toxic::Toxic;
use super::{Failure, address, crew};
use crate::plan::Direction;
use crate::proxy::link::{self, Attachment, Changes, Controls, Endpoint, Link};

/// A proxy's toxics, kept in step with its open connections.
#[derive(Clone)]
pub(super) struct Toxics(Arc<Mutex<State>>);

struct State {
    /// Has taken in the seed and the proxy's name.
    seed: Sha256,
    toxics: BTreeMap<usize, Toxic>,
    toxics_added: usize,
    connections: BTreeMap<u64, Controls>,
    connections_accepted: u64,
}

impl Toxics {
    pub(super) fn new(seed: u64, proxy: &str) -> Self {
        Self(Arc::new(Mutex::new(State {
            seed: Sha256::new()
                .chain_update(seed.to_le_bytes())
                .chain_update(Sha256::digest(proxy)),
            toxics: BTreeMap::new(),
            toxics_added: 0,
            connections: BTreeMap::new(),
            connections_accepted: 0,
        })))
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Upstream toxics first, then oldest first.
    pub(super) fn list(&self) -> Vec<Toxic> {
        let mut toxics: Vec<_> = self.lock().toxics.values().cloned().collect();
        toxics.sort_by_key(|toxic| toxic.direction == Direction::Downstream);
        toxics
    }

    pub(super) fn get(&self, name: &str) -> Result<Toxic, Failure> {
        let state = self.lock();
        Ok(state.toxics[&state.id_of(name)?].clone())
    }

    /// Adds the toxic, or replaces the one of that name.
    pub(super) fn put(&self, toxic: Toxic) {
        let mut state = self.lock();
        let id = state.id_of(&toxic.name).unwrap_or_else(|_| {
            state.toxics_added += 1;
            state.toxics_added
        });
        state.toxics.insert(id, toxic);
        state.connections.keys().for_each(|connection| state.apply(id, *connection));
    }

    pub(super) fn remove(&self, name: &str) -> Result<(), Failure> {
        let mut state = self.lock();
        let id = state.id_of(name)?;
        state.remove(id);
        Ok(())
    }

    pub(super) fn clear(&self) {
        let mut state = self.lock();
        while let Some(&id) = state.toxics.keys().next() {
            state.remove(id);
        }
    }

    fn connect(&self) -> (Registration, Changes) {
        let (controls, changes) = link::controls();
        let mut state = self.lock();
        state.connections_accepted += 1;
        let connection = state.connections_accepted;
        state.connections.insert(connection, controls);
        state.toxics.keys().for_each(|id| state.apply(*id, connection));
        (Registration { toxics: self.clone(), connection }, changes)
    }
}

impl State {
    fn id_of(&self, name: &str) -> Result<usize, Failure> {
        let found = self.toxics.iter().find(|(_, toxic)| toxic.name == name);
        found.map(|(id, _)| *id).ok_or_else(|| Failure::not_found("toxic"))
    }

    /// Its chances follow from the seed, the two names and the connection's number alone.
    fn apply(&self, id: usize, connection: u64) {
        let (toxic, controls) = (&self.toxics[&id], &self.connections[&connection]);
        let seed = self.seed.clone().chain_update(connection.to_le_bytes());
        let mut random = ChaCha8Rng::from_seed(seed.chain_update(&toxic.name).finalize().into());
        let roll = f64::from(random.next_u32()) / (f64::from(u32::MAX) + 1.0);
        let (direction, seed) = (toxic.direction, random.next_u64());
        match toxic.fault.filter(|_| roll < toxic.toxicity) {
            Some(fault) => controls.attach(Attachment { id, fault, direction, seed }),
            None => controls.detach(id),
        }
    }

    fn remove(&mut self, id: usize) {
        self.toxics.remove(&id);
        self.connections.values().for_each(|controls| controls.detach(id));
    }
}

struct Registration {
    toxics: Toxics,
    connection: u64,
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.toxics.lock().connections.remove(&self.connection);
    }
}

/// A listening port and its connections.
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
                        let carry = carry(client, Arc::clone(&upstream), toxics.connect());
                        connections.spawn_on(carry, &crew::next());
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

async fn carry(client: TcpStream, upstream: Arc<str>, registered: (Registration, Changes)) {
    let (_registration, changes) = registered;
    // The socket must report to the loop that this task is on.
    let Ok(mut client) = client.into_std().and_then(TcpStream::from_std) else { return };
    let Ok(server) = dial(&upstream, &client).await else { return client.reset_on_drop() };
    let mut link = Link::new(client, server, changes);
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
