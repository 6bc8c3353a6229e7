//! Ends a process tree with `taskkill`. Windows has no SIGTERM, so there is no grace period.

use std::io;
use std::os::windows::io::{AsHandle, OwnedHandle};
use std::process::{Child, Command, Stdio};

pub(crate) struct ProcessTree {
    root: Option<u32>,
    /// An open handle keeps the root's id from being reused.
    _handle: OwnedHandle,
}

impl ProcessTree {
    pub(crate) fn spawn(mut command: Command) -> io::Result<(Child, Self)> {
        let child = command.spawn()?;
        let tree =
            Self { root: Some(child.id()), _handle: child.as_handle().try_clone_to_owned()? };
        Ok((child, tree))
    }

    /// Windows has no SIGTERM.
    pub(crate) fn terminate(&mut self) {}

    pub(crate) fn kill(&mut self) {
        self.end();
    }

    /// Windows has no SIGINT to send, which `obstacle_to_interrupts` says beforehand.
    pub(crate) fn interrupt(&mut self) {}

    pub(crate) fn forget_if_gone(&mut self) {}

    pub(crate) fn end(&mut self) {
        if let Some(root) = self.root.take() {
            let mut taskkill = Command::new("taskkill");
            taskkill.args(["/F", "/T", "/PID", &root.to_string()]);
            _ = taskkill.stdout(Stdio::null()).stderr(Stdio::null()).status();
        }
    }
}
