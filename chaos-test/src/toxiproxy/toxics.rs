//! A proxy's toxics, kept in step with its open connections.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use sha2::{Digest, Sha256};

use super::ApiError;
use super::toxic::Toxic;
use crate::lock::lock;
use crate::plan::Direction;
use crate::proxy::link::{self, Attachment, Changes, Controls};

#[derive(Clone)]
pub(super) struct Toxics(Arc<Mutex<ToxicsState>>);

#[derive(Default)]
struct ToxicsState {
    /// A hash that has been fed the server's seed and the proxy's name.
    seed: Sha256,
    toxics: BTreeMap<usize, Toxic>,
    toxics_added: usize,
    connections: BTreeMap<u64, Controls>,
    connections_accepted: u64,
}

impl Toxics {
    pub(super) fn new(seed: u64, proxy: &str) -> Self {
        let seed = Sha256::new_with_prefix(seed.to_le_bytes()).chain_update(Sha256::digest(proxy));
        Self(Arc::new(Mutex::new(ToxicsState { seed, ..ToxicsState::default() })))
    }

    fn lock(&self) -> MutexGuard<'_, ToxicsState> {
        lock(&self.0)
    }

    /// Upstream toxics first, then oldest first.
    pub(super) fn list(&self) -> Vec<Toxic> {
        let mut toxics: Vec<_> = self.lock().toxics.values().cloned().collect();
        toxics.sort_by_key(|toxic| toxic.direction == Direction::Downstream);
        toxics
    }

    pub(super) fn get(&self, name: &str) -> Result<Toxic, ApiError> {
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
        for connection in state.connections.keys() {
            state.apply(id, *connection);
        }
    }

    pub(super) fn remove(&self, name: &str) -> Result<(), ApiError> {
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

    pub(super) fn register(&self) -> (Registration, Changes) {
        let (controls, changes) = link::controls();
        let mut state = self.lock();
        state.connections_accepted += 1;
        let connection = state.connections_accepted;
        state.connections.insert(connection, controls);
        for id in state.toxics.keys() {
            state.apply(*id, connection);
        }
        (Registration { toxics: self.clone(), connection }, changes)
    }
}

impl ToxicsState {
    fn id_of(&self, name: &str) -> Result<usize, ApiError> {
        let found = self.toxics.iter().find(|(_, toxic)| toxic.name == name);
        found.map(|(id, _)| *id).ok_or_else(|| ApiError::not_found("toxic"))
    }

    /// Attaches or detaches a toxic. The draw depends only on the seed, the proxy's and the toxic's
    /// names and the connection's number, so that a run can be repeated.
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
        for controls in self.connections.values() {
            controls.detach(id);
        }
    }
}

/// Until it is dropped, the connection is told of each change to the toxics.
pub(super) struct Registration {
    toxics: Toxics,
    connection: u64,
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.toxics.lock().connections.remove(&self.connection);
    }
}
