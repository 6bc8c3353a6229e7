//! The network that a run's programs see: the machine's, or one that holds only loopback.

#[cfg_attr(not(target_os = "linux"), path = "absent.rs")]
mod namespace;
#[cfg(unix)]
pub(crate) mod passing;
#[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), allow(dead_code))]
pub(crate) mod socket_list;

use std::net::SocketAddr;
use std::process::Command;
use std::sync::Arc;
use std::{fs, io};

use namespace::Namespace;
use tokio::net::TcpSocket;

/// The machine's own, by default.
#[derive(Clone, Default)]
pub(crate) struct Network(Option<Arc<Namespace>>);

impl Network {
    /// A new one, with nothing in it yet.
    pub(crate) fn confined() -> io::Result<Self> {
        Ok(Self(Some(Arc::new(Namespace::new()?))))
    }

    pub(crate) fn is_confined(&self) -> bool {
        self.0.is_some()
    }

    /// One that can listen at, or connect to, that address of this network.
    pub(crate) fn socket(&self, address: SocketAddr) -> io::Result<TcpSocket> {
        match &self.0 {
            Some(namespace) => namespace.ipv4_socket(),
            None if address.is_ipv4() => TcpSocket::new_v4(),
            None => TcpSocket::new_v6(),
        }
    }

    /// Has the command start in this network.
    pub(crate) fn admit(&self, command: &mut Command) {
        if let Some(namespace) = &self.0 {
            namespace.admit(command);
        }
    }

    /// Linux's lists of its TCP sockets. There are none on other systems.
    pub(crate) fn socket_tables(&self) -> Vec<String> {
        match &self.0 {
            Some(namespace) => namespace.socket_tables(),
            None => {
                ["/proc/net/tcp", "/proc/net/tcp6"].iter().flat_map(fs::read_to_string).collect()
            }
        }
    }
}
