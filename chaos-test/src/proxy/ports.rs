//! Ports that outlive a run, so that a URL which a workload has cached stays good.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use socket2::SockRef;
use tokio::net::{TcpListener, TcpSocket};

use super::link;
use super::listener::ANY_PORT;
use crate::lock::lock;
use crate::network::Network;

/// One for each dependency, by index. They serve one run at a time.
#[derive(Default)]
pub(crate) struct KeptPorts(Mutex<BTreeMap<usize, Port>>);

struct Port {
    address: SocketAddr,
    /// Bound and not listening, so that the port is handed to no one else between two runs.
    holder: Option<TcpSocket>,
}

impl KeptPorts {
    /// Listens where the last run did. If that port is lost, the run gets another.
    pub(super) fn listen(&self, dependency: usize) -> io::Result<TcpListener> {
        let mut ports = lock(&self.0);
        if let Some(Ok(listener)) = ports.get_mut(&dependency).map(Port::listen) {
            return Ok(listener);
        }
        let holder = link::bind(&Network::default(), ANY_PORT)?;
        let mut port = Port { address: holder.local_addr()?, holder: Some(holder) };
        let listener = port.listen()?;
        ports.insert(dependency, port);
        Ok(listener)
    }

    /// Waits that long for a connection to any of them. To be called between runs.
    pub(crate) fn are_called_within(&self, limit: Duration) -> bool {
        const POLL: Duration = Duration::from_millis(1);
        let listen = |port: &Port| {
            let socket = link::bind(&Network::default(), port.address).ok()?;
            SockRef::from(&socket).listen(1).ok().map(|()| socket)
        };
        let sockets: Vec<_> = lock(&self.0).values().filter_map(listen).collect();
        let deadline = Instant::now() + limit;
        while !sockets.is_empty() && Instant::now() < deadline {
            thread::sleep(POLL);
            if sockets.iter().any(|socket| SockRef::from(socket).accept().is_ok()) {
                return true;
            }
        }
        false
    }

    /// Gives the next run new ports.
    pub(crate) fn give_up(&self) {
        lock(&self.0).clear();
    }
}

impl Port {
    fn listen(&mut self) -> io::Result<TcpListener> {
        // Not every system lets a listener share its port with the holder.
        link::listen(self.address).or_else(|_| {
            self.holder = None;
            link::listen(self.address)
        })
    }
}
