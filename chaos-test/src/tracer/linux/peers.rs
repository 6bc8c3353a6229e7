//! Who is at the other end of each program's sockets.
//!
//! A thread that waits for the proxy or for another traced program is idle. One that waits for anything
//! else only seems so, since its answer takes real time.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use libc::{c_long, pid_t};

use super::call::Call;
use super::descriptors::{self, Inode, inode};
use super::memory::{Memory, number};
use crate::network::Network;
use crate::network::socket_list::{SocketState, ports_of, sockets};

/// The calls that may give a socket an address, its own or a peer's.
pub(super) const ADDRESS_CALLS: [c_long; 5] =
    [libc::SYS_bind, libc::SYS_connect, libc::SYS_sendto, libc::SYS_sendmsg, libc::SYS_sendmmsg];

#[derive(Default)]
pub(super) struct Peers {
    /// Whether a real server may call a program back, on a port that the program has opened.
    expects_callers: bool,
    network: Network,
    /// The ports that programs have bound.
    served_ports: HashSet<u16>,
    /// Sockets that were bound to port 0, whose ports have yet to be looked up.
    unnamed: HashSet<Inode>,
    /// The network's TCP counters, when no bytes were last found under way.
    counters_when_quiet: Option<String>,
    /// The loopback ports of the harness and of the programs.
    own_ports: HashSet<u16>,
    /// The same for Unix sockets, or for the folders that hold them.
    own_paths: Vec<PathBuf>,
    /// The sockets whose other end is outside the run, each with the words for that end.
    outsiders: HashMap<Inode, String>,
}

enum Address {
    Ip(SocketAddr),
    Unix(PathBuf),
}

impl Peers {
    pub(super) fn new(network: Network, expects_callers: bool) -> Self {
        Self { network, expects_callers, ..Self::default() }
    }

    pub(super) fn add_own(&mut self, ports: &[u16], paths: &[PathBuf]) {
        self.own_ports.extend(ports);
        self.own_paths.extend_from_slice(paths);
    }

    /// Learns from one of [`ADDRESS_CALLS`] that is about to be made.
    pub(super) fn note_address(
        &mut self,
        thread: pid_t,
        call: Call,
        memory: &Memory,
    ) -> Option<()> {
        let (address, socket) = (Address::of(call, memory)?, inode(thread, call.int(0))?);
        if call.number == libc::SYS_bind {
            self.bound(socket, address);
            return Some(());
        }
        if !self.owns(&address) && !self.unnamed.is_empty() {
            let ports = ports_of(&self.network, &self.unnamed);
            self.served_ports.extend(&ports);
            self.own_ports.extend(ports);
        }
        self.unnamed.remove(&socket);
        match address {
            _ if self.owns(&address) => self.outsiders.remove(&socket),
            Address::Ip(address) => self.outsiders.insert(socket, address.to_string()),
            Address::Unix(path) => self.outsiders.insert(socket, path.display().to_string()),
        };
        Some(())
    }

    fn bound(&mut self, socket: Inode, address: Address) {
        let port = match address {
            Address::Unix(path) => return self.own_paths.push(path),
            Address::Ip(address) => address.port(),
        };
        // The service's port is known beforehand, and only the workload calls it.
        if self.expects_callers && !self.own_ports.contains(&port) {
            self.outsiders.insert(socket, "a caller on a port of its own".to_owned());
        } else if port == 0 {
            self.unnamed.insert(socket);
        } else {
            self.own_ports.insert(port);
            self.served_ports.insert(port);
        }
    }

    /// Whether the kernel may still have bytes to carry to or from a program's own server. It keeps a
    /// small write back until the one before is acknowledged, and both ends sleep meanwhile.
    pub(super) fn has_bytes_under_way(&mut self, thread: pid_t) -> bool {
        if self.served_ports.is_empty() {
            return false;
        }
        // The list of sockets takes milliseconds to read, and these counters do not.
        let counters = fs::read_to_string(format!("/proc/{thread}/net/snmp")).unwrap_or_default();
        let tcp = counters.lines().rfind(|line| line.starts_with("Tcp:")).map(str::to_owned);
        if tcp.is_some() && tcp == self.counters_when_quiet {
            return false;
        }
        let sending = sockets(&self.network, SocketState::Sending);
        let mut ports = sending.iter().flat_map(|(own, peer)| [own, peer]);
        let has_some = ports.any(|port| self.served_ports.contains(port));
        self.counters_when_quiet = tcp.filter(|_| !has_some);
        has_some
    }

    fn owns(&self, address: &Address) -> bool {
        match address {
            Address::Ip(address) => {
                let ip = address.ip().to_canonical();
                (ip.is_loopback() || ip.is_unspecified())
                    && self.own_ports.contains(&address.port())
            }
            Address::Unix(path) => self.own_paths.iter().any(|own| path.starts_with(own)),
        }
    }

    /// The peer that a thread which is blocked in this call waits for, if that is outside the run.
    pub(super) fn awaited_outsider(
        &self,
        thread: pid_t,
        call: &Call,
        memory: &Memory,
    ) -> Option<&String> {
        if self.outsiders.is_empty() {
            return None;
        }
        let awaited = descriptors::awaited(thread, call, memory)?;
        awaited.into_iter().find_map(|it| self.outsiders.get(&inode(thread, it)?))
    }
}

impl Address {
    fn of(call: Call, memory: &Memory) -> Option<Self> {
        let (at, length) = match call.number {
            libc::SYS_sendto => (call.args[4], call.args[5]),
            libc::SYS_sendmsg | libc::SYS_sendmmsg => {
                let header = memory.bytes(call.args[1], 12)?;
                (number(&header[..8]), number(&header[8..]))
            }
            _ => (call.args[1], call.args[2]),
        };
        let bytes =
            memory.bytes(at, size_of::<libc::sockaddr_storage>().min(length as u32 as usize))?;
        let ip = match number(bytes.get(..2)?) as i32 {
            libc::AF_INET => IpAddr::from(*bytes.get(4..)?.first_chunk::<4>()?),
            libc::AF_INET6 => IpAddr::from(*bytes.get(8..)?.first_chunk::<16>()?),
            libc::AF_UNIX => {
                // An abstract name begins with a zero.
                let name = bytes[2..].split(|byte| *byte == 0).find(|it| !it.is_empty())?;
                return Some(Self::Unix(OsStr::from_bytes(name).into()));
            }
            _ => return None,
        };
        Some(Self::Ip((ip, u16::from_be_bytes([bytes[2], bytes[3]])).into()))
    }
}
