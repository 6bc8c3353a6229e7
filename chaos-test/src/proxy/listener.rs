//! A listening port that can refuse connections for a while, and stay ours.

use std::future::poll_fn;
use std::io;
use std::net::{Ipv4Addr, Shutdown, SocketAddr};
use std::sync::Mutex;
use std::task::{Poll, Waker};

use socket2::SockRef;
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::link;
use super::lock::lock;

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
    /// On a free loopback port.
    pub(super) fn open() -> io::Result<Self> {
        let listener = link::listen((Ipv4Addr::LOCALHOST, 0).into())?;
        let address = listener.local_addr()?;
        Ok(Self {
            address,
            state: Mutex::new(State { listener: Some(listener), ..State::default() }),
        })
    }

    pub(super) async fn accept(&self) -> TcpStream {
        link::accept_from(|| {
            poll_fn(|cx| {
                let mut state = lock(&self.state);
                state.acceptor = Some(cx.waker().clone());
                state.listener.as_ref().map_or(Poll::Pending, |own| own.poll_accept(cx))
            })
        })
        .await
    }

    /// Takes effect before returning. To be called within the proxy's runtime.
    pub(super) fn set_refusing(&self, refusing: bool) -> io::Result<()> {
        let mut state = lock(&self.state);
        if let Some(listener) = state.listener.take_if(|_| refusing) {
            // A child process that is just starting may have a copy, which would go on listening.
            _ = SockRef::from(&listener).shutdown(Shutdown::Both);
            drop(listener);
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
