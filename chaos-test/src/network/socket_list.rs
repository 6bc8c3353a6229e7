//! Linux's list of sockets, which shows what a client on this machine has done and we have not seen.

use std::collections::HashSet;

use super::Network;

#[derive(Clone, Copy)]
pub(crate) enum SocketState {
    /// SYN_SENT.
    Connecting,
    /// FIN_WAIT1 or FIN_WAIT2.
    Closed,
    /// It has sent bytes that are not yet acknowledged.
    Sending,
}

/// The sockets in that state whose peer is 127.0.0.1 or ::1, each by its port and its peer's. There
/// are none on other systems.
pub(crate) fn sockets(network: &Network, state: SocketState) -> HashSet<(u16, u16)> {
    let tables = network.socket_tables();
    tables.iter().flat_map(|it| it.lines()).filter_map(|row| ports(row, state)).collect()
}

fn ports(row: &str, wanted: SocketState) -> Option<(u16, u16)> {
    let mut fields = row.split_whitespace().skip(1);
    let (own, peer, state) = (fields.next()?, fields.next()?, fields.next()?);
    let is_wanted = match wanted {
        SocketState::Connecting => state == "02",
        SocketState::Closed => matches!(state, "04" | "05"),
        SocketState::Sending => fields.nth(1)?.starts_with("01:"),
    };
    let loopback = match cfg!(target_endian = "little") {
        true => ["0100007F:", "00000000000000000000000001000000:"],
        false => ["7F000001:", "00000000000000000000000000000001:"],
    };
    let is_local = loopback.iter().any(|it| peer.contains(it));
    if is_wanted && is_local { port(own).zip(port(peer)) } else { None }
}

/// The ports of the sockets that have these inodes.
pub(crate) fn ports_of(network: &Network, inodes: &HashSet<u64>) -> Vec<u16> {
    let own_port = |row: &str| {
        let mut fields = row.split_whitespace();
        let (own, inode) = (fields.nth(1)?, fields.nth(7)?.parse().ok()?);
        port(own).filter(|_| inodes.contains(&inode))
    };
    network.socket_tables().iter().flat_map(|it| it.lines()).filter_map(own_port).collect()
}

fn port(address: &str) -> Option<u16> {
    u16::from_str_radix(address.rsplit_once(':')?.1, 16).ok()
}
