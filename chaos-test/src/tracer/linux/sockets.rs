//! What a sleeping thread may be waiting for besides the clock.
//!
//! One that waits for the proxy or for another traced program is idle. One that waits for anything
//! else only seems so, since its answer takes real time.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use libc::{c_long, pid_t};

use super::call::Call;
use super::memory::{Memory, TimeForm, number};
use super::waits::{EPOLL_CALLS, TIMED_CALLS};
use crate::network::Network;
use crate::network::socket_list::{SocketState, ports_of, sockets};

/// The calls that block on the descriptor in their first argument.
const READS: [c_long; 7] = [
    libc::SYS_read,
    libc::SYS_readv,
    libc::SYS_recvfrom,
    libc::SYS_recvmsg,
    libc::SYS_recvmmsg,
    libc::SYS_accept,
    libc::SYS_accept4,
];
const WRITES: [c_long; 6] = [
    libc::SYS_write,
    libc::SYS_writev,
    libc::SYS_sendto,
    libc::SYS_sendmsg,
    libc::SYS_sendfile,
    libc::SYS_connect,
];
/// The calls that wait for a child or a signal.
const OTHER_WAITS: [c_long; 4] =
    [libc::SYS_wait4, libc::SYS_waitid, libc::SYS_pause, libc::SYS_rt_sigsuspend];

/// The calls that may give a socket an address, its own or a peer's.
pub(super) const ADDRESS_CALLS: [c_long; 5] =
    [libc::SYS_bind, libc::SYS_connect, libc::SYS_sendto, libc::SYS_sendmsg, libc::SYS_sendmmsg];

type Inode = u64;

#[derive(Default)]
pub(super) struct Sockets {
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
    pub(super) own_ports: HashSet<u16>,
    /// The same for Unix sockets, or for the folders that hold them.
    pub(super) own_paths: Vec<PathBuf>,
    /// Each with the words for its other end.
    bypassing: HashMap<Inode, String>,
    /// The pipes that the harness reads.
    outputs: HashSet<Inode>,
    /// By SO_RCVTIMEO or SO_SNDTIMEO.
    timeouts: HashMap<(Inode, i32), Duration>,
}

enum Address {
    Ip(SocketAddr),
    Unix(PathBuf),
}

impl Sockets {
    pub(super) fn new(network: Network, expects_callers: bool) -> Self {
        Self { network, expects_callers, ..Self::default() }
    }

    pub(super) fn note_outputs(&mut self, process: pid_t) {
        self.outputs.extend([1, 2].into_iter().filter_map(|it| inode(process, it)));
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
            _ if self.owns(&address) => self.bypassing.remove(&socket),
            Address::Ip(address) => self.bypassing.insert(socket, address.to_string()),
            Address::Unix(path) => self.bypassing.insert(socket, path.display().to_string()),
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
            self.bypassing.insert(socket, "a caller on a port of its own".to_owned());
        } else if port == 0 {
            self.unnamed.insert(socket);
        } else {
            self.own_ports.insert(port);
            self.served_ports.insert(port);
        }
    }

    /// Learns from a `setsockopt` for a timeout.
    pub(super) fn note_timeout(
        &mut self,
        thread: pid_t,
        call: Call,
        memory: &Memory,
    ) -> Option<()> {
        let key = (inode(thread, call.int(0))?, call.int(2));
        match memory.time(call.args[3], TimeForm::Timeval)? {
            Duration::ZERO => self.timeouts.remove(&key),
            time => self.timeouts.insert(key, time),
        };
        Some(())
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

    pub(super) fn has_timeouts(&self) -> bool {
        !self.timeouts.is_empty()
    }

    /// The limit that a socket's own option puts on this call.
    pub(super) fn timeout(&self, thread: pid_t, call: &Call) -> Option<Duration> {
        let option = match call.number {
            _ if !self.has_timeouts() => return None,
            number if READS.contains(&number) => libc::SO_RCVTIMEO,
            number if WRITES.contains(&number) => libc::SO_SNDTIMEO,
            _ => return None,
        };
        self.timeouts.get(&(inode(thread, call.int(0))?, option)).copied()
    }

    /// What a thread that is blocked in this call waits for, if that takes real time.
    pub(super) fn real_work(&self, thread: pid_t, call: &Call, memory: &Memory) -> Option<String> {
        let timed = TIMED_CALLS.map(|(number, ..)| number);
        if ![&READS[..], &WRITES, &OTHER_WAITS, &timed].iter().any(|it| it.contains(&call.number)) {
            return Some(format!("a thread was waiting in system call {}", call.number));
        }
        if WRITES.contains(&call.number) && self.outputs.contains(&inode(thread, call.int(0))?) {
            return Some("a thread was waiting to write its output".to_owned());
        }
        if self.bypassing.is_empty() {
            return None;
        }
        let watched = watched_descriptors(thread, call, memory)?;
        let peer = watched.into_iter().find_map(|it| self.bypassing.get(&inode(thread, it)?))?;
        Some(format!("a thread was waiting for {peer}, which is no dependency of the test"))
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

fn watched_descriptors(thread: pid_t, call: &Call, memory: &Memory) -> Option<Vec<i32>> {
    Some(match call.number {
        libc::SYS_poll | libc::SYS_ppoll => {
            let entries = memory.bytes(call.args[0], call.int(1) as usize * 8)?;
            entries.chunks(8).map(|entry| number(&entry[..4]) as i32).collect()
        }
        libc::SYS_select | libc::SYS_pselect6 => {
            let length = (call.int(0) as usize).div_ceil(8);
            let sets: Vec<_> =
                call.args[1..4].iter().flat_map(|it| memory.bytes(*it, length)).collect();
            let is_set =
                |it: &i32| sets.iter().any(|set| set[*it as usize / 8] >> (it % 8) & 1 == 1);
            (0..call.int(0)).filter(is_set).collect()
        }
        number if EPOLL_CALLS.contains(&number) => {
            let facts =
                fs::read_to_string(format!("/proc/{thread}/fdinfo/{}", call.int(0))).ok()?;
            let targets = facts.lines().filter_map(|line| line.strip_prefix("tfd:"));
            targets.filter_map(|it| it.split_whitespace().next()?.parse().ok()).collect()
        }
        number if READS.contains(&number) || WRITES.contains(&number) => vec![call.int(0)],
        _ => return None,
    })
}

fn inode(thread: pid_t, descriptor: i32) -> Option<Inode> {
    Some(fs::metadata(format!("/proc/{thread}/fd/{descriptor}")).ok()?.ino())
}
