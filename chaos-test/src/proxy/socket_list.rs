//! Linux's list of sockets, which shows what a client on this machine has done and we have not seen.

use std::collections::HashSet;

use crate::network::Network;

#[derive(Clone, Copy)]
pub(crate) enum SocketState {
    /// SYN_SENT.
    Connecting,
    /// FIN_WAIT1 or FIN_WAIT2.
    Closed,
    /// It has sent bytes that are not yet acknowledged.
    Sending,
}

/// The sockets in that state whose peer is 127.0.0.1, each by its port and its peer's. There are
/// none on other systems.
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
    let loopback = if cfg!(target_endian = "little") { "0100007F:" } else { "7F000001:" };
    let port = |address: &str| u16::from_str_radix(address.rsplit_once(':')?.1, 16).ok();
    if is_wanted && peer.contains(loopback) { port(own).zip(port(peer)) } else { None }
}
