//! A listening port that can refuse or ignore connects for a while, and stay ours.

use std::collections::BTreeSet;
use std::future::poll_fn;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Shutdown, SocketAddr};
use std::sync::Mutex;
use std::task::{Poll, Waker, ready};

use socket2::SockRef;
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::{Recorder, descriptors, link};
use crate::lock::lock;
use crate::network::Network;

/// Asks for a free loopback port.
pub(super) const ANY_PORT: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

pub(super) struct PausableListener {
    pub(super) address: SocketAddr,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    listener: Option<TcpListener>,
    /// Bound and not listening, while connections are refused.
    placeholder: Option<TcpSocket>,
    acceptor: Option<Waker>,
    ignored: IgnoredConnects,
}

/// The connects that get no answer.
#[derive(Clone, Default, PartialEq)]
pub(super) struct IgnoredConnects {
    pub(super) all: bool,
    /// Those that hang already, by the client's port.
    pub(super) ports: BTreeSet<u16>,
}

impl PausableListener {
    pub(super) fn new(listener: TcpListener) -> io::Result<Self> {
        let address = listener.local_addr()?;
        Ok(Self {
            address,
            state: Mutex::new(State { listener: Some(listener), ..State::default() }),
        })
    }

    pub(super) async fn accept(&self, recorder: &Recorder) -> TcpStream {
        link::accept_from(|| {
            poll_fn(|cx| {
                let mut state = lock(&self.state);
                state.acceptor = Some(cx.waker().clone());
                let polled = state.listener.as_ref().map_or(Poll::Pending, |it| it.poll_accept(cx));
                drop(state);
                let accepted = ready!(polled);
                descriptors::check(recorder, &accepted);
                Poll::Ready(accepted)
            })
        })
        .await
    }

    pub(super) fn ignored(&self) -> IgnoredConnects {
        lock(&self.state).ignored.clone()
    }

    /// Takes effect before returning.
    pub(super) fn ignore(&self, change: impl FnOnce(&mut IgnoredConnects)) -> io::Result<()> {
        let State { listener, ignored, .. } = &mut *lock(&self.state);
        let before = ignored.clone();
        change(ignored);
        match listener {
            Some(listener) if *ignored != before => filter(SockRef::from(&*listener), ignored),
            _ => Ok(()),
        }
    }

    /// Frees the port for another run.
    pub(super) fn release_port(&self) {
        let mut state = lock(&self.state);
        state.placeholder = None;
        if let Some(listener) = state.listener.take() {
            stop(listener);
        }
    }

    /// Takes effect before returning. To be called within the proxy's runtime.
    pub(super) fn set_refusing(&self, refusing: bool, network: &Network) -> io::Result<()> {
        let mut state = lock(&self.state);
        if let Some(listener) = state.listener.take_if(|_| refusing) {
            stop(listener);
            state.placeholder = Some(link::bind(network, self.address)?);
        }
        if let Some(placeholder) = state.placeholder.take_if(|_| !refusing) {
            if state.ignored != IgnoredConnects::default() {
                filter(SockRef::from(&placeholder), &state.ignored)?;
            }
            state.listener = Some(placeholder.listen(link::BACKLOG)?);
            if let Some(acceptor) = state.acceptor.take() {
                acceptor.wake();
            }
        }
        Ok(())
    }
}

impl Drop for PausableListener {
    fn drop(&mut self) {
        self.release_port();
    }
}

fn stop(listener: TcpListener) {
    // A child process that is just starting may have a copy, which would go on listening.
    _ = SockRef::from(&listener).shutdown(Shutdown::Both);
}

/// Has the kernel drop the SYN of each ignored connect. Accepted sockets inherit the filter, so it
/// drops nothing else.
#[cfg(target_os = "linux")]
fn filter(socket: SockRef<'_>, ignored: &IgnoredConnects) -> io::Result<()> {
    use socket2::SockFilter;
    // Classic BPF, which sees the TCP header. A jump skips that many steps if true, or if false.
    let load_flags = SockFilter::new(0x30, 0, 0, 13);
    let skip_if_syn = SockFilter::new(0x45, 1, 0, 0x02);
    let load_port = SockFilter::new(0x28, 0, 0, 0);
    let skip_unless = |port: u16| SockFilter::new(0x15, 0, 1, port.into());
    let keep = |is_kept| SockFilter::new(0x06, 0, 0, if is_kept { u32::MAX } else { 0 });
    // A filter may take only so much of the kernel's memory.
    const MOST_PORTS: usize = 256;
    let mut program = vec![load_flags, skip_if_syn, keep(true), load_port];
    for port in ignored.ports.iter().take(MOST_PORTS) {
        program.extend([skip_unless(*port), keep(false)]);
    }
    program.push(keep(!ignored.all));
    socket.attach_filter(&program)
}

#[cfg(not(target_os = "linux"))]
fn filter(_: SockRef<'_>, _: &IgnoredConnects) -> io::Result<()> {
    Ok(())
}
