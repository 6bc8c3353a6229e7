//! Ports for the servers that the harness starts, shared out between threads and processes by locks.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::net::Ipv4Addr;
use std::ops::Range;

use tokio::net::TcpSocket;

use super::wait::pauses;
use crate::plan::Error;

/// Below the ports that systems hand out by themselves, so that no other socket takes one between
/// our choice and the server's `bind`.
const FREE_PORTS: Range<u16> = 24_100..29_900;

/// Ports that no other run uses until this is dropped.
#[derive(Default)]
pub(crate) struct PortLocks(Vec<File>);

impl PortLocks {
    /// Waits until no other run holds these ports. False if `cancelled` came first.
    pub(crate) fn lock_all(
        &mut self,
        ports: &[u16],
        cancelled: &dyn Fn() -> bool,
    ) -> Result<bool, Error> {
        // In one order everywhere, so that two runs never wait for each other.
        for &port in BTreeSet::from_iter(ports) {
            let mut pauses = pauses();
            while !self.try_lock(port)? {
                let Some(pause) = pauses.next().filter(|_| !cancelled()) else { return Ok(false) };
                std::thread::sleep(pause);
            }
        }
        Ok(true)
    }

    pub(crate) fn lock_free_port(&mut self) -> Result<u16, Error> {
        for port in FREE_PORTS {
            if self.try_lock(port)? {
                if is_unused(port) {
                    return Ok(port);
                }
                self.0.pop();
            }
        }
        let Range { start, end } = FREE_PORTS;
        Err(Error::failed(format!("no port from {start} to {end} is free")))
    }

    fn try_lock(&mut self, port: u16) -> Result<bool, Error> {
        let lock = try_lock(&format!("chaos-test-port-{port}.lock"))
            .map_err(|cause| Error::failed(format!("cannot lock port {port}: {cause}")))?;
        Ok(lock.map(|lock| self.0.push(lock)).is_some())
    }
}

/// An abstract socket's name leaves no file, and holds wherever the port does, whatever `TMPDIR` is.
#[cfg(target_os = "linux")]
fn try_lock(name: &str) -> io::Result<Option<File>> {
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::{SocketAddr, UnixDatagram};

    match UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(name)?) {
        Err(cause) if cause.kind() == io::ErrorKind::AddrInUse => Ok(None),
        bound => Ok(Some(std::os::fd::OwnedFd::from(bound?).into())),
    }
}

#[cfg(not(target_os = "linux"))]
fn try_lock(name: &str) -> io::Result<Option<File>> {
    let path = std::env::temp_dir().join(name);
    // Another user's file can be locked as long as it can be read.
    let file = File::create_new(&path).or_else(|cause| File::open(&path).or(Err(cause)))?;
    match file.try_lock() {
        Err(std::fs::TryLockError::WouldBlock) => Ok(None),
        locked => Ok(locked.map(|()| Some(file))?),
    }
}

/// Whether even a server that does not set `SO_REUSEADDR` could listen there.
fn is_unused(port: u16) -> bool {
    TcpSocket::new_v4().and_then(|socket| socket.bind((Ipv4Addr::LOCALHOST, port).into())).is_ok()
}
