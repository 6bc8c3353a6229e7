//! Without the `scenarios` feature no program is started, since none could be ended.

use std::io;
use std::process::{Child, Command};

pub(crate) enum ProcessTree {}

impl ProcessTree {
    pub(crate) fn spawn(_: Command) -> io::Result<(Child, Self)> {
        Err(io::Error::other("programs need chaos-test's `scenarios` feature"))
    }

    pub(crate) fn end(&mut self) {}

    pub(crate) fn kill(&mut self) {}

    pub(crate) fn interrupt(&mut self) {}

    pub(crate) fn forget_if_gone(&mut self) {}
}
