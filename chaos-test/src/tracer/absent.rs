//! Programs are traced only on x86-64 Linux.

use std::io;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};

use super::{Hold, ShiftedTime, TracedRun};
use crate::network::Network;

pub(crate) fn obstacle() -> Option<&'static str> {
    Some("it works only on x86-64 Linux")
}

#[derive(Clone)]
pub(crate) enum Tracer {}

impl Tracer {
    pub(crate) fn start(
        _: ShiftedTime,
        _: Network,
        _: bool,
        _: impl TracedRun,
    ) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn stop(&self) {
        match *self {}
    }

    pub(crate) fn expect_connections(&self, _: &[u16], _: &[PathBuf]) {
        match *self {}
    }

    pub(crate) fn watch_during<T>(&self, _: bool, _: impl FnOnce() -> T) -> T {
        match *self {}
    }

    pub(crate) fn prepare(&self, _: &mut Command) -> Hold {
        match *self {}
    }

    pub(crate) fn follow(&self, _: Child, _: Hold, _: impl FnOnce(io::Result<ExitStatus>, Hold)) {
        match *self {}
    }
}
