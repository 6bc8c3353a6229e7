//! One run's proxy, as the run sees it.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use super::connections::OpenConnections;
use super::context::ProxyContext;
use super::entrance::Entrances;
use super::listener::{ANY_PORT, PausableListener};
use super::peers::Peers;
use super::tasks::spawn;
use super::{CallError, KeptPorts, Recorder, Route, call, http, link, tcp};
use crate::plan::{Rule, Transport};

pub(crate) struct Proxy {
    pub(crate) recorder: Arc<Recorder>,
    connections: Arc<OpenConnections>,
    entrances: Entrances,
    running_calls: Peers,
}

impl Proxy {
    pub(crate) fn new(recorder: Arc<Recorder>) -> Self {
        let connections = OpenConnections::new(Arc::clone(&recorder));
        Self {
            recorder,
            connections,
            entrances: Entrances::default(),
            running_calls: Peers::default(),
        }
    }

    /// Listens on a kept or a free loopback port, and serves it while the current runtime lives.
    pub(crate) fn listen(&self, route: Route, kept: Option<&KeptPorts>) -> io::Result<SocketAddr> {
        let listener = match kept {
            Some(ports) => ports.listen(route.dependency)?,
            None => link::listen(ANY_PORT)?,
        };
        let listener = Arc::new(PausableListener::new(listener)?);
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
        let context = Arc::new(ProxyContext { recorder, connections, entrances, route });
        spawn(&self.recorder, async move {
            loop {
                let socket = listener.accept(&context.recorder).await;
                match transport {
                    Transport::Tcp => spawn(&context.recorder, tcp::serve(&context, socket)),
                    Transport::Http => spawn(&context.recorder, http::serve(&context, socket)),
                    Transport::Stdio => unreachable!("a stdio dependency has no port"),
                }
            }
        });
        Ok(address)
    }

    /// Stops listening, even if a thread that is stuck keeps the runtime alive.
    pub(crate) fn stop_listening(&self) {
        self.connections.release_ports();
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
