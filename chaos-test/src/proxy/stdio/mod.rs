//! The front end for an MCP server that is reached over stdio.
//!
//! The client starts a bridge as its server. That process hands its stdin, stdout and stderr to
//! the harness, and waits to be told its exit code. A `session` then reads and writes the client's
//! pipes directly, and gives each request to the executor.

mod bridge;
mod calls;
mod children;
mod departure;
mod exchange;
mod pipe;
mod server;
mod session;
mod shared;

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::tasks::spawn;
use super::{Recorder, StdioServer};
use crate::plan::Reason;
use children::Bridges;

/// An executable for a client to start, and the socket that it connects to.
pub(crate) struct Bridge {
    folder: PathBuf,
    executable: PathBuf,
    listener: UnixListener,
}

impl Bridge {
    /// Whoever can enter `folder` can reach the bridge.
    pub(crate) fn install(folder: &Path) -> io::Result<Self> {
        let (executable, socket) = (folder.join("server"), folder.join("socket"));
        let unusable = |cause| {
            let problem = format!("{cause}; set TMPDIR to a short path");
            io::Error::other(format!(
                "a stdio bridge cannot be put in {}: {problem}",
                folder.display()
            ))
        };
        let listener = UnixListener::bind(&socket).map_err(unusable)?;
        listener.set_nonblocking(true)?;
        write_executable(&executable, &bridge::script(&socket)?).map_err(unusable)?;
        Ok(Self { folder: folder.to_owned(), executable, listener })
    }

    pub(crate) fn executable(&self) -> &Path {
        &self.executable
    }

    /// Serves each start of the executable, while the current runtime lives.
    pub(crate) fn serve(
        self,
        recorder: &Arc<Recorder>,
        dependency: usize,
        server: StdioServer,
    ) -> io::Result<()> {
        let listener = tokio::net::UnixListener::from_std(self.listener)?;
        let bridges = Bridges::in_folder(&self.folder);
        if recorder.clock.is_paused() {
            children::require_a_list()?;
            let bridges = bridges.clone();
            recorder.clock.before_each_jump(move || bridges.wait_until_idle());
        }
        if dependency == 0 {
            super::lag::watch(recorder);
        }
        let own = Arc::clone(recorder);
        spawn(recorder, async move {
            // A request may lie in the pipe of a bridge that has yet to connect.
            own.workload_is_over().await;
            let _busy = own.busy();
            bridges.wait_until_idle();
            tokio::task::yield_now().await;
        });
        let (own, server) = (Arc::clone(recorder), Arc::new(server));
        spawn(recorder, async move {
            let cause = loop {
                match listener.accept().await {
                    Ok((socket, _)) => {
                        spawn(&own, session::serve(&own, dependency, &server, socket))
                    }
                    Err(cause) => break cause,
                }
            };
            own.lock().fail(Reason::InternalError, format!("a stdio bridge was lost: {cause}"));
        });
        Ok(())
    }
}

fn write_executable(path: &Path, script: &[u8]) -> io::Result<()> {
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o700).open(path)?;
    file.write_all(script)?;
    // A file cannot be run while it is open for writing, as it is in a child that another thread
    // has just forked. The lock lasts until every such copy is closed.
    file.lock()?;
    drop(file);
    File::open(path)?.lock_shared()
}
