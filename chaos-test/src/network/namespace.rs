//! A network namespace that holds only loopback.
//!
//! An ordinary user needs a user namespace for one, which a process with threads cannot enter. So
//! the harness stays outside. Short-lived children go in and hand out sockets, which stay in the
//! network that they were made in.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Arc, Mutex};

use rustix::fs::{Mode, OFlags};
use rustix::net::{AddressFamily, SocketFlags, SocketType};
use tokio::net::TcpSocket;

use super::passing;
use crate::lock::lock;

/// Each child costs a fork, so it makes several sockets.
const BATCH: usize = 8;

pub(super) struct Namespace {
    handles: Arc<Handles>,
    tables: Mutex<[File; 2]>,
    spare_sockets: Mutex<Vec<OwnedFd>>,
}

/// What a child needs to enter the namespace.
struct Handles {
    /// The user namespace. None if the harness had the right to do without one.
    user: Option<File>,
    net: OwnedFd,
}

impl Namespace {
    pub(super) fn new() -> io::Result<Self> {
        // The user keeps their own ids, so files have the owners that they would have outside.
        let ids = [rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw()];
        let maps = ids.map(|id| format!("{id} {id} 1"));
        let answers = in_a_child(move |parent| {
            unshare(&maps)?;
            raise_loopback()?;
            let read = |path| open(path, OFlags::RDONLY);
            let (net, user) = (read(c"/proc/self/ns/net")?, read(c"/proc/self/ns/user")?);
            let ipv4 = read(c"/proc/self/net/tcp")?;
            let ipv6 = read(c"/proc/self/net/tcp6").or_else(|_| read(c"/dev/null"))?;
            passing::send(parent, &[&net, &user, &ipv4, &ipv6].map(AsFd::as_fd))?;
            send_sockets(parent)
        })?;
        let [net, user, ipv4, ipv6] = receive(&answers)?;
        let user = File::from(user);
        let is_new = user.metadata()?.ino() != fs::metadata("/proc/self/ns/user")?.ino();
        Ok(Self {
            handles: Arc::new(Handles { user: is_new.then_some(user), net }),
            tables: Mutex::new([ipv4, ipv6].map(File::from)),
            spare_sockets: Mutex::new(receive::<BATCH>(&answers)?.into()),
        })
    }

    pub(super) fn ipv4_socket(&self) -> io::Result<TcpSocket> {
        let mut spare = lock(&self.spare_sockets);
        loop {
            if let Some(socket) = spare.pop() {
                return Ok(TcpSocket::from_std_stream(socket.into()));
            }
            let handles = Arc::clone(&self.handles);
            let answers =
                in_a_child(move |parent| handles.enter().and_then(|()| send_sockets(parent)))?;
            spare.extend(receive::<BATCH>(&answers)?);
        }
    }

    pub(super) fn admit(&self, command: &mut Command) {
        let handles = Arc::clone(&self.handles);
        // SAFETY: between fork and exec the closure only makes system calls.
        unsafe { command.pre_exec(move || handles.enter()) };
    }

    pub(super) fn socket_tables(&self) -> Vec<String> {
        let read = |mut file: &File| {
            let mut text = String::new();
            file.rewind().and_then(|()| file.read_to_string(&mut text)).map(|_| text)
        };
        lock(&self.tables).iter().flat_map(read).collect()
    }
}

impl Handles {
    fn enter(&self) -> io::Result<()> {
        // SAFETY: the descriptors are open, and the call touches no memory.
        let set = |file: BorrowedFd<'_>| check(unsafe { libc::setns(file.as_raw_fd(), 0) });
        if let Some(user) = &self.user {
            set(user.as_fd())?;
        }
        set(self.net.as_fd())
    }
}

/// Runs `work` in a fork, where it may neither allocate nor lock. Gives the socket that it wrote to.
fn in_a_child(
    work: impl Fn(BorrowedFd<'_>) -> io::Result<()> + Send + Sync + 'static,
) -> io::Result<UnixStream> {
    const DONE: i32 = libc::ECANCELED;
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    // The closure always fails, so the child ends before it would run any program.
    let mut command = Command::new("/");
    let work = move || work(theirs.as_fd()).and(Err(io::Error::from_raw_os_error(DONE)));
    // SAFETY: each `work` in this file only makes system calls.
    match unsafe { command.pre_exec(work) }.status() {
        Err(cause) if cause.raw_os_error() != Some(DONE) => Err(cause),
        _ => Ok(ours),
    }
}

fn receive<const N: usize>(socket: &UnixStream) -> io::Result<[OwnedFd; N]> {
    passing::receive(socket)?.ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
}

fn unshare([uid_map, gid_map]: &[String; 2]) -> io::Result<()> {
    // SAFETY: the call touches no memory, and leaves the table of descriptors as it is.
    let unshare = |kinds| check(unsafe { libc::unshare(kinds) });
    if unshare(libc::CLONE_NEWNET).is_ok() {
        return Ok(());
    }
    unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNET)?;
    let settings = [
        (c"/proc/self/uid_map", &**uid_map),
        (c"/proc/self/setgroups", "deny"),
        (c"/proc/self/gid_map", gid_map),
    ];
    for (path, text) in settings {
        rustix::io::write(open(path, OFlags::WRONLY)?, text.as_bytes())?;
    }
    Ok(())
}

fn raise_loopback() -> io::Result<()> {
    // SAFETY: all zeroes are a valid `ifreq`, and it outlives the call that reads it.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
    let socket = new_socket()?;
    check(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) })
}

fn send_sockets(parent: BorrowedFd<'_>) -> io::Result<()> {
    // An array, since the child may not allocate.
    let mut sockets = [const { None }; BATCH];
    for socket in &mut sockets {
        *socket = Some(new_socket()?);
    }
    passing::send(parent, &sockets.each_ref().map(|it| it.as_ref().map_or(parent, AsFd::as_fd)))
}

fn new_socket() -> io::Result<OwnedFd> {
    let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
    Ok(rustix::net::socket_with(AddressFamily::INET, SocketType::STREAM, flags, None)?)
}

fn open(path: &CStr, flags: OFlags) -> io::Result<OwnedFd> {
    Ok(rustix::fs::open(path, flags | OFlags::CLOEXEC, Mode::empty())?)
}

fn check(result: libc::c_int) -> io::Result<()> {
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
