//! A run's open connections and ports, kept in step with its connection rules.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::runtime::Handle;

use super::client::Probe;
use super::door::Door;
use super::link::{self, Attachment, Changes, Controls};
use super::listener::spawn;
use super::{Recorder, lock};
use crate::inject::{ConnectionId, Connections, InjectorContext, Order};
use crate::log::AttemptId;
use crate::plan::{ConnectionFault, Reason, Rule};

/// Locked before the log.
#[derive(Default)]
pub(super) struct Network(Mutex<Roster>);

#[derive(Default)]
struct Roster {
    connections: Connections,
    handles: BTreeMap<ConnectionId, (Controls, Probe)>,
    /// By dependency.
    doors: BTreeMap<usize, Weak<Door>>,
    runtime: Option<Handle>,
}

/// Keeps a connection among those that rules can reach.
pub(super) struct Enrolment {
    recorder: Arc<Recorder>,
    id: Option<ConnectionId>,
    /// It is to be dropped at once.
    pub(super) is_down: bool,
}

impl Drop for Enrolment {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            let mut roster = lock(&self.recorder.network.0);
            roster.connections.close(id);
            roster.handles.remove(&id);
        }
    }
}

impl Recorder {
    pub(super) fn add_door(&self, dependency: usize, door: &Arc<Door>) {
        let mut roster = lock(&self.network.0);
        roster.doors.insert(dependency, Arc::downgrade(door));
        roster.runtime = Some(Handle::current());
    }

    /// Counts a new connection, and gives the faults that are meant for it.
    pub(super) fn enrol(
        self: &Arc<Self>,
        dependency: usize,
        attempt: Option<AttemptId>,
        probe: Probe,
    ) -> (Enrolment, Changes) {
        let (controls, changes) = link::controls();
        let mut enrolment = Enrolment { recorder: Arc::clone(self), id: None, is_down: false };
        let roster = &mut *lock(&self.network.0);
        if let Some((id, orders)) =
            self.decide(|context| roster.connections.open(context, dependency, attempt))
        {
            let drops =
                |order| matches!(order, &Order::Attach { fault: ConnectionFault::Down, .. });
            (enrolment.id, enrolment.is_down) = (Some(id), orders.iter().any(drops));
            roster.handles.insert(id, (controls, probe));
            roster.carry_out(self, orders);
        }
        (enrolment, changes)
    }

    /// Gives the rule's index, unless the run is over. It applies to open connections too.
    pub(crate) fn switch_on(self: &Arc<Self>, rule: Rule) -> Option<usize> {
        // A connection that the workload has just closed must not use up an occurrence.
        let probes: Vec<_> = match rule.fault.acts_on_connections() {
            true => lock(&self.network.0)
                .handles
                .iter()
                .map(|(id, (_, probe))| (*id, probe.clone()))
                .collect(),
            false => Vec::new(),
        };
        let deadline = Probe::deadline(&self.clock);
        let closed: Vec<_> = probes
            .iter()
            .filter(|(_, probe)| probe.has_left(deadline))
            .map(|(id, _)| *id)
            .collect();
        self.change(|connections, context| {
            let rule = context.injector.switch_on(context.plan, context.log, rule);
            connections.switch_on(context, rule, &closed);
            rule
        })
    }

    pub(crate) fn switch_off(self: &Arc<Self>, rule: usize) {
        self.change(|connections, context| {
            context.injector.switch_off(rule);
            connections.release(context, rule);
        });
    }

    fn change<T>(
        self: &Arc<Self>,
        change: impl FnOnce(&mut Connections, &mut InjectorContext<'_>) -> T,
    ) -> Option<T> {
        let roster = &mut *lock(&self.network.0);
        let (outcome, orders) = self.decide(|context| change(&mut roster.connections, context))?;
        roster.carry_out(self, orders);
        Some(outcome)
    }

    async fn time(self: Arc<Self>, rule: usize, span: Range<Duration>) {
        let until = |at: Duration| tokio::time::sleep(at.saturating_sub(self.clock.elapsed()));
        until(span.start).await;
        self.change(|connections, context| connections.begin(context, rule));
        until(span.end).await;
        self.change(|connections, context| connections.release(context, rule));
    }
}

impl Roster {
    fn carry_out(&self, recorder: &Arc<Recorder>, orders: Vec<Order>) {
        let _entered = self.runtime.as_ref().map(Handle::enter);
        // Ports first: a client whose connection drops may be back at once.
        for (dependency, door) in &self.doors {
            let refusing = self.connections.refuses(*dependency);
            if let Some(Err(cause)) = door.upgrade().map(|door| door.set_refusing(refusing)) {
                let message = format!("the proxy lost its port during an outage: {cause}");
                recorder.fail(Reason::InternalError, message);
            }
        }
        for order in orders {
            match order {
                Order::Attach { to, applied, fault, direction, seed } => {
                    self.handles[&to].0.attach(Attachment {
                        id: applied.0,
                        fault,
                        direction,
                        seed,
                    });
                }
                Order::Detach { from, applied } => self.handles[&from].0.detach(applied.0),
                Order::Time { rule, span } => {
                    spawn(recorder, Arc::clone(recorder).time(rule, span))
                }
                Order::Rehearse(_) => {}
            }
        }
    }
}
