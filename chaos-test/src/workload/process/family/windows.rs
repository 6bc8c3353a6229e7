use std::io;
use std::process::{Child, Command, Stdio};

/// A process tree. Windows has no SIGTERM, so there is no grace period.
pub(in crate::workload::process) struct Family {
    root: Option<u32>,
    /// An open handle keeps the root's id from being reused.
    #[cfg(windows)]
    _handle: std::os::windows::io::OwnedHandle,
}

impl Family {
    pub(in crate::workload::process) fn spawn(mut command: Command) -> io::Result<(Child, Self)> {
        let child = command.spawn()?;
        let family = Self {
            root: Some(child.id()),
            #[cfg(windows)]
            _handle: std::os::windows::io::AsHandle::as_handle(&child).try_clone_to_owned()?,
        };
        Ok((child, family))
    }

    pub(in crate::workload::process) fn forget_if_gone(&mut self) {}

    pub(in crate::workload::process) fn end(&mut self) {
        if let Some(root) = self.root.take() {
            let mut taskkill = Command::new("taskkill");
            taskkill.args(["/F", "/T", "/PID", &root.to_string()]);
            let _ = taskkill.stdout(Stdio::null()).stderr(Stdio::null()).status();
        }
    }
}
