//! The process that a client takes for its server, and the harness's end of its socket.
//!
//! It is the harness's own binary, run again, so that nothing has to be installed. A test binary's
//! `main` is not ours, and so the bridge's work is done by a constructor, before `main`.

use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::Path;

use tokio::io::Interest;

use crate::network::passing;

/// Holds the socket's path. Only the script sets it.
const SOCKET_VARIABLE: &str = "CHAOS_TEST_BRIDGE";

// SAFETY: the loader calls each pointer in this section once, as a C function. This one returns at
// once in any process that is not a bridge, and a bridge uses nothing that `main` sets up.
#[used]
#[allow(unsafe_code)]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static CONSTRUCTOR: extern "C" fn() = run_if_a_bridge;

extern "C" fn run_if_a_bridge() {
    let Some(socket) = env::var_os(SOCKET_VARIABLE) else { return };
    let code = hand_over(Path::new(&socket)).unwrap_or_else(|cause| {
        eprintln!("chaos-test: this stdio server's run has ended ({cause})");
        1
    });
    std::process::exit(code.into());
}

/// Gives the exit code that the harness asks for.
fn hand_over(socket: &Path) -> io::Result<u8> {
    let mut socket = UnixStream::connect(socket)?;
    let (stdin, stdout, stderr) = (io::stdin(), io::stdout(), io::stderr());
    passing::send(&socket, &[stdin.as_fd(), stdout.as_fd(), stderr.as_fd()])?;
    // With no code, the harness has gone.
    let mut code = [1];
    _ = socket.read_exact(&mut code);
    Ok(code[0])
}

/// A shell script that starts a bridge, whatever is left of the environment.
pub(super) fn script(socket: &Path) -> io::Result<Vec<u8>> {
    let quoted = |text: &OsStr| {
        let parts: Vec<_> = text.as_bytes().split(|byte| *byte == b'\'').collect();
        [b"'", &parts.join(&br"'\''"[..])[..], b"'"].concat()
    };
    let mut words = Vec::new();
    let libraries = ["LD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH"];
    let libraries = libraries.into_iter().filter_map(|name| Some((name, env::var_os(name)?)));
    for (name, value) in libraries.chain([(SOCKET_VARIABLE, socket.into())]) {
        words.push([name.as_bytes(), b"=", &quoted(&value)].concat());
    }
    // Should the constructor not run, this option stops a test binary from running its tests.
    let option = b"--chaos-test-bridge".to_vec();
    let binary = quoted(env::current_exe()?.as_os_str());
    let command = [b"exec".to_vec(), binary, option, quoted(socket.as_os_str())];
    Ok([&b"#!/bin/sh\nexport "[..], &words.join(&b' '), b"\n", &command.join(&b' '), b"\n"]
        .concat())
}

/// The harness's end.
pub(super) struct BridgeProcess(pub(super) tokio::net::UnixStream);

impl BridgeProcess {
    /// Its stdin, stdout and stderr. None if it was killed first.
    pub(super) async fn streams(&self) -> io::Result<Option<[File; 3]>> {
        let streams = self.0.async_io(Interest::READABLE, || passing::receive(&self.0)).await?;
        Ok(streams.map(|streams| streams.map(File::from)))
    }

    pub(super) async fn exit_with(&self, code: u8) {
        // One byte fits, unless the bridge is gone already.
        _ = self.0.writable().await.and_then(|()| self.0.try_write(&[code]));
    }

    /// Completes when the process has ended, since it sends nothing more.
    pub(super) async fn gone(&self) {
        let read = || Ok(rustix::io::read(&self.0, &mut [0])?);
        _ = self.0.async_io(Interest::READABLE, read).await;
    }
}
