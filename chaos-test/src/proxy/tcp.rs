//! One connection to a TCP dependency, which is one attempt.

use std::future::poll_fn;
use std::sync::Arc;

use tokio::net::TcpStream;

use super::Recorder;
use super::client::Client;
use super::gauge::{Alarm, Bite, Expectancy, Gauge, Suspense};
use super::link::{Changes, Ending, Endpoint, Event, Link, Side};
use super::listener::Port;
use super::network::Enrolment;
use super::recorder::Ticket;
use super::upstream::dial;
use crate::log::{AppliedFaultId, Arrival, Failure, FailureKind, Identity, RequestFacts};
use crate::plan::{Dialect, Direction};

/// Counts the connection at once, and gives the work of serving it.
pub(super) fn serve(port: &Arc<Port>, stream: TcpStream) -> impl Future<Output = ()> + use<> {
    let (port, peer) = (Arc::clone(port), port.count_peer());
    let (recorder, dependency) = (&port.recorder, port.route.dependency);
    let facts = RequestFacts {
        dependency: Some(dependency),
        dialect: Dialect::Tcp,
        method: "TCP".parse().expect("it is a token"),
        identity: Identity::of_name("tcp", &recorder.plan.dependencies[dependency].name),
        ..RequestFacts::default()
    };
    let arrival = Arrival { began: recorder.now(), connected: None, peers: port.peers() };
    let ticket = recorder.admit_unruled(arrival, facts, None);
    let mut client = Client::new(stream, recorder, None);
    let (enrolment, changes) =
        recorder.enrol(dependency, ticket.as_ref().map(Ticket::id), client.probe());
    async move {
        let (Some(mut ticket), _peer) = (ticket, peer) else { return };
        if enrolment.is_down {
            let nobody = tokio::io::duplex(1).0;
            return carry(ticket, enrolment, client, nobody, changes).await;
        }
        let hold = port.recorder.clock.hold();
        match dial(&port.route.upstream).await {
            Ok(server) => {
                drop(hold);
                carry(ticket, enrolment, client, server, changes).await;
            }
            Err(cause) => {
                ticket.end(broke(format!("upstream unreachable: {cause}")));
                client.reset_on_drop();
            }
        }
    }
}

fn broke(cause: String) -> Option<Failure> {
    Some(Failure::of_upstream(FailureKind::UpstreamBroke(cause), None))
}

async fn carry(
    ticket: Ticket,
    enrolment: Enrolment,
    client: Client,
    server: impl Endpoint,
    changes: Changes,
) {
    let recorder = Arc::clone(ticket.recorder());
    let mut watch = Watch {
        recorder: &recorder,
        ticket,
        gauge: Gauge::default(),
        suspense: Suspense { opaque: true, ..Suspense::default() },
        expectancy: Expectancy::default(),
        two_way: false,
        answered: false,
    };
    watch.expectancy.briefly(&recorder.clock);
    let (mut link, mut alarm) = (Link::new(client, server, changes), Alarm::default());
    let ending = poll_fn(|context| {
        let ending = link.poll(context, &mut |event| watch.note(event));
        alarm.set(context, &recorder.clock, watch.review());
        ending
    })
    .await;
    watch.end(ending);
    drop((enrolment, alarm));
    link.close(ending).await;
}

/// Keeps the attempt's record true at every moment, since the workload may end at any.
struct Watch<'a> {
    recorder: &'a Recorder,
    ticket: Ticket,
    gauge: Gauge,
    suspense: Suspense,
    expectancy: Expectancy,
    two_way: bool,
    /// The server has spoken since the client did, so what it sent is more than a greeting.
    answered: bool,
}

impl Watch<'_> {
    fn note(&mut self, event: Event) {
        if event == Event::Closed(Side::Client) {
            self.review();
        }
        self.gauge.note(event, self.recorder);
        let Gauge { up, down, client_closed, .. } = &self.gauge;
        self.expectancy.note(event, &self.recorder.clock, || up.withholding().is_some());
        match event {
            Event::Releasing(direction, _) => {
                self.answered |= direction == Direction::Downstream && up.released > 0;
                self.set_two_way(up.released > 0 && down.released > 0);
                self.review();
            }
            // The client had only finished sending.
            Event::Delivered(Direction::Downstream, _) if *client_closed => self.acquit(),
            _ => {}
        }
    }

    fn set_two_way(&mut self, two_way: bool) {
        if std::mem::replace(&mut self.two_way, two_way) != two_way {
            self.ticket.update(|attempt| attempt.transit.two_way = two_way);
        }
    }

    fn review(&mut self) -> Option<std::time::Duration> {
        let bite = self.gauge.withholding();
        let lost = bite.is_some_and(Bite::drops_data);
        // Whether a client that has closed gave up or still reads shows only later.
        if self.gauge.client_closed && !lost {
            return None;
        }
        // A client that has not had a byte of what is kept back is waiting, however soon it leaves.
        let down = &self.gauge.down;
        self.suspense.opaque = down.released > 0 || down.withholding().is_none();
        let (id, blamed) = (self.ticket.id(), self.suspense.blamed);
        let next = self.suspense.review(self.recorder, id, bite);
        if self.suspense.blamed != blamed {
            let since = self.suspense.since.map(|moment| moment.tick);
            self.ticket.update(|attempt| attempt.transit.stalled_at = since);
        }
        if self.gauge.client_closed {
            self.recorder.abandon(id);
            return None;
        }
        next
    }

    fn acquit(&mut self) {
        if !self.gauge.withholding().is_some_and(Bite::drops_data) {
            self.suspense.review(self.recorder, self.ticket.id(), None);
        }
    }

    fn end(mut self, ending: Ending) {
        self.set_two_way(self.gauge.up.delivered > 0 && self.gauge.down.delivered > 0);
        match ending {
            Ending::Cut(id, _) => self.recorder.sever(self.ticket.id(), AppliedFaultId(id), false),
            Ending::Broken(Side::Server) if !(self.answered || self.gauge.client_closed) => {
                self.ticket.end(broke("upstream broke off: connection reset".to_owned()));
            }
            Ending::Closed | Ending::Broken(Side::Server) => self.acquit(),
            Ending::Broken(Side::Client) => {}
        }
    }
}
