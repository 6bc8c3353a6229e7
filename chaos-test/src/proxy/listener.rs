//! A listening port that can refuse connections for a while, and stay ours.

use std::future::poll_fn;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Shutdown, SocketAddr};
use std::sync::Mutex;
use std::task::{Poll, Waker, ready};

use socket2::SockRef;
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::lock::lock;
use super::{Recorder, descriptors, link};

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

    /// Frees the port for another run.
    pub(super) fn release_port(&self) {
        let mut state = lock(&self.state);
        state.placeholder = None;
        state.listener.take().into_iter().for_each(stop);
    }

    /// Takes effect before returning. To be called within the proxy's runtime.
    pub(super) fn set_refusing(&self, refusing: bool) -> io::Result<()> {
        let mut state = lock(&self.state);
        if let Some(listener) = state.listener.take_if(|_| refusing) {
            stop(listener);
            state.placeholder = Some(link::bind(self.address)?);
        }
        if let Some(placeholder) = state.placeholder.take_if(|_| !refusing) {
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
