//! A listening port that can refuse connections for a while, and stay ours.

use std::future::poll_fn;
use std::io;
use std::net::{Ipv4Addr, Shutdown, SocketAddr};
use std::sync::Mutex;
use std::task::{Poll, Waker};

use socket2::SockRef;
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::{link, lock};

pub(super) struct Door {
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

impl Door {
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
            poll_fn(|context| {
                let mut state = lock(&self.state);
                state.acceptor = Some(context.waker().clone());
                state.listener.as_ref().map_or(Poll::Pending, |own| own.poll_accept(context))
            })
        })
        .await
    }

    /// It holds when this returns. To be called within the proxy's runtime.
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
            state.acceptor.take().into_iter().for_each(Waker::wake);
        }
        Ok(())
    }
}
