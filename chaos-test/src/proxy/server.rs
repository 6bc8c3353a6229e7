//! One run's proxy, as the run sees it.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use super::connections::OpenConnections;
use super::context::{ProxyContext, Way};
use super::entrance::Entrances;
use super::forward::ForwardProxy;
use super::hosts::Hosts;
use super::listener::{ANY_PORT, PausableListener};
use super::peers::Peers;
use super::tasks::spawn;
use super::{CallError, KeptPorts, Recorder, Route, call, http, link, tcp};
use crate::lock::lock;
use crate::plan::{Rule, Transport};
use crate::tls::Authority;

/// A run's own network has every port free, so each run's proxies get the same ones.
const FIRST_CONFINED_PORT: u16 = 20_100;

pub(crate) struct Proxy {
    pub(crate) recorder: Arc<Recorder>,
    connections: Arc<OpenConnections>,
    entrances: Entrances,
    hosts: Mutex<Hosts>,
    forward_port: OnceLock<Weak<PausableListener>>,
    running_calls: Peers,
}

impl Proxy {
    pub(crate) fn new(recorder: Arc<Recorder>) -> Self {
        let connections = OpenConnections::new(Arc::clone(&recorder));
        Self {
            recorder,
            connections,
            entrances: Entrances::default(),
            hosts: Mutex::default(),
            forward_port: OnceLock::new(),
            running_calls: Peers::default(),
        }
    }

    /// Listens on a kept or a free loopback port. `index` tells it from the run's others.
    fn bind(&self, index: usize, kept: Option<&KeptPorts>) -> io::Result<Arc<PausableListener>> {
        let network = &self.recorder.network;
        let listener = match kept {
            _ if network.is_confined() => {
                let address = SocketAddr::new(ANY_PORT.ip(), FIRST_CONFINED_PORT + index as u16);
                link::bind(network, address)?.listen(link::BACKLOG)?
            }
            Some(ports) => ports.listen(index)?,
            None => link::listen(ANY_PORT)?,
        };
        Ok(Arc::new(PausableListener::new(listener)?))
    }

    /// Serves one dependency on a port of its own, while the current runtime lives.
    pub(crate) fn listen(&self, route: Route, kept: Option<&KeptPorts>) -> io::Result<SocketAddr> {
        let listener = self.bind(route.dependency, kept)?;
        let (address, recorder) = (listener.address, Arc::clone(&self.recorder));
        self.connections.add_listener(route.dependency, &listener);
        let transport = recorder.plan.dependencies[route.dependency].transport;
        if route.dependency == 0 {
            super::lag::watch(&recorder);
        }
        let connections = Arc::clone(&self.connections);
        if let Some(entrance) = route.entrance(address).filter(|_| transport == Transport::Http) {
            recorder.lock().note_base_path(route.dependency, &entrance.upstream.base_path);
            self.entrances.add(entrance);
        }
        let (entrances, route) = (self.entrances.clone(), Arc::new(route));
        if transport == Transport::Http {
            lock(&self.hosts).0.push((address, Arc::clone(&route)));
        }
        let context =
            Arc::new(ProxyContext { recorder, connections, entrances, route, way: Way::OwnPort });
        spawn(&self.recorder, async move {
            loop {
                let socket = listener.accept(&context.recorder).await;
                match transport {
                    Transport::Tcp => spawn(&context.recorder, tcp::serve(&context, socket)),
                    Transport::Http => {
                        spawn(&context.recorder, http::serve(&context, Box::new(socket)))
                    }
                    Transport::Stdio => unreachable!("a stdio dependency has no port"),
                }
            }
        });
        Ok(address)
    }

    /// Serves the hosts of the dependencies that listen already. With no authority, only plain HTTP.
    pub(crate) fn intercept(
        &self,
        authority: Option<Arc<Authority>>,
        kept: Option<&KeptPorts>,
    ) -> io::Result<SocketAddr> {
        let listener = self.bind(self.recorder.plan.dependencies.len(), kept)?;
        let address = listener.address;
        self.forward_port.get_or_init(|| Arc::downgrade(&listener));
        let forward = Arc::new(ForwardProxy {
            recorder: Arc::clone(&self.recorder),
            connections: Arc::clone(&self.connections),
            entrances: self.entrances.clone(),
            hosts: Arc::new(lock(&self.hosts).clone()),
            authority,
        });
        spawn(&self.recorder, async move {
            loop {
                let socket = listener.accept(&forward.recorder).await;
                spawn(&forward.recorder, Arc::clone(&forward).serve(socket));
            }
        });
        Ok(address)
    }

    /// Stops listening, even if a thread that is stuck keeps the runtime alive.
    pub(crate) fn stop_listening(&self) {
        self.connections.release_ports();
        if let Some(port) = self.forward_port.get().and_then(Weak::upgrade) {
            port.release_port();
        }
    }

    /// Gives the rule's index, unless the run is over. It applies to open connections too.
    pub(crate) fn switch_on(&self, rule: Rule) -> Option<usize> {
        self.connections.switch_on(rule)
    }

    pub(crate) fn switch_off(&self, rule: usize) {
        self.connections.switch_off(rule);
    }

    pub(crate) async fn call<T, E>(
        &self,
        name: &str,
        future: impl Future<Output = Result<T, E>>,
    ) -> Result<T, CallError<E>> {
        let _running = self.running_calls.join();
        call::run(&self.recorder, name, self.running_calls.count(), future).await
    }
}
