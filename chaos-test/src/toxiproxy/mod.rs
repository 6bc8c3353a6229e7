//! Toxiproxy's HTTP API, over the connection faults of `proxy::link`.

mod address;
mod api;
mod error;
mod fields;
mod proxy;
mod registry;
mod relay;
mod runtime_pool;
mod toxic;
mod toxics;

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::sync::Mutex;

use crate::proxy::link::accept_from;
pub(crate) use error::ApiError;
use registry::Registry;

#[derive(Clone, Copy)]
pub(crate) struct ServerSettings {
    /// What a proxy binds when its `listen` names no host.
    pub(crate) default_host: IpAddr,
    pub(crate) seed: u64,
    /// Told of each proxy that can be reached from other machines.
    pub(crate) warn: fn(&str),
}

pub(crate) struct ApiServer(Arc<Mutex<Registry>>);

impl ApiServer {
    pub(crate) fn new(settings: ServerSettings) -> Self {
        Self(Arc::new(Mutex::new(Registry::new(settings))))
    }

    /// Creates the proxies of a `/populate` body.
    pub(crate) async fn populate(&self, json: &[u8]) -> Result<(), ApiError> {
        let specs = proxy::ProxySpec::list(json)?;
        self.0.lock().await.populate(specs, &mut Vec::new()).await
    }

    pub(crate) async fn serve(self, listener: TcpListener) -> Infallible {
        loop {
            let (socket, registry) = (accept_from(|| listener.accept()).await, Arc::clone(&self.0));
            let service = service_fn(move |request| {
                // In a task of its own, so that a client that leaves cannot stop a change halfway.
                tokio::spawn(api::answer(Arc::clone(&registry), request))
            });
            let mut builder = http1::Builder::new();
            builder.timer(TokioTimer::new()).half_close(true);
            tokio::spawn(builder.serve_connection(TokioIo::new(socket), service));
        }
    }
}
