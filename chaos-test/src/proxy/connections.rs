//! A run's open connections and ports, kept in step with its connection rules.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;

use super::client::Probe;
use super::link::{self, Attachment, Changes, Controls};
use super::listener::PausableListener;
use super::tasks::spawn;
use super::{Recorder, hung_connects};
use crate::inject::{ConnectionId, Connections, InjectorContext, Order};
use crate::lock::lock;
use crate::log::AttemptId;
use crate::plan::{ConnectionFault, Reason, Rule};
use crate::tolerances::TIME_TO_READ_A_CLOSE;

pub(super) struct OpenConnections {
    recorder: Arc<Recorder>,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    connections: Connections,
    handles: BTreeMap<ConnectionId, (Controls, Probe)>,
    /// By dependency.
    listeners: BTreeMap<usize, Weak<PausableListener>>,
    /// The dependencies whose hung connects a task looks for.
    watched: BTreeSet<usize>,
    runtime: Option<Handle>,
}

/// Keeps a connection among those that rules can reach.
pub(super) struct Registration {
    owner: Arc<OpenConnections>,
    id: Option<ConnectionId>,
    /// It is to be dropped at once.
    pub(super) is_down: bool,
}

impl Drop for Registration {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            let mut table = lock(&self.owner.table);
            table.connections.close(id);
            table.handles.remove(&id);
        }
    }
}

impl OpenConnections {
    pub(super) fn new(recorder: Arc<Recorder>) -> Arc<Self> {
        Arc::new(Self { recorder, table: Mutex::default() })
    }

    pub(super) fn add_listener(
        self: &Arc<Self>,
        dependency: usize,
        listener: &Arc<PausableListener>,
    ) {
        // As a change, since a rule may be about the very first connect.
        self.change(|table, _| {
            table.listeners.insert(dependency, Arc::downgrade(listener));
            table.runtime = Some(Handle::current());
        });
    }

    pub(super) fn release_ports(&self) {
        let table = lock(&self.table);
        table.listeners.values().filter_map(Weak::upgrade).for_each(|it| it.release_port());
    }

    /// Counts a new connection, and gives the faults that are meant for it.
    pub(super) fn register(
        self: &Arc<Self>,
        dependency: usize,
        attempt: Option<AttemptId>,
        probe: Probe,
    ) -> (Registration, Changes) {
        let (controls, changes) = link::controls();
        self.recorder.lock().note_connection(&probe);
        let opened = self.change(|table, context| {
            let id = table.connections.open(context, dependency, attempt);
            table.handles.insert(id, (controls, probe));
            let drops =
                |order| matches!(order, &Order::Attach { fault: ConnectionFault::Down, .. });
            (id, context.orders.iter().any(drops))
        });
        let (id, is_down) = opened.unzip();
        (Registration { owner: Arc::clone(self), id, is_down: is_down == Some(true) }, changes)
    }

    pub(super) fn switch_on(self: &Arc<Self>, rule: Rule) -> Option<usize> {
        // A connection that the workload has just closed must not use up an occurrence.
        let closed = if rule.fault.acts_on_connections() { self.closed() } else { Vec::new() };
        self.change(|table, context| {
            let rule = context.injector.switch_on(context.plan, context.log, rule);
            table.connections.switch_on(context, rule, &closed);
            rule
        })
    }

    pub(super) fn switch_off(self: &Arc<Self>, rule: usize) {
        self.change(|table, context| {
            context.injector.switch_off(rule);
            table.connections.release(context, rule);
        });
    }

    fn closed(&self) -> Vec<ConnectionId> {
        let handles = lock(&self.table).handles.clone();
        // On the virtual clock the proxy shares the caller's thread, so waiting would not help.
        let wait =
            if self.recorder.clock.is_paused() { Duration::ZERO } else { TIME_TO_READ_A_CLOSE };
        let deadline = Instant::now() + wait;
        let closed = handles.into_iter().filter(|(_, (_, probe))| probe.has_left(deadline));
        closed.map(|(id, _)| id).collect()
    }

    /// Makes a decision and carries it out before returning. None once the workload is over.
    fn change<T>(
        self: &Arc<Self>,
        decide: impl FnOnce(&mut Table, &mut InjectorContext<'_>) -> T,
    ) -> Option<T> {
        let table = &mut *lock(&self.table);
        let ((outcome, hanging), orders) = self.recorder.lock().decide(|context| {
            let outcome = decide(table, context);
            let all = table.listeners.keys().copied();
            (outcome, Vec::from_iter(all.filter(|it| Connections::hangs_next(context, *it))))
        })?;
        let _entered = table.runtime.as_ref().map(Handle::enter);
        // Ports first: a client whose connection drops may be back at once.
        for (dependency, listener) in &table.listeners {
            let refusing = table.connections.refuses(*dependency);
            let hangs = hanging.contains(dependency);
            if hangs && table.watched.insert(*dependency) {
                self.watch_connects(*dependency, listener.clone());
            }
            let Some(port) = listener.upgrade() else { continue };
            if let Err(cause) = port
                .ignore(|it| it.all = hangs)
                .and(port.set_refusing(refusing, &self.recorder.network))
            {
                let message = format!("the proxy lost its port during an outage: {cause}");
                self.recorder.lock().fail(Reason::InternalError, message);
            }
        }
        for order in orders {
            match order {
                Order::Attach { to, applied, fault, direction, seed } => {
                    table.handles[&to].0.attach(Attachment {
                        id: applied.0,
                        fault,
                        direction,
                        seed,
                    });
                }
                Order::Detach { from, applied } => table.handles[&from].0.detach(applied.0),
                Order::Time { rule, span } => {
                    spawn(&self.recorder, Arc::clone(self).time(rule, span))
                }
            }
        }
        Some(outcome)
    }

    fn watch_connects(self: &Arc<Self>, dependency: usize, listener: Weak<PausableListener>) {
        let (owner, recorder) = (Arc::clone(self), Arc::clone(&self.recorder));
        let count = move |id| owner.change(|_, it| Connections::hung(it, dependency, id)).flatten();
        spawn(&self.recorder, hung_connects::watch(recorder, dependency, listener, count));
    }

    async fn time(self: Arc<Self>, rule: usize, span: Range<Duration>) {
        self.recorder.clock.sleep_until(span.start).await;
        self.change(|table, context| table.connections.begin(context, rule));
        self.recorder.clock.sleep_until(span.end).await;
        self.change(|table, context| table.connections.release(context, rule));
    }
}
