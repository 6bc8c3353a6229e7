//! Only Linux has network namespaces.

use std::io;
use std::process::Command;

use tokio::net::TcpSocket;

pub(super) enum Namespace {}

impl Namespace {
    pub(super) fn new() -> io::Result<Self> {
        Err(io::Error::other("only Linux has one"))
    }

    pub(super) fn ipv4_socket(&self) -> io::Result<TcpSocket> {
        match *self {}
    }

    pub(super) fn admit(&self, _: &mut Command) {
        match *self {}
    }

    pub(super) fn socket_tables(&self) -> Vec<String> {
        match *self {}
    }
}
