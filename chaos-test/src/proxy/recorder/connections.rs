//! Logs what connection faults do.

use std::sync::Arc;

use serde_json::Value;

use super::lifecycle::awaits_its_fault;
use super::{Phase, Recorder, Ticket};
use crate::inject::{InjectorContext, Order};
use crate::log::{AppliedFaultId, Arrival, AttemptId, Event, Failure, FailureKind, RequestFacts};

impl Recorder {
    /// Logs a request or a connection that no request's fault can reach. None if the run is over.
    pub(in crate::proxy) fn admit_unruled(
        self: &Arc<Self>,
        arrival: Arrival,
        facts: RequestFacts,
        json: Option<&Value>,
    ) -> Option<Ticket> {
        let id = self.begin(&mut self.lock(), arrival, facts, json)?;
        Some(Ticket::new(self, id))
    }

    /// Makes a decision about connections. None once the workload is over.
    pub(in crate::proxy) fn decide<T>(
        &self,
        decide: impl FnOnce(&mut InjectorContext<'_>) -> T,
    ) -> Option<(T, Vec<Order>)> {
        let state = &mut *self.lock();
        if state.phase != Phase::Running {
            return None;
        }
        let (log, injector, now) = (&mut state.log, &mut state.injector, self.clock.elapsed());
        let mut context =
            InjectorContext { plan: &self.plan, log, injector, now, orders: Vec::new() };
        let (outcome, orders) = (decide(&mut context), context.orders);
        for order in &orders {
            if let Order::Rehearse(applied) = order {
                self.append(state, Event::Injected(*applied));
            }
        }
        Some((outcome, orders))
    }

    /// Logs that a connection fault has acted, if the workload could still notice.
    pub(in crate::proxy) fn fire_on_connection(&self, applied: AppliedFaultId) {
        self.edit(|state| (state.phase == Phase::Running).then(|| self.fire(state, applied)));
    }

    /// From now on an attempt ends only when its reply has crossed the link.
    pub(in crate::proxy) fn await_delivery(&self, id: AttemptId) {
        self.edit(|state| {
            let attempt = state.log.attempt_mut(id);
            attempt.transit.under_way = true;
            // The end of its reply was still in a buffer when the link came in between.
            if attempt
                .ending
                .take_if(|ending| ending.failure.is_none() && !ending.client_left)
                .is_some()
            {
                attempt.transit.outcome = Some(None);
            }
        });
    }

    /// The client is about to get the last of the reply.
    pub(in crate::proxy) fn deliver(&self, id: AttemptId) {
        self.edit(|state| {
            let transit = &mut state.log.attempt_mut(id).transit;
            (transit.under_way, transit.withheld_by) = (false, None);
            if let Some(failure) = transit.outcome.take() {
                self.end(state, id, false, failure);
            }
        });
    }

    /// A fault ends the connection that an attempt is on.
    pub(in crate::proxy) fn sever(&self, id: AttemptId, by: AppliedFaultId, client_left: bool) {
        self.edit(|state| {
            let attempt = state.log.attempt_mut(id);
            if attempt.ending.is_none() && state.phase == Phase::Running {
                attempt.status = attempt.status.filter(|_| !attempt.transit.head_withheld);
                attempt.transit = Default::default();
                self.end(state, id, client_left, Some(Failure::injected(by, None)));
            }
        });
    }

    /// The client has stopped waiting for an attempt.
    pub(in crate::proxy) fn abandon(&self, id: AttemptId) {
        self.edit(|state| {
            let attempt = state.log.attempt_mut(id);
            attempt.transit.under_way = false;
            let (is_open, is_blamed) =
                (attempt.ending.is_none(), attempt.transit.withheld_by.is_some());
            if is_open && (is_blamed || !awaits_its_fault(&state.log, id)) {
                self.depart(state, id, FailureKind::ClientDisconnected);
            }
        });
    }
}
