//! Without the `tls` feature, an `https://` upstream is refused at set-up.

use std::io;
use std::path::Path;

use tokio::net::TcpStream;

use super::{Alpn, ClientStream, HandshakeError, TlsConnection};
use crate::plan::Error;

pub(crate) type TlsStream = TcpStream;

#[derive(Clone)]
pub(crate) enum Tls {}

impl Tls {
    pub(crate) fn new(_: Option<&Path>) -> Result<Self, Error> {
        Err(Error::invalid("upstream", "https:// needs chaos-test's `tls` feature"))
    }

    pub(crate) async fn connect(
        &self,
        _: &str,
        _: TcpStream,
        _: Alpn,
    ) -> io::Result<TlsConnection> {
        match *self {}
    }
}

pub(crate) enum Authority {}

impl Authority {
    pub(crate) fn new() -> io::Result<Option<Self>> {
        Ok(None)
    }

    pub(crate) fn pem(&self) -> String {
        match *self {}
    }

    pub(crate) fn der(&self) -> &[u8] {
        match *self {}
    }

    pub(crate) async fn accept(
        &self,
        _: &str,
        _: Box<dyn ClientStream>,
    ) -> Result<Box<dyn ClientStream>, HandshakeError> {
        match *self {}
    }
}
