//! Runs hyper beside a connection's faults, until the connection is over.
//!
//! A request that a fault keeps from the upstream must still be logged as the call that it is, or
//! nothing would ask for its retry. So hyper gets to read it, and the exchange goes no further.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};

use tokio::io::AsyncWriteExt;

use super::departure::DepartureWatch;
use super::socket::Socket;
use super::state::ConnectionStatus;
use crate::log::AppliedFaultId;
use crate::proxy::Recorder;
use crate::proxy::client::ClientSocket;
use crate::proxy::clock::{Alarm, RealTimer};
use crate::proxy::connections::Registration;
use crate::proxy::executor::HangUp;
use crate::proxy::link::{self, CloseKind, LinkEnd, LinkEvent, Side};
use crate::proxy::recorder::Busy;
use crate::tolerances::TIME_TO_ASK;

type Serving = Pin<Box<dyn Future<Output = ()> + Send>>;

/// Each future is None once it is done.
struct Driver<'a> {
    recorder: &'a Arc<Recorder>,
    socket: Socket,
    serving: Option<Serving>,
    workload: Option<Pin<&'a mut (dyn Future<Output = ()> + Send)>>,
    alarm: Alarm,
    departure: DepartureWatch,
    busy: Option<Busy>,
}

/// `serving` is hyper at work on a clone of `socket`, which wraps `client`.
pub(super) async fn run(
    recorder: Arc<Recorder>,
    client: ClientSocket,
    socket: Socket,
    registration: Registration,
    serving: Serving,
) {
    let workload = pin!(recorder.workload_is_over());
    let (serving, workload) = (Some(serving), Some(workload as _));
    let mut driver = Driver {
        recorder: &recorder,
        socket,
        serving,
        workload,
        alarm: Alarm::default(),
        departure: DepartureWatch::new(client.clone()),
        busy: None,
    };
    let end = poll_fn(|cx| match driver.turn(cx) {
        (Poll::Ready(end), _) => Poll::Ready(Some(end)),
        (_, status) if status.is_lost && status.client_is_gone => Poll::Ready(None),
        _ => Poll::Pending,
    })
    .await;
    drop(registration);
    let goes_away = driver.socket.state.lock().hang_up_asked() == Some(HangUp::GoAway);
    match end {
        Some(LinkEnd::Cut(id, kind)) => {
            Box::pin(driver.cut(AppliedFaultId(id), kind, client)).await
        }
        Some(LinkEnd::Broken(_)) => link::end(client, CloseKind::Reset, &recorder.clock).await,
        // A reset could overtake the frame.
        Some(LinkEnd::Closed) if goes_away => {
            link::end(client, CloseKind::Close, &recorder.clock).await
        }
        Some(LinkEnd::Closed) => {}
        // The client left while a fault kept its request back.
        None => driver.log_requests_while(|status| status.is_reading).await,
    }
}

impl Driver<'_> {
    /// One turn of the faults, and then one of hyper.
    fn turn(&mut self, cx: &mut Context<'_>) -> (Poll<LinkEnd>, ConnectionStatus) {
        let end = self.socket.poll_faults(cx);
        if self.serving.take_if(|task| task.as_mut().poll(cx).is_ready()).is_some() {
            self.socket.end(cx);
        }
        let is_backed_up = self.socket.is_backed_up();
        let mut state = self.socket.state.lock();
        if !state.is_faulted() {
            return (end, ConnectionStatus::default());
        }
        let is_stalled = is_backed_up && state.has_a_stalled_request();
        if self.departure.poll(cx, self.recorder, is_stalled, state.unread_deadline()) {
            state.note(LinkEvent::Closed(Side::Client));
        }
        self.workload.take_if(|task| task.as_mut().poll(cx).is_ready());
        let status = state.status(cx, self.workload.is_none());
        self.alarm.set(cx, &self.recorder.clock, status.update_at);
        if status.is_reading != self.busy.is_some() {
            self.busy = status.is_reading.then(|| self.recorder.busy());
        }
        (end, status)
    }

    /// Lets hyper read all that the client sends, for a short while at most.
    async fn log_requests_while(&mut self, go_on: impl Fn(&ConnectionStatus) -> bool) {
        self.socket.log_only();
        let mut deadline = None;
        poll_fn(|cx| match go_on(&self.turn(cx).1) && self.serving.is_some() {
            true => self.start(&mut deadline).as_mut().poll(cx),
            false => Poll::Ready(()),
        })
        .await;
    }

    async fn cut(mut self, by: AppliedFaultId, kind: CloseKind, mut client: ClientSocket) {
        let state = self.socket.state.clone();
        state.lock().lose_all_to(by);
        self.log_requests_while(|now| now.is_reading || !(now.has_attempts || now.client_is_gone))
            .await;
        state.lock().cut_all(by, false);
        if kind == CloseKind::Reset || client.shutdown().await.is_err() {
            return link::end(client, CloseKind::Reset, &self.recorder.clock).await;
        }
        // A client that has not noticed the close may yet send a request, which fails as well.
        let mut deadline = None;
        poll_fn(|cx| {
            let status = self.turn(cx).1;
            state.lock().cut_all(by, true);
            if self.serving.is_none() || status.client_is_gone && !status.is_reading {
                Poll::Ready(())
            } else if deadline.is_some() || status.has_attempts || status.client_is_gone {
                self.start(&mut deadline).as_mut().poll(cx)
            } else {
                Poll::Pending
            }
        })
        .await;
    }

    fn start<'a>(&self, deadline: &'a mut Option<RealTimer>) -> &'a mut RealTimer {
        deadline.get_or_insert_with(|| self.recorder.clock.real_timer(TIME_TO_ASK))
    }
}
