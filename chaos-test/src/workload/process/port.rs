//! Ports for managed dependencies, shared out between threads and processes by lock files.

use std::collections::BTreeSet;
use std::fs::{File, TryLockError};
use std::io;
use std::net::Ipv4Addr;
use std::ops::Range;

use tokio::net::TcpSocket;

use super::wait::pauses;
use crate::plan::Error;

/// Below the ports that systems hand out by themselves, so that no other socket takes one between
/// our choice and the dependency's `bind`.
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
        let path = std::env::temp_dir().join(format!("chaos-test-port-{port}.lock"));
        let failed = |cause: io::Error| {
            Error::failed(format!("cannot lock {} for port {port}: {cause}", path.display()))
        };
        // Another user's file can be locked as long as it can be read.
        let file = File::create_new(&path).or_else(|cause| File::open(&path).or(Err(cause)));
        let file = file.map_err(failed)?;
        match file.try_lock() {
            Ok(()) => self.0.push(file),
            Err(TryLockError::WouldBlock) => return Ok(false),
            Err(TryLockError::Error(cause)) => return Err(failed(cause)),
        }
        Ok(true)
    }
}

/// Whether even a server that does not set `SO_REUSEADDR` could listen there.
fn is_unused(port: u16) -> bool {
    TcpSocket::new_v4().and_then(|socket| socket.bind((Ipv4Addr::LOCALHOST, port).into())).is_ok()
}
