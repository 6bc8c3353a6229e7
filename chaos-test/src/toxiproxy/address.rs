//! Reads and resolves `host:port` as Go does.

use std::io;
use std::net::{IpAddr, SocketAddr};

/// Splits `host:port`, where the host may be empty or in brackets.
pub(super) fn split(address: &str) -> io::Result<(&str, u16)> {
    let parts = address.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
    let (host, port) = parts.ok_or_else(|| io::Error::other("missing port in address"))?;
    Ok((host.trim_start_matches('[').trim_end_matches(']'), port))
}

/// What `host:port` stands for, IPv4 first. It is never empty.
pub(super) async fn resolve(address: &str, default_host: IpAddr) -> io::Result<Vec<SocketAddr>> {
    let mut found: Vec<_> = match split(if address.is_empty() { ":0" } else { address })? {
        ("", port) => vec![SocketAddr::new(default_host, port)],
        host_and_port => tokio::net::lookup_host(host_and_port).await?.collect(),
    };
    found.sort_by_key(SocketAddr::is_ipv6);
    if found.is_empty() { Err(io::Error::other("no such host")) } else { Ok(found) }
}
