//! One client's connection, as its requests see it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::request_line::{LineScanner, RequestLine};
use super::state::SharedState;
use super::tunnel::Tunnel;
use crate::lock::lock;
use crate::proxy::backend::UpstreamPool;
use crate::proxy::context::ProxyContext;
use crate::proxy::peers::Peer;

/// What the requests on one client's connection share.
pub(super) struct Connection {
    pub(super) context: Arc<ProxyContext>,
    pub(super) state: SharedState,
    pub(super) pool: UpstreamPool,
    /// What the connection becomes after an upgrade.
    pub(super) tunnel: Mutex<Option<Tunnel>>,
    /// It finds nothing on HTTP/2.
    pub(super) scanner: Arc<Mutex<LineScanner>>,
    accepted: u64,
    used: AtomicBool,
    _peer: Peer,
}

impl Connection {
    pub(super) fn new(context: &Arc<ProxyContext>, state: SharedState) -> Arc<Self> {
        Arc::new(Self {
            context: Arc::clone(context),
            state,
            pool: UpstreamPool::default(),
            tunnel: Mutex::default(),
            scanner: Arc::default(),
            accepted: context.recorder.clock.now().tick,
            used: AtomicBool::new(false),
            _peer: context.route.peers.join(),
        })
    }

    /// The line of the request that hyper has just handed over or refused.
    pub(super) fn take_line(&self) -> Option<RequestLine> {
        lock(&self.scanner).lines.pop_front()
    }

    /// The tick at which it was accepted, for the first request to ask.
    pub(super) fn first_use(&self) -> Option<u64> {
        (!self.used.swap(true, Ordering::Relaxed)).then_some(self.accepted)
    }
}
