//! The process that a client takes for its server, and the harness's end of its socket.
//!
//! It is the harness's own binary, run again, so that nothing has to be installed. A test binary's
//! `main` is not ours, and so the bridge's work is done by a constructor, before `main`.

use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::Path;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use tokio::io::Interest;

/// Holds the socket's path. Only the script sets it.
const SOCKET_VARIABLE: &str = "CHAOS_TEST_BRIDGE";
const CONTROL_SIZE: usize = rustix::cmsg_space!(ScmRights(3));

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
    let streams = [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()];
    let mut space = [MaybeUninit::uninit(); CONTROL_SIZE];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&streams));
    sendmsg(&socket, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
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
        // Elsewhere a process that is started at this very instant inherits them.
        #[cfg(target_os = "linux")]
        const FLAGS: RecvFlags = RecvFlags::CMSG_CLOEXEC;
        #[cfg(not(target_os = "linux"))]
        const FLAGS: RecvFlags = RecvFlags::empty();
        let receive = || {
            let mut space = [MaybeUninit::uninit(); CONTROL_SIZE];
            let mut control = RecvAncillaryBuffer::new(&mut space);
            if recvmsg(&self.0, &mut [IoSliceMut::new(&mut [0])], &mut control, FLAGS)?.bytes == 0 {
                return Ok(None);
            }
            let mut files = Vec::new();
            if let Some(RecvAncillaryMessage::ScmRights(received)) = control.drain().next() {
                files.extend(received.map(File::from));
            }
            files.iter().try_for_each(|file| fcntl_setfd(file, FdFlags::CLOEXEC))?;
            files.try_into().map(Some).map_err(|_| io::Error::other("too many files are open"))
        };
        self.0.async_io(Interest::READABLE, receive).await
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
