//! Puts a link between a client and hyper once a connection fault is attached.
//!
//! A request that a fault keeps from the upstream must still be logged as the call that it is, or
//! nothing would ask for its retry. So hyper gets to read it, and the exchange goes no further.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::AsyncWriteExt;

use super::Recorder;
use super::client::Client;
use super::gauge::Alarm;
use super::link::{self, Changes, Ending, Link, Manner};
use super::network::Enrolment;
use super::recorder::Busy;
use super::socket::{HangUp, Pipe, Standing, Wire};
use crate::log::AppliedFaultId;

/// How long a connection that a fault ends waits, in real time, for a request that is on its way.
const TIME_TO_ASK: Duration = Duration::from_millis(250);

type Task<'a> = Option<Pin<&'a mut (dyn Future<Output = ()> + Send)>>;

pub(super) struct Ends {
    pub(super) client: Client,
    pub(super) pipe: Pipe,
    pub(super) changes: Changes,
    pub(super) enrolment: Enrolment,
}

/// Runs `serving`, which reads and writes the socket of `ends.pipe`, until the connection is over.
pub(super) async fn supervise(
    recorder: &Arc<Recorder>,
    wire: &Wire,
    ends: Ends,
    mut serving: Pin<Box<dyn Future<Output = ()> + Send>>,
) {
    let Ends { client, pipe, changes, enrolment } = ends;
    let mut link = Link::new(client.clone(), pipe, changes).overhearing_drops();
    let has_fault = poll_fn(|context| match link.poll_has_faults(context) {
        true => Poll::Ready(true),
        false => serving.as_mut().poll(context).map(|()| false),
    });
    if !has_fault.await {
        drop(enrolment);
        return match wire.hang_up_asked() {
            Some(HangUp::Reset) => link::end(client, Manner::Reset).await,
            // A reset could overtake the frame.
            Some(HangUp::GoAway) => link::end(client, Manner::Close).await,
            Some(HangUp::Close) | None => {}
        };
    }
    wire.divert();
    let workload = pin!(recorder.workload_is_over());
    let (serving, workload) = (Some(serving.as_mut() as _), Some(workload as _));
    let mut detour =
        Detour { recorder, wire, link, serving, workload, alarm: Alarm::default(), busy: None };
    let ending = detour.relay().await;
    drop(enrolment);
    match ending {
        Some(Ending::Cut(id, manner)) => {
            Box::pin(detour.cut(AppliedFaultId(id), manner, client)).await
        }
        Some(Ending::Broken(_)) => link::end(client, Manner::Reset).await,
        Some(Ending::Closed) => {}
        None => detour.overhear_while(|standing| standing.is_reading).await,
    }
}

struct Detour<'a> {
    recorder: &'a Arc<Recorder>,
    wire: &'a Wire,
    link: Link<Client, Pipe>,
    serving: Task<'a>,
    workload: Task<'a>,
    alarm: Alarm,
    busy: Option<Busy>,
}

impl Detour<'_> {
    /// One turn of the link and of hyper. Each wakes the task for the other.
    fn turn(&mut self, context: &mut Context<'_>) -> (Poll<Ending>, Standing) {
        let ending = self.link.poll(context, &mut |event| self.wire.note(event));
        if self.serving.take_if(|task| task.as_mut().poll(context).is_ready()).is_some() {
            self.wire.flushed();
        }
        self.workload.take_if(|task| task.as_mut().poll(context).is_ready());
        let standing = self.wire.review(context, self.workload.is_none());
        self.alarm.set(context, &self.recorder.clock, standing.review_at);
        if standing.is_reading != self.busy.is_some() {
            self.busy = standing.is_reading.then(|| self.recorder.busy());
        }
        (ending, standing)
    }

    /// None if the client left while a fault kept its request back.
    async fn relay(&mut self) -> Option<Ending> {
        poll_fn(|context| match self.turn(context) {
            (Poll::Ready(ending), _) => Poll::Ready(Some(ending)),
            (_, standing) if standing.is_lost && standing.client_is_gone => Poll::Ready(None),
            _ => Poll::Pending,
        })
        .await
    }

    /// Lets hyper read all that the client sends, for a short while at most.
    async fn overhear_while(&mut self, go_on: impl Fn(&Standing) -> bool) {
        self.link.overhear();
        let mut deadline = None;
        poll_fn(|context| {
            if !go_on(&self.turn(context).1) || self.serving.is_none() {
                return Poll::Ready(());
            }
            let deadline =
                deadline.get_or_insert_with(|| self.recorder.clock.real_timer(TIME_TO_ASK));
            Pin::new(deadline).poll(context)
        })
        .await;
    }

    async fn cut(mut self, by: AppliedFaultId, manner: Manner, mut client: Client) {
        self.wire.lose_all_to(by);
        self.overhear_while(|now| now.is_reading || !(now.has_attempts || now.client_is_gone))
            .await;
        self.wire.sever_all(by, false);
        if manner == Manner::Reset || client.shutdown().await.is_err() {
            return link::end(client, Manner::Reset).await;
        }
        // A client that has not noticed the close may yet send a request, which fails as well.
        let (wire, mut farewell) = (self.wire, None);
        poll_fn(|context| {
            let standing = self.turn(context).1;
            if standing.has_attempts {
                wire.sever_all(by, true);
            }
            if self.serving.is_none() || standing.client_is_gone && !standing.is_reading {
                return Poll::Ready(());
            }
            if standing.has_attempts || standing.client_is_gone {
                farewell.get_or_insert_with(|| self.recorder.clock.real_timer(TIME_TO_ASK));
            }
            farewell.as_mut().map_or(Poll::Pending, |timer| Pin::new(timer).poll(context))
        })
        .await;
    }
}
