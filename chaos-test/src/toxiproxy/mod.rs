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
use error::ApiError;
pub(crate) use registry::Registry;

#[derive(Clone, Copy)]
pub(crate) struct ServerSettings {
    /// What a proxy binds when its `listen` names no host.
    pub(crate) default_host: IpAddr,
    pub(crate) seed: u64,
    /// Told of each proxy that can be reached from other machines.
    pub(crate) warn: fn(&str),
}

pub(crate) async fn serve(registry: Registry, listener: TcpListener) -> Infallible {
    let registry = Arc::new(Mutex::new(registry));
    loop {
        let (socket, registry) = (accept_from(|| listener.accept()).await, Arc::clone(&registry));
        let service = service_fn(move |request| {
            // In a task of its own, so that a client that leaves cannot stop a change halfway.
            tokio::spawn(api::answer(Arc::clone(&registry), request))
        });
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).half_close(true);
        tokio::spawn(builder.serve_connection(TokioIo::new(socket), service));
    }
}
